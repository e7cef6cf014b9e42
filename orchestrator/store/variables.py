"""Variables. Their values are encrypted on the way in and decrypted on the way out."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, delete, select

from orchestrator.model.records import Variable
from orchestrator.store.cipher import Cipher
from orchestrator.store.rows import fetch, fetch_one, select_records, upsert
from orchestrator.store.tables import variable

SELECT = select_records(variable, Variable)
_ONE = SELECT.where(variable.c.key == bindparam("key"))


def decrypted(cipher: Cipher, stored: Variable) -> Variable:
    return replace(stored, value=cipher.decrypt(stored.value))


def keys(c: Connection) -> list[str]:
    return list(c.scalars(select(variable.c.key).order_by(variable.c.key)))


def everything(c: Connection, cipher: Cipher) -> list[Variable]:
    return [decrypted(cipher, each) for each in fetch(c, Variable, SELECT.order_by(variable.c.key))]


def get(c: Connection, cipher: Cipher, key: str) -> Variable | None:
    stored = fetch_one(c, Variable, _ONE, {"key": key})
    return stored and decrypted(cipher, stored)


def exists(c: Connection, key: str) -> bool:
    return c.scalar(select(variable.c.key).where(variable.c.key == key)) is not None


def save(c: Connection, cipher: Cipher, records: Iterable[Variable]) -> None:
    upsert(c, variable, [{**asdict(each), "value": cipher.encrypt(each.value)} for each in records])


def remove(c: Connection, key: str) -> bool:
    return c.execute(delete(variable).where(variable.c.key == key)).rowcount > 0
