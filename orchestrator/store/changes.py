"""The scheduler's inbox. Whoever changes what it keeps in memory must announce that here."""

from sqlalchemy import Connection, bindparam, delete, insert, select

from orchestrator.model.changes import Change
from orchestrator.store.tables import change

_ADD = insert(change)
_ALL = select(change.c.id, change.c.body).order_by(change.c.id)
_DROP = delete(change).where(change.c.id <= bindparam("last"))


def announce(c: Connection, *changes: Change) -> None:
    """Also wakes the scheduler once the transaction is committed."""
    if changes:
        c.execute(_ADD, [{"body": each} for each in changes])
        c.info["wakes"] = True


def take(c: Connection) -> list[Change]:
    rows = c.execute(_ALL).all()
    if rows:
        c.execute(_DROP, {"last": rows[-1].id})
    return [row.body for row in rows]
