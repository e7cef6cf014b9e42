"""Which database the settings mean."""

import os

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from orchestrator.config import Config
from orchestrator.model.errors import Invalid

OUR_FILE = "orchestrator.db"


def parse_url(text: str, origin: str) -> URL:
    """A SQLite or PostgreSQL URL, with the driver that we use whichever one it names."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise Invalid(
            f"The value of {origin} is not a database URL. Write sqlite:////path/to/file.db "
            "or postgresql://user:password@host/name."
        ) from None
    backend = url.drivername.partition("+")[0].lower()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")
    if backend != "sqlite":
        raise Invalid(f"{origin} names a {backend} database. Use SQLite or PostgreSQL.")
    if url.database in (None, "", ":memory:"):
        raise Invalid(f"{origin} names no SQLite file. Write sqlite:////path/to/file.db.")
    return URL.create("sqlite", database=os.path.abspath(os.path.expanduser(url.database or "")))


def configured_url(config: Config) -> URL:
    found = Config.sql_alchemy_conn.find(config.sources)
    return parse_url(found.text, found.origin)


def our_url(config: Config) -> URL:
    """The configured database, unless that is Airflow's SQLite file: then ours beside it."""
    url = configured_url(config)
    if url.drivername == "sqlite" and url.database and _is_airflows(url.database):
        return url.set(database=os.path.join(os.path.dirname(url.database), OUR_FILE))
    return url


def _is_airflows(path: str) -> bool:
    name = os.path.basename(path)
    if name in (OUR_FILE, "airflow.db") or not os.path.exists(path):
        return name == "airflow.db"
    import sqlite3
    from contextlib import closing
    from pathlib import Path

    try:
        with closing(sqlite3.connect(Path(path).as_uri() + "?mode=ro", uri=True)) as probe:
            query = "SELECT 1 FROM sqlite_master WHERE name = 'dag_run'"
            return probe.execute(query).fetchone() is not None
    except sqlite3.Error as error:
        raise Invalid(f"Cannot read the database {path}: {error}.") from None
