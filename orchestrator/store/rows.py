"""Between records and rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, Executable, Select, Table, select

R = TypeVar("R", bound=Struct)
T = TypeVar("T")
_LONGEST_IN_LIST = 5000


def select_records(table: Table, kind: type[Struct]) -> Select[Any]:
    return select(*(table.c[field] for field in kind.__struct_fields__))


def fetch(
    c: Connection, kind: type[R], statement: Executable, values: dict[str, Any] | None = None
) -> list[R]:
    """Run a statement that began as `select_records` of the same kind."""
    fields = kind.__struct_fields__
    return [kind(**dict(zip(fields, row, strict=True))) for row in c.execute(statement, values)]


def fetch_one(
    c: Connection, kind: type[R], statement: Executable, values: dict[str, Any] | None = None
) -> R | None:
    return next(iter(fetch(c, kind, statement, values)), None)


def new_row(record: Struct) -> dict[str, Any]:
    """A record's values without the id that the database gives."""
    values = asdict(record)
    del values["id"]
    return values


def upsert(c: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert the rows, or overwrite the given columns of those whose primary key exists."""
    if rows:
        c.execute(_upsert(c.dialect.name, table, tuple(rows[0])), rows)


_upserts: dict[tuple[str, Table, tuple[str, ...]], Executable] = {}


def _upsert(dialect: str, table: Table, columns: tuple[str, ...]) -> Executable:
    if (dialect, table, columns) not in _upserts:
        from importlib import import_module

        insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
        _upserts[dialect, table, columns] = insert.on_conflict_do_update(
            index_elements=table.primary_key.columns,
            set_={name: insert.excluded[name] for name in columns if not table.c[name].primary_key},
        )
    return _upserts[dialect, table, columns]


def in_batches(values: Iterable[T]) -> Iterator[list[T]]:
    """Pieces short enough for an IN list."""
    listed = list(values)
    for start in range(0, len(listed), _LONGEST_IN_LIST):
        yield listed[start : start + _LONGEST_IN_LIST]
