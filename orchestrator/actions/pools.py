"""Pools."""

from collections.abc import Sequence

from sqlalchemy import Connection

from orchestrator.actions.inputs import check_name, check_text
from orchestrator.model.changes import PoolsChanged
from orchestrator.model.errors import Conflict, Invalid, NotFound, did_you_mean
from orchestrator.model.records import Pool
from orchestrator.model.spec import DEFAULT_POOL
from orchestrator.store import audit, changes, pools
from orchestrator.store.database import Database

_MOST_SLOTS = 2**31 - 1


def get_pool(c: Connection, name: str) -> Pool:
    if pool := pools.get(c, name):
        return pool
    hint = did_you_mean(name, (each.name for each in pools.everything(c)))
    raise NotFound(f"There is no pool {name!r}.{hint or ' See `orchestrator pools list`.'}")


def save(db: Database, by: str, given: Sequence[Pool], *, overwrite: bool = True) -> None:
    """All or none."""
    for pool in given:
        check_name("pool's name", pool.name)
        check_text(f"The description of pool {pool.name!r}", pool.description)
        if not -1 <= pool.slots <= _MOST_SLOTS:
            raise Invalid(
                f"Pool {pool.name!r} cannot have {pool.slots} slots. "
                f"Give from 0 to {_MOST_SLOTS}, or -1 for no limit."
            )
    with db.write() as c:
        for pool in given:
            if not overwrite and pools.get(c, pool.name):
                raise Conflict(f"Pool {pool.name!r} already exists.")
            audit.record(c, by, "set_pool", detail=f"{pool.name}: {pool.slots} slot(s)")
        pools.save(c, given)
        changes.announce(c, PoolsChanged())


def delete(db: Database, by: str, name: str) -> Pool:
    """Tasks that still ask for it wait until there is one of that name again."""
    if name == DEFAULT_POOL:
        raise Invalid(f"{DEFAULT_POOL} cannot be deleted, only resized.")
    with db.write() as c:
        pool = get_pool(c, name)
        pools.remove(c, name)
        changes.announce(c, PoolsChanged())
        audit.record(c, by, "delete_pool", detail=name)
    return pool
