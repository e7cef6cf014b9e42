"""The product as users get it: installed outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from tests.harness import ROOT, Home

UV = [sys.executable, "-m", "uv"]
TASKFLOW = """
    import time
    from datetime import datetime
    from pathlib import Path
    from airflow.decorators import dag, task

    @dag(
        schedule_interval="@daily", start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 3),
        concurrency=2, max_active_runs=1,
    )
    def etl():
        @task
        def extract(part, ds=None):
            for step in (1, -1):
                with open(Path(__file__).with_suffix(".txt"), "a") as out:
                    print(ds, step, file=out)
                time.sleep(0.05)
            return part

        @task
        def load(parts):
            assert parts == [0, 1, 2, 3]

        load([extract(part) for part in range(4)])

    etl()
"""


def run(*command):
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A fresh repository of what goes into the package."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("orchestrator", "migrations"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    return copy


def wheel_of(repository, folder):
    run(*UV, "build", "--wheel", "--out-dir", folder, repository)
    [wheel] = folder.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"orchestrator"}
    assert "orchestrator/migrations/env.py" in names
    assert any(name.startswith("orchestrator/web/static/") for name in names)
    return wheel


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_catches_up_within_its_limits(repository, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    python = tmp_path / "venv" / "bin" / "python"
    run(*UV, "venv", "-p", sys.executable, tmp_path / "venv")
    what = wheel_of(repository, tmp_path) if source == "wheel" else f"git+{repository.as_uri()}"
    run(*UV, "pip", "install", "-p", python, what)
    with closing(Home(tmp_path / "home", core__dags_are_paused_at_creation=True)) as home:
        home.command = [str(python.with_name("orchestrator"))]
        home.write("etl.py", TASKFLOW)
        home.start("standalone")
        home.cli("dags unpause etl")
        assert [each.state for each in home.wait_for_runs("etl", 3)] == ["success"] * 3
        lines = [line.split() for line in (home.dags / "etl.txt").read_text().splitlines()]
        assert [day for day, _ in lines] == sorted(day for day, _ in lines)
        load = 0
        assert max(load := load + int(step) for _, step in lines) <= 2
        home.wait_for(lambda: "The web UI is at" in home.output(), "the web server")
