"""Backfills, and the runs that they have taken on."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, func, insert, literal, select, update

from orchestrator.model.records import Backfill, Run, TaskInstance
from orchestrator.model.states import FAILURES, FINISHED, RunState, RunType, TaskState
from orchestrator.store import runs
from orchestrator.store.rows import fetch, fetch_one, in_batches, new_row, select_records
from orchestrator.store.tables import backfill, run, task_instance

SELECT = select_records(backfill, Backfill)
_COUNTS = (
    select(run.c.state, func.count())
    .where(run.c.backfill_id == bindparam("id"))
    .group_by(run.c.state)
)


def add(c: Connection, record: Backfill) -> Backfill:
    pk = c.execute(insert(backfill).returning(backfill.c.id), new_row(record)).scalar_one()
    return replace(record, id=pk)


def get(c: Connection, backfill_id: int) -> Backfill | None:
    return fetch_one(c, Backfill, SELECT.where(backfill.c.id == backfill_id))


def unfinished(c: Connection, dag_id: str | None = None) -> list[Backfill]:
    statement = SELECT.where(backfill.c.ended_at.is_(None)).order_by(backfill.c.id)
    return fetch(c, Backfill, statement.where(backfill.c.dag_id == dag_id) if dag_id else statement)


def latest(c: Connection, dag_id: str | None = None, limit: int | None = None) -> list[Backfill]:
    """Newest first."""
    statement = SELECT.order_by(backfill.c.id.desc()).limit(limit)
    return fetch(c, Backfill, statement.where(backfill.c.dag_id == dag_id) if dag_id else statement)


def end(c: Connection, backfill_id: int, now: datetime) -> None:
    c.execute(update(backfill).where(backfill.c.id == backfill_id).values(ended_at=now))


def note_cancelled(c: Connection, backfill_id: int) -> None:
    c.execute(update(backfill).where(backfill.c.id == backfill_id).values(is_cancelled=True))


def counts(c: Connection, backfill_id: int) -> dict[RunState, int]:
    """How many of its runs are in each state."""
    return dict.fromkeys(RunState, 0) | {
        row[0]: row[1] for row in c.execute(_COUNTS, {"id": backfill_id})
    }


def runs_of(
    c: Connection, backfill_id: int, states: Iterable[RunState], limit: int | None = None
) -> list[Run]:
    these = run.c.backfill_id == backfill_id, run.c.state.in_(states)
    return fetch(c, Run, runs.SELECT.where(*these).order_by(run.c.position).limit(limit))


def run_pks(c: Connection, backfill_id: int) -> list[int]:
    return list(c.scalars(select(run.c.id).where(run.c.backfill_id == backfill_id)))


def add_to_every_run(
    c: Connection,
    backfill_id: int,
    instance: TaskInstance,
    since: datetime | None,
    until: datetime | None,
) -> None:
    """Copy the instance into each of its runs that lacks the task. As in `Graph.tasks_in`, the
    task's own dates do not limit a run that a backfill made."""
    ti = task_instance.c
    values: dict[str, Any] = {
        name: literal(value, ti[name].type)
        for name, value in asdict(instance).items()
        if value is not None
    }
    values["run_pk"] = run.c.id
    has_it = select(ti.run_pk).where(ti.run_pk == run.c.id, ti.task_id == instance.task_id)
    in_dates = run.c.position.between(since or run.c.position, until or run.c.position)
    lacking = select(*values.values()).where(
        run.c.backfill_id == backfill_id,
        ~has_it.exists(),
        in_dates | (run.c.run_type == RunType.BACKFILL),
    )
    c.execute(insert(task_instance).from_select(list(values), lacking))


def count_not_due(c: Connection, backfill_id: int, now: datetime) -> int:
    waiting = run.c.backfill_id == backfill_id, run.c.state == RunState.QUEUED
    return c.scalar(select(func.count()).where(*waiting, run.c.run_after > now)) or 0


def failures(c: Connection, backfill_id: int) -> list[tuple[str, str, int, TaskState, str | None]]:
    """Run id, task id, map index, state and error of each instance that failed in its runs."""
    ti = task_instance.c
    statement = (
        select(run.c.run_id, ti.task_id, ti.map_index, ti.state, ti.error)
        .join_from(run, task_instance)
        .where(run.c.backfill_id == backfill_id, ti.state.in_(FAILURES))
        .order_by(run.c.position, ti.task_id, ti.map_index)
    )
    return [tuple(row) for row in c.execute(statement)]


def is_busy(c: Connection, dag_id: str) -> bool:
    """Whether any task of the DAG runs, or waits for a retry, a poke or a trigger."""
    statement = (
        select(run.c.id)
        .join(task_instance)
        .where(run.c.state == RunState.RUNNING, run.c.dag_id == dag_id)
        .where(task_instance.c.state.not_in({*FINISHED, TaskState.SCHEDULED}))
    )
    return c.scalar(statement.limit(1)) is not None


def taken_run_ids(c: Connection, dag_id: str, run_ids: Iterable[str]) -> set[str]:
    of_dag = select(run.c.run_id).where(run.c.dag_id == dag_id)
    return {
        run_id
        for batch in in_batches(run_ids)
        for run_id in c.scalars(of_dag.where(run.c.run_id.in_(batch)))
    }


def assign(c: Connection, records: Sequence[Run]) -> None:
    """Store the backfill, options and conf of these runs."""
    if records:
        c.execute(
            update(run).where(run.c.id == bindparam("pk")),
            [
                {"pk": r.id, "backfill_id": r.backfill_id, "options": r.options, "conf": r.conf}
                for r in records
            ],
        )
