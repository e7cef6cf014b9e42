"""DAGs, and the files that define them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, delete, select, update

from orchestrator.model.records import Dag, DagFile
from orchestrator.store.rows import fetch, fetch_one, in_batches, select_records, upsert
from orchestrator.store.tables import dag, dag_file, dag_spec


def _select(spec: Any) -> Any:
    return select(*(spec if name == "spec" else dag.c[name] for name in Dag.__struct_fields__))


_OUTLINES = _select(dag.c.outline).order_by(dag.c.dag_id)
_OUTLINE = _OUTLINES.where(dag.c.dag_id == bindparam("dag_id"))
_OF_FILE = _OUTLINES.where(dag.c.file == bindparam("file"))
_WHOLE = _select(dag_spec.c.spec).join_from(dag, dag_spec).where(dag.c.dag_id == bindparam("id"))
_UPDATE = update(dag).where(dag.c.dag_id == bindparam("key"))
_FILES = select_records(dag_file, DagFile)
_FILE = _FILES.where(dag_file.c.path == bindparam("path"))


def get(c: Connection, dag_id: str) -> Dag | None:
    return fetch_one(c, Dag, _WHOLE, {"id": dag_id})


def outline(c: Connection, dag_id: str) -> Dag | None:
    """A DAG whose spec lacks its tasks, groups and doc."""
    return fetch_one(c, Dag, _OUTLINE, {"dag_id": dag_id})


def outlines(c: Connection) -> list[Dag]:
    """The outline of every DAG, inactive ones too, by id."""
    return fetch(c, Dag, _OUTLINES)


def outlines_of_file(c: Connection, path: str) -> list[Dag]:
    return fetch(c, Dag, _OF_FILE, {"file": path})


def ids(c: Connection) -> list[str]:
    return list(c.scalars(select(dag.c.dag_id).order_by(dag.c.dag_id)))


def save(c: Connection, record: Dag) -> None:
    values = asdict(record)
    spec = values.pop("spec")
    values["outline"] = replace(spec, tasks=(), groups=(), edge_labels=(), doc=None)
    upsert(c, dag, [values])
    upsert(c, dag_spec, [{"dag_id": record.dag_id, "spec": spec}])


def change(c: Connection, dag_id: str, **values: Any) -> None:
    """Set fields other than the spec."""
    c.execute(_UPDATE, {"key": dag_id, **values})


def remove(c: Connection, dag_id: str) -> None:
    """Its runs stay. Its file, if there is one, counts as changed and is loaded again."""
    path = select(dag.c.file).where(dag.c.dag_id == dag_id).scalar_subquery()
    c.execute(update(dag_file).where(dag_file.c.path == path).values(stamps={}))
    c.execute(delete(dag).where(dag.c.dag_id == dag_id))


def file(c: Connection, path: str) -> DagFile | None:
    return fetch_one(c, DagFile, _FILE, {"path": path})


def files(c: Connection) -> list[DagFile]:
    return fetch(c, DagFile, _FILES.order_by(dag_file.c.path))


def broken_files(c: Connection) -> list[DagFile]:
    return fetch(c, DagFile, _FILES.where(dag_file.c.error.is_not(None)).order_by(dag_file.c.path))


def save_file(c: Connection, record: DagFile) -> None:
    upsert(c, dag_file, [asdict(record)])


def remove_files(c: Connection, paths: Iterable[str]) -> None:
    for batch in in_batches(paths):
        c.execute(delete(dag_file).where(dag_file.c.path.in_(batch)))
