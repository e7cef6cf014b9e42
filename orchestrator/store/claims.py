"""Attempts as their owner on another machine sees them."""

import socket
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, select

from orchestrator.model.changes import Change, Claimed
from orchestrator.model.codec import to_json
from orchestrator.model.files import task_log
from orchestrator.model.records import TaskInstance, Try
from orchestrator.model.states import TaskState
from orchestrator.store import instances
from orchestrator.store.database import WAKE_CHANNEL, WRITE_LOCK
from orchestrator.store.tables import change, run, task_instance

_ti = task_instance.c
# PostgreSQL runs the statements of one request as one transaction.
_EXCHANGE = f"""
    {WRITE_LOCK};
    SELECT pg_notify('{WAKE_CHANNEL}', '') WHERE %(wakes)s;
    WITH claimed AS (
        UPDATE {task_instance.name}
        SET state = '{TaskState.RUNNING}', worker = %(worker)s, hostname = %(hostname)s,
            start_date = coalesce(start_date, %(at)s AT TIME ZONE 'UTC')
        WHERE attempt = ANY(%(tokens)s) AND queue = ANY(%(queues)s) AND state = '{TaskState.QUEUED}'
        RETURNING attempt, start_date
    ), announced AS (
        INSERT INTO {change.name} (body)
        SELECT body FROM unnest(%(bodies)s, %(tokens)s::text[]) AS given(body, token)
        WHERE token IS NULL OR token IN (SELECT attempt FROM claimed)
    )
    SELECT attempt, start_date FROM claimed
"""
_PLACE = run.c.dag_id, run.c.run_id, _ti.task_id, _ti.map_index, _ti.try_number
_OWNED = (
    select(_ti.attempt, _ti.state, *_PLACE)
    .join(run)
    .where(_ti.attempt.is_not(None), _ti.worker == bindparam("owner"))
)


def exchange(
    c: Connection,
    worker: str,
    queues: Sequence[str],
    tokens: Sequence[str],
    news: Sequence[Change],
    now: datetime,
) -> dict[str, datetime]:
    """Announce the news, and claim those attempts that are still in one of these queues.

    Returns each that was claimed with the start of its try. It takes the write lock itself, and in
    one round trip, so that a worker that freezes or is cut off never holds up the others.
    """
    hostname = socket.gethostname()
    claims = [Claimed(token, worker, hostname, now) for token in tokens]
    values = {
        "worker": worker,
        "hostname": hostname,
        "queues": list(queues),
        "at": now,
        "tokens": list(tokens),
        "bodies": [to_json(each) for each in (*claims, *news)],
        "wakes": bool(news),  # The leader has nothing to decide about a claim.
    }
    rows = c.exec_driver_sql(_EXCHANGE, values)
    return {token: start.replace(tzinfo=UTC) for token, start in rows}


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
