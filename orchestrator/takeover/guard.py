"""Keeps us from running what Airflow has run, or is running.

In a home without a database of Airflow's, each call costs one look for it.
"""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from orchestrator.config import Config
from orchestrator.model.errors import Conflict, Invalid, Unavailable
from orchestrator.store import meta
from orchestrator.store.database import Database
from orchestrator.takeover.source import Source, instant, locate, open_source

log = logging.getLogger(__name__)
_JOBS = {"SchedulerJob": "scheduler", "BackfillJob": "backfill", "LocalTaskJob": "task"}


def before_scheduling(db: Database) -> None:
    """Raise Conflict while Airflow is at work; else import what it has done since last time."""
    if url := locate(db):
        with open_source(url, db.config) as source:
            _refuse_if_at_work(source, db.config)
            _catch_up(db, source)


def import_if_behind(db: Database) -> None:
    """For a command that creates or changes runs, and so has to know which there are."""
    if url := locate(db):
        with open_source(url, db.config) as source:
            _catch_up(db, source)


def is_history_missing(db: Database) -> bool:
    """Whether Airflow has a database here, and nothing was ever imported."""
    with db.read() as c:
        if meta.imported_dialect(c):
            return False
    if url := locate(db):
        with suppress(Unavailable, Invalid), open_source(url, db.config) as source:
            return source.has("dag_run")
    return False


def refuse_if_airflow_schedules(db: Database) -> None:
    """For the leader to call now and then, in case somebody starts Airflow again."""
    if url := locate(db):
        # Not being able to look just now is no reason to stop.
        with suppress(Unavailable, Invalid), open_source(url, db.config) as source:
            _refuse_if_at_work(source, db.config)


def sign_of_life(source: Source, config: Config) -> str | None:
    """Which part of Airflow has a fresh heartbeat, in a sentence."""
    beats = []
    if source.has("job"):
        found = source.rows(
            f"SELECT job_type, hostname, {source.time('max(latest_heartbeat)')} FROM job "
            "WHERE state = 'running' GROUP BY job_type, hostname ORDER BY job_type DESC"
        )
        beats += [(_JOBS[kind], host, at) for kind, host, at in found if kind in _JOBS]
    if source.has("task_instance", "last_heartbeat_at"):
        found = source.rows(
            f"SELECT hostname, {source.time('max(last_heartbeat_at)')} FROM task_instance "
            "WHERE state = 'running' GROUP BY hostname"
        )
        beats += [("task", host, at) for host, at in found]
    now = datetime.now(UTC)
    for part, host, text in beats:
        if (at := instant(text)) and now - at < timedelta(
            seconds=config.scheduler_health_check_threshold
        ):
            age = max((now - at).total_seconds(), 0)
            return f"Airflow's {part} on {host} sent a heartbeat to {source} {age:.0f} s ago."
    return None


def _refuse_if_at_work(source: Source, config: Config) -> None:
    if sign := sign_of_life(source, config):
        raise Conflict(
            f"{sign} If we scheduled too, tasks would run twice. Stop Airflow's scheduler, let "
            "its tasks end, and start again. One that was killed counts as alive for "
            f"{config.scheduler_health_check_threshold:g} s."
        )


def _catch_up(db: Database, source: Source) -> None:
    if not source.has("dag_run"):
        return
    from orchestrator.takeover import importing

    if importing.is_behind(db, source):
        log.warning("Importing from Airflow's database %s, which stays as it is.", source)
        report = importing.run(db, source, "scheduler")
        log.warning("%s", "\n".join([f"Imported {report.summary()}.", *report.remarks(most=20)]))
