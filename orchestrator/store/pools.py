"""Pools."""

from collections.abc import Iterable

from msgspec.structs import asdict
from sqlalchemy import Connection, delete

from orchestrator.model.records import Pool
from orchestrator.store.rows import fetch, fetch_one, select_records, upsert
from orchestrator.store.tables import pool

SELECT = select_records(pool, Pool)


def everything(c: Connection) -> list[Pool]:
    return fetch(c, Pool, SELECT.order_by(pool.c.name))


def get(c: Connection, name: str) -> Pool | None:
    return fetch_one(c, Pool, SELECT.where(pool.c.name == name))


def save(c: Connection, records: Iterable[Pool]) -> None:
    upsert(c, pool, [asdict(record) for record in records])


def remove(c: Connection, name: str) -> None:
    c.execute(delete(pool).where(pool.c.name == name))
