"""Single facts about the installation."""

from sqlalchemy import Connection, delete, select

from orchestrator.model.schedule import Dialect
from orchestrator.store.rows import upsert
from orchestrator.store.tables import meta

KEY_FINGERPRINT = "key_fingerprint"
LOADED_WITH = "loaded_with"  # A digest of the settings that the stored specs were made under.
DAEMON_WAITING = "daemon_waiting"  # When one last asked a command to give up the lead.
OBSTACLE = "obstacle"  # Why the leader starts no task, if it does not.
IMPORTED_DIALECT = "imported_dialect"


def get(c: Connection, key: str) -> str | None:
    value: str | None = c.scalar(select(meta.c.value).where(meta.c.key == key))
    return value


def put(c: Connection, key: str, value: str) -> None:
    upsert(c, meta, [{"key": key, "value": value}])


def remove(c: Connection, key: str) -> None:
    c.execute(delete(meta).where(meta.c.key == key))


def imported_dialect(c: Connection) -> Dialect | None:
    dialects: dict[str | None, Dialect] = {"2": 2, "3": 3}
    return dialects.get(get(c, IMPORTED_DIALECT))
