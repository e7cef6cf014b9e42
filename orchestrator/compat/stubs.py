"""Stub files for editors, which cannot see modules that an import hook makes."""

from pathlib import Path

from orchestrator.compat import providers, table
from orchestrator.model.errors import Conflict

_HEADER = "# Written by `orchestrator stubs`.\n"


def write_stubs(folder: str) -> int:
    """Write `airflow/**/*.pyi` into `folder`, and return how many. Others' files are left alone."""
    texts = {name: f"from {source} import *\n" for name, source in table.whole().items()}
    for name, origins in (providers.built_in() | table.modules()).items():
        texts[name] = "".join(_line(offered, origin) for offered, origin in origins.items())
    packages = {name.rsplit(".", up)[0] for name in texts for up in range(1, name.count(".") + 1)}
    files = {}
    for name in texts.keys() | packages:
        path = Path(folder, *name.split("."))
        path = path / "__init__.pyi" if name in packages else path.with_suffix(".pyi")
        if path.exists() and not path.read_bytes().startswith(_HEADER.encode()):
            raise Conflict(f"{path} exists, and is not one of these stubs. Choose another folder.")
        files[path] = _HEADER + texts.get(name, "")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return len(files)


def _line(offered: str, origin: str) -> str:
    module, _, attribute = origin.partition(":")
    if attribute == offered:  # In a stub, only this spelling exports a name.
        return f"from {module} import {offered} as {offered}\n"
    return f"import {module}\n{offered} = {module}.{attribute}\n"
