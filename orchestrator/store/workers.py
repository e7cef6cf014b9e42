"""The processes that own attempts."""

from msgspec.structs import asdict
from sqlalchemy import Connection, delete

from orchestrator.model.records import Worker
from orchestrator.store import meta
from orchestrator.store.rows import fetch, fetch_one, select_records, upsert
from orchestrator.store.tables import worker

LEADER = "leader"
_ALL = select_records(worker, Worker).order_by(worker.c.id)


def beat(c: Connection, record: Worker) -> None:
    upsert(c, worker, [asdict(record)])


def get(c: Connection, worker_id: str | None) -> Worker | None:
    return fetch_one(c, Worker, _ALL.where(worker.c.id == worker_id))


def everyone(c: Connection) -> list[Worker]:
    return fetch(c, Worker, _ALL)


def leader(c: Connection) -> Worker | None:
    """The scheduler that led last, unless it stepped down. Its heartbeat may be old."""
    return get(c, meta.get(c, LEADER))


def remove(c: Connection, worker_id: str) -> None:
    c.execute(delete(worker).where(worker.c.id == worker_id))
