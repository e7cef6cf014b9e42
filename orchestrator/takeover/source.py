"""Airflow's database: where it is, and one read-only snapshot of it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from orchestrator.config import Config
from orchestrator.model.errors import Invalid, Unavailable
from orchestrator.model.schedule import Dialect
from orchestrator.store.database import Database, make_engine
from orchestrator.store.url import configured_url

Row = Any  # SQLAlchemy's: a tuple whose columns also go by name.

_PATIENCE = 10.0  # Seconds to wait for a lock that Airflow holds.
_ROWS_A_FETCH = 2000
_SQLITE_COLUMNS = """
    SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'
"""
_POSTGRES_COLUMNS = """
    SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND pg_table_is_visible(c.oid)
      AND relnamespace <> 'pg_catalog'::regnamespace
"""


def locate(db: Database) -> URL | None:
    """The configured database if it has Airflow's tables, else `airflow.db` in the home."""
    configured = configured_url(db.config)
    if not db.is_sqlite:
        with db.read() as c:
            if c.exec_driver_sql("SELECT to_regclass('dag_run')").scalar():
                return configured
    elif configured != db.url and os.path.exists(str(configured.database)):
        return configured
    path = os.path.join(db.config.home, "airflow.db")
    return URL.create("sqlite", database=path) if os.path.exists(path) else None


def instant(text: str | None) -> datetime | None:
    """What `Source.time` selected."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None


class Source:
    """Versions are told apart by their columns, so no list of revisions can go out of date."""

    def __init__(self, c: Connection, url: URL) -> None:
        self._c = c
        self._url = url
        self.is_sqlite = url.drivername == "sqlite"
        self._columns: dict[str, set[str]] = {}
        for table, column in self.rows(_SQLITE_COLUMNS if self.is_sqlite else _POSTGRES_COLUMNS):
            self._columns.setdefault(table, set()).add(column)
        self.dialect: Dialect = 3 if self.has("dag_run", "logical_date") else 2
        self.logical_date = "logical_date" if self.dialect == 3 else "execution_date"
        self.asset = "asset" if self.dialect == 3 else "dataset"

    def __str__(self) -> str:
        return _name(self._url)

    def has(self, table: str, column: str | None = None) -> bool:
        return table in self._columns and (column is None or column in self._columns[table])

    def column(self, table: str, column: str, otherwise: str = "NULL") -> str:
        """For a column that only some versions have."""
        return f"{table}.{column}" if self.has(table, column) else otherwise

    def time(self, expression: str) -> str:
        """Selects a time as the UTC text that SQLite stores, and that both databases take."""
        if self.is_sqlite:
            return expression
        return f"to_char({expression} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')"

    def json(self, expression: str) -> str:
        """Selects a JSON column undecoded."""
        return expression if self.is_sqlite else f"CAST({expression} AS TEXT)"

    def rows(self, query: str) -> list[Row]:
        with _translated_errors(self._url):
            return list(self._c.exec_driver_sql(query))

    def batches(self, query: str, size: int = _ROWS_A_FETCH) -> Iterator[list[Row]]:
        """Only one batch is in memory at a time. Other queries may come between two."""
        options = {"stream_results": True, "yield_per": size}
        with _translated_errors(self._url):
            yield from map(list, self._c.exec_driver_sql(query, (), options).partitions(size))


@contextmanager
def open_source(url: URL, config: Config) -> Iterator[Source]:
    is_sqlite = url.drivername == "sqlite"
    if is_sqlite:
        path = f"file:{quote(str(url.database))}"
        engine = make_engine(
            url.set(database=path, query={"mode": "ro", "uri": "1"}), "", _PATIENCE
        )
    else:
        schema = config.sql_alchemy_schema if url == configured_url(config) else ""
        engine = make_engine(url, schema, _PATIENCE)
    with ExitStack() as stack:
        stack.callback(engine.dispose)
        with _translated_errors(url):
            c = stack.enter_context(engine.connect())
            if is_sqlite:
                c.exec_driver_sql("BEGIN")
            else:
                c.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
                # The snapshot idles while we write. And a scan for each batch would be quadratic.
                c.exec_driver_sql(
                    "SET LOCAL idle_in_transaction_session_timeout = 0; "
                    "SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
                )
        yield Source(c, url)


def _name(url: URL) -> str:
    if url.drivername == "sqlite":
        return str(url.database)
    return str(url.set(drivername="postgresql", query={}))


@contextmanager
def _translated_errors(url: URL) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        may_pass = isinstance(error, OperationalError) and (
            url.drivername != "sqlite" or "locked" in cause
        )
        message = f"Cannot read Airflow's database {_name(url)}: {cause}"
        raise (Unavailable if may_pass else Invalid)(message) from error
