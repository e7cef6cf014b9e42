"""Connections. Password and extra are encrypted on the way in and decrypted on the way out."""

from collections.abc import Callable, Iterable

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, delete, select

from orchestrator.model import records
from orchestrator.store.cipher import Cipher
from orchestrator.store.rows import fetch, fetch_one, select_records, upsert
from orchestrator.store.tables import connection

SELECT = select_records(connection, records.Connection)
_ONE = SELECT.where(connection.c.conn_id == bindparam("conn_id"))


def _through(convert: Callable[[str], str], record: records.Connection) -> records.Connection:
    password, extra = (text and convert(text) for text in (record.password, record.extra))
    return replace(record, password=password, extra=extra)


def decrypted(cipher: Cipher, stored: records.Connection) -> records.Connection:
    return _through(cipher.decrypt, stored)


def ids(c: Connection) -> list[str]:
    return list(c.scalars(select(connection.c.conn_id).order_by(connection.c.conn_id)))


def everything(c: Connection, cipher: Cipher) -> list[records.Connection]:
    stored = fetch(c, records.Connection, SELECT.order_by(connection.c.conn_id))
    return [decrypted(cipher, each) for each in stored]


def get(c: Connection, cipher: Cipher, conn_id: str) -> records.Connection | None:
    stored = fetch_one(c, records.Connection, _ONE, {"conn_id": conn_id})
    return stored and decrypted(cipher, stored)


def save(c: Connection, cipher: Cipher, given: Iterable[records.Connection]) -> None:
    upsert(c, connection, [asdict(_through(cipher.encrypt, each)) for each in given])


def remove(c: Connection, conn_id: str) -> bool:
    return c.execute(delete(connection).where(connection.c.conn_id == conn_id)).rowcount > 0
