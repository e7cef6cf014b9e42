"""Attempts as their owner on another machine sees them."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select, update

from orchestrator.model.files import task_log
from orchestrator.model.records import TaskInstance, Try
from orchestrator.model.states import TaskState
from orchestrator.store import instances
from orchestrator.store.tables import Instant, run, task_instance

_ti = task_instance.c
_CLAIM = (
    update(task_instance)
    .where(
        _ti.attempt.in_(bindparam("tokens", expanding=True)),
        _ti.queue.in_(bindparam("queues", expanding=True)),
        _ti.state == TaskState.QUEUED,
    )
    .values(
        state=TaskState.RUNNING,
        worker=bindparam("owner"),
        hostname=bindparam("machine"),
        start_date=func.coalesce(_ti.start_date, bindparam("now", type_=Instant)),
    )
    .returning(_ti.attempt, _ti.start_date)
)
_PLACE = run.c.dag_id, run.c.run_id, _ti.task_id, _ti.map_index, _ti.try_number
_OWNED = (
    select(_ti.attempt, _ti.state, *_PLACE)
    .join(run)
    .where(_ti.attempt.is_not(None), _ti.worker == bindparam("owner"))
)


def claim(
    c: Connection,
    tokens: Collection[str],
    queues: Collection[str],
    worker: str,
    hostname: str,
    now: datetime,
) -> dict[str, datetime]:
    """Those that were still queued in one of these queues, each with the start of its try."""
    given = {"tokens": list(tokens), "queues": list(queues), "owner": worker, "machine": hostname}
    return dict(c.execute(_CLAIM, {**given, "now": now}).tuples().all()) if tokens else {}


def owned(c: Connection, worker: str) -> dict[str, tuple[TaskState | None, str]]:
    """By token, the state and the log of all that this worker may have a process for."""
    rows = c.execute(_OWNED, {"owner": worker})
    return {token: (state, task_log(*place)) for token, state, *place in rows}


def hostname_of(
    c: Connection, run_pk: int, task_id: str, map_index: int, try_number: int
) -> str | None:
    """Where a try ran last."""
    latest = instances.get(c, run_pk, task_id, map_index)
    tries: list[TaskInstance | Try] = (
        [*instances.earlier_tries(c, latest), latest] if latest else []
    )
    return next((each.hostname for each in tries if each.try_number == try_number), None)
