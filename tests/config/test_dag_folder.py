import os

import pytest

from orchestrator.config.dag_folder import find_files, may_hold_dags
from orchestrator.model.errors import Invalid

FILES = ["a.py", "a_test.py", "pack.zip", "old/a.py", "sub/a.py", "sub/b.py", "sub/old/c.py"]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "dags"
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.fixture
def listed(root, configure):
    def listed(dialect=None, content=""):
        paths = find_files(str(root), configure(content), dialect)
        return [os.path.relpath(path, root) for path in paths]

    return listed


@pytest.mark.parametrize(
    ("dialect", "folder", "lines", "ignored"),
    [
        (2, "", "", ""),
        (2, "", "_test", "a_test.py"),
        (None, "", "old", "old/a.py sub/old/c.py"),
        (2, "", "^old", "old/a.py"),
        (2, "", "old/", "old/a.py sub/old/c.py"),
        (2, "", r"sub/[ab]\.py$", "sub/a.py sub/b.py"),
        (2, "", "dags", ""),
        (2, "", "*_test.py", "a_test.py"),
        (2, "", "**/old/**", "old/a.py sub/old/c.py"),
        (2, "", "\ufeff_test # slow\r\n\r\n# pack\r\n  b.py  \r\n", "a_test.py sub/b.py"),
        (2, "", "[\n(\n\\", ""),
        (2, "sub", r"a\.py", "sub/a.py"),
        (2, "sub", "^sub/b", "sub/b.py"),
        (3, "", "_test", ""),
        (3, "", "a.py", "a.py old/a.py sub/a.py"),
        (3, "", "/a.py", "a.py"),
        (3, "", "old/", "old/a.py sub/old/c.py"),
        (3, "", "a.py/", ""),
        (3, "", "sub/**/c.py", "sub/old/c.py"),
        (3, "", "a*\n!a_test.py", "a.py old/a.py sub/a.py"),
        (3, "", "!a_test.py\na_*", "a_test.py"),
        (3, "", "old\n!old/a.py", "old/a.py sub/old/c.py"),
        (3, "", "sub/*\n!sub/b.py", "sub/a.py sub/old/c.py"),
        (3, "", "old/**\n!old/a.py", "old/a.py"),
        (3, "", "*.zip\nc.py\n!sub/", "pack.zip sub/old/c.py"),
        (3, "", "*\n!*/\n!a.py", "a_test.py pack.zip sub/b.py sub/old/c.py"),
        (3, "sub", "/a.py\nold/c.py", "sub/a.py sub/old/c.py"),
    ],
)
def test_airflowignore(root, listed, dialect, folder, lines, ignored):
    (root / folder / ".airflowignore").write_bytes(lines.encode())
    assert listed(dialect) == [name for name in FILES if name not in ignored.split()]


def test_the_setting_overrides_the_dialect(root, listed):
    (root / ".airflowignore").write_text("_test")
    assert "a_test.py" not in listed(3, "[core]\ndag_ignore_file_syntax = regexp")
    assert "a_test.py" in listed(2, "[core]\ndag_ignore_file_syntax = glob")


def test_an_inner_file_takes_back_what_an_outer_one_ignores(root, listed):
    (root / ".airflowignore").write_text("*.py")
    (root / "sub/.airflowignore").write_text("!b.py")
    assert listed(3) == ["pack.zip", "sub/b.py"]


def test_an_unreadable_ignore_file_is_not_passed_over(root, listed):
    (root / ".airflowignore").write_text("old", encoding="utf-16")
    with pytest.raises(Invalid, match=r"\.airflowignore is not UTF-8"):
        listed()


def test_links_are_followed_once(root, listed, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/far.py").touch()
    links = {
        "far": "../elsewhere",
        "alias": "sub",
        "sub/up": "..",
        "gone.py": "x",
        "me.py": "me.py",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert listed() == [*FILES, "far/far.py"]


def test_a_link_into_an_ignored_folder_is_followed(root, listed):
    (root / ".airflowignore").write_text("^old")
    (root / "current").symlink_to("old")
    assert "current/a.py" in listed()


def test_a_kubernetes_volume_keeps_its_stable_names(root, listed):
    (root / "..2024_01_01").mkdir()
    (root / "..2024_01_01/mounted.py").touch()
    (root / "..data").symlink_to("..2024_01_01")
    (root / "mounted.py").symlink_to("..data/mounted.py")
    assert sorted(listed()) == sorted([*FILES, "mounted.py"])


def test_a_git_sync_checkout_keeps_its_stable_name(root, listed):
    (root / ".worktrees/1a2b").mkdir(parents=True)
    (root / ".worktrees/1a2b/synced.py").touch()
    (root / "repo").symlink_to(".worktrees/1a2b")
    assert listed() == [*FILES, "repo/synced.py"]


def test_editors_leftovers_are_skipped(root, listed):
    (root / ".ipynb_checkpoints").mkdir()
    for name in ".#a.py", "._a.py", "a.py~", ".a.py.swp", ".ipynb_checkpoints/a-checkpoint.py":
        (root / name).touch()
    os.mkfifo(root / "pipe.py")
    assert listed() == FILES


def test_the_root_may_be_a_file_or_missing(root, configure):
    assert list(find_files(str(root / "a.py"), configure(), 2)) == [str(root / "a.py")]
    assert list(find_files(str(root / "missing"), configure(), 2)) == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"from AIRFLOW import Dag", True),
        (b"from airflow.sdk import asset", True),
        (b"from airflow.models import Variable", False),
        (b"dag = make()", False),
    ],
)
def test_safe_mode(content, expected):
    assert may_hold_dags(content) is expected


def test_a_file_in_utf_16_reaches_the_loader_which_reports_it():
    assert may_hold_dags("from airflow import DAG".encode("utf-16"))
