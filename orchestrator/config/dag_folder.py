"""Which files of the DAG folder are candidates: `.airflowignore`, links and safe mode."""

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from orchestrator.config.settings import Config
from orchestrator.model.errors import Invalid
from orchestrator.model.schedule import Dialect

IGNORE_FILE = ".airflowignore"
# Emacs's locks, macOS's resource forks, and what editors and Jupyter write beside a file.
_SCRATCH_PREFIXES = (".#", "._", ".~", "~$")
_SCRATCH_FOLDERS = {"__pycache__", ".ipynb_checkpoints", ".git", "__MACOSX"}


class _Rule(NamedTuple):
    search: Callable[[str], object]
    ignores: bool  # False for a glob that starts with `!`.
    base: str | None  # A glob's own folder. A regular expression sees the path from the root.


def find_files(root: str, config: Config, dialect: Dialect | None) -> Iterator[str]:
    """Absolute paths of the .py and .zip files under `root`, in order. `dialect` is the home's.

    `root` may be one file. Raises Invalid if an ignore file cannot be read, because going on
    would run DAGs that were meant to be off.
    """
    root = os.path.abspath(root)
    if os.path.isfile(root):
        yield root
        return
    syntax = config.dag_ignore_file_syntax or ("glob" if dialect == 3 else "regexp")
    seen: set[tuple[int, int]] = set()
    # Linked folders come last, so that one that is also there in its own right keeps its name.
    folders: list[tuple[str, tuple[_Rule, ...]]] = [("", ())]
    linked: list[tuple[str, tuple[_Rule, ...]]] = []
    while folders or linked:
        prefix, rules = folders.pop() if folders else linked.pop(0)
        entries = _entries(os.path.join(root, prefix), seen)
        if IGNORE_FILE in entries:
            rules += _rules(_read(entries[IGNORE_FILE].path), syntax, prefix)
        inner = []
        for name in sorted(entries):
            entry, path = entries[name], prefix + name
            try:
                is_folder, is_file = entry.is_dir(), entry.is_file()
            except OSError:  # A link that leads to itself.
                continue
            if is_folder:
                if name not in _SCRATCH_FOLDERS and not _is_ignored(path, "/", rules):
                    (linked if entry.is_symlink() else inner).append((f"{path}/", rules))
            elif is_file and _is_candidate(name) and not _is_ignored(path, "", rules):
                yield entry.path
        folders += reversed(inner)


def may_hold_dags(content: bytes) -> bool:
    """Safe mode's test, which spares helper modules and scripts from being run."""
    text = content.lower()
    return b"airflow" in text and (b"dag" in text or b"asset" in text)


def _is_candidate(name: str) -> bool:
    return name.endswith((".py", ".zip")) and not name.startswith(_SCRATCH_PREFIXES)


def _entries(folder: str, seen: set[tuple[int, int]]) -> dict[str, os.DirEntry[str]]:
    """A folder's entries, the first time that any path leads to it."""
    try:
        stat = os.stat(folder)
        if (stat.st_dev, stat.st_ino) in seen:
            return {}
        seen.add((stat.st_dev, stat.st_ino))
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}  # Deleted meanwhile, or the likes of lost+found.


def _is_ignored(path: str, slash: str, rules: tuple[_Rule, ...]) -> bool:
    for search, ignores, base in reversed(rules):
        if search(path if base is None else path[len(base) :] + slash):
            return ignores
    return False


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except (FileNotFoundError, IsADirectoryError):
        return ""
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None


@lru_cache(maxsize=256)
def _rules(text: str, syntax: str, base: str) -> tuple[_Rule, ...]:
    lines = filter(None, (line.partition("#")[0].strip() for line in text.splitlines()))
    return tuple(filter(None, (_rule(line, syntax, base) for line in lines)))


def _rule(line: str, syntax: str, base: str) -> _Rule | None:
    if syntax == "regexp":
        try:
            return _Rule(re.compile(line).search, True, None)
        except re.error:
            pass  # Such as `*_test.py`, which can only be meant as a glob.
    from pathspec import PathSpec

    try:
        (glob,) = PathSpec.from_lines("gitignore", [line]).patterns
    except (ValueError, re.error):
        return None  # Git passes over a malformed glob too.
    return None if glob.include is None else _Rule(glob.match_file, glob.include, base)
