"""Reads a DAG's file, to show it."""

import os
from importlib.util import decode_source
from zipfile import BadZipFile, ZipFile

from orchestrator.config import Config
from orchestrator.model.errors import NotFound
from orchestrator.model.records import Dag


def read(config: Config, dag: Dag) -> str:
    """As it is on this machine now, decoded as Python would."""
    path = os.path.join(config.dags_folder, dag.file)
    try:
        if dag.spec.member:
            with ZipFile(path) as archive:
                return decode_source(archive.read(dag.spec.member))
        with open(path, "rb") as file:
            return decode_source(file.read())
    except (OSError, BadZipFile, KeyError, SyntaxError, UnicodeError) as error:
        raise NotFound(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
