"""Finds the run, task or instance that a user names, or says what they may have meant."""

from datetime import datetime

from sqlalchemy import Connection

from orchestrator.actions.inputs import regex
from orchestrator.model.errors import NotFound, did_you_mean
from orchestrator.model.messages import FindRuns
from orchestrator.model.records import UNMAPPED, Run, TaskInstance
from orchestrator.model.spec import DagSpec, TaskSpec
from orchestrator.store import instances, runs

_RUNS_TO_SUGGEST_FROM = 200


def get_run(c: Connection, dag_id: str, which: str | datetime) -> Run:
    """By its id, or the newest with that logical date."""
    if isinstance(which, datetime):
        if found := runs.at(c, dag_id, which):
            return found[-1]
        missing = f"with the logical date {which.isoformat()}."
    elif run := runs.get(c, dag_id, which):
        return run
    else:
        recent = FindRuns((dag_id,), newest_first=True, limit=_RUNS_TO_SUGGEST_FROM)
        missing = f"{which!r}.{did_you_mean(which, (r.run_id for r in runs.find(c, recent)))}"
    raise NotFound(
        f"DAG {dag_id!r} has no run {missing} See `orchestrator dags list-runs {dag_id}`."
    )


def get_task(spec: DagSpec, task_id: str) -> TaskSpec:
    for task in spec.tasks:
        if task.task_id == task_id:
            return task
    raise NotFound(f"DAG {spec.dag_id!r} has no task {task_id!r}.{_hint(spec, task_id)}")


def matching_tasks(spec: DagSpec, pattern: str) -> set[str]:
    """The ids in which the regular expression is found anywhere, as in Airflow."""
    search = regex(pattern).search
    if found := {task.task_id for task in spec.tasks if search(task.task_id)}:
        return found
    raise NotFound(f"No task of DAG {spec.dag_id!r} matches {pattern!r}.{_hint(spec, pattern)}")


def get_instance(c: Connection, run: Run, task_id: str, map_index: int = UNMAPPED) -> TaskInstance:
    if instance := instances.get(c, run.id, task_id, map_index):
        return instance
    indexes = [each.map_index for each in instances.of_run(c, run.id, [task_id])]
    where = f"Task {task_id!r} in run {run.run_id!r}"
    if not indexes:
        raise NotFound(f"{where} has no instance.")
    if indexes == [UNMAPPED]:
        raise NotFound(f"{where} is not mapped, or not expanded yet. Leave out the map index.")
    raise NotFound(f"{where} is mapped. Give a map index from {indexes[0]} to {indexes[-1]}.")


def _hint(spec: DagSpec, name: str) -> str:
    close = did_you_mean(name, (task.task_id for task in spec.tasks))
    return close or f" See `orchestrator tasks list {spec.dag_id}`."
