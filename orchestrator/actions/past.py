"""Whether an earlier run holds up a task or a run. The scheduler and `why` both ask here."""

from typing import NamedTuple

from sqlalchemy import Connection

from orchestrator.model.records import Dag, Run, TaskInstance
from orchestrator.model.spec import TaskSpec
from orchestrator.model.states import SUCCESSES, UNFINISHED_RUNS, RunState, TaskState
from orchestrator.rules.graph import Graph
from orchestrator.rules.schedules import Timeline
from orchestrator.store import instances, runs


class Hold(NamedTuple):
    previous: Run
    task_id: str | None = None  # None: the run as a whole.
    instance: TaskInstance | None = None  # None: the previous run lacks the task.


def depends_on_past(run: Run, task: TaskSpec) -> bool:
    asked = task.depends_on_past or task.wait_for_downstream or run.options.wait_for_downstream
    return asked and not run.options.ignore_depends_on_past


def hold_on_run(c: Connection, dag: Dag, run: Run) -> Hold | None:
    """`DAG(depends_on_past=True)`: a run starts only once the previous one has succeeded."""
    if not dag.spec.depends_on_past or run.options.ignore_depends_on_past:
        return None
    previous = _previous(c, dag, run)
    return Hold(previous) if previous and previous.state is not RunState.SUCCESS else None


def hold_on_task(c: Connection, dag: Dag, graph: Graph, run: Run, task: TaskSpec) -> Hold | None:
    if not depends_on_past(run, task) or not (previous := _previous(c, dag, run)):
        return None
    if task.start_date and previous.position < task.start_date:
        return None
    needed = [task.task_id]
    if task.wait_for_downstream or run.options.wait_for_downstream:
        needed += graph.downstream[task.task_id]
    found = instances.of_run(c, previous.id, needed)
    for instance in found:
        if instance.attempt or instance.state not in {*SUCCESSES, TaskState.REMOVED}:
            return Hold(previous, instance.task_id, instance)
    if any(instance.task_id == task.task_id for instance in found):
        return None
    is_to_come = previous.state in UNFINISHED_RUNS and task in graph.tasks_in(previous)
    is_first = not is_to_come and not instances.has_earlier(c, run, task.task_id)
    return None if is_first and task.ignore_first_depends_on_past else Hold(previous, task.task_id)


def _previous(c: Connection, dag: Dag, run: Run) -> Run | None:
    # As in Airflow, a DAG that catches up looks past manual runs.
    return runs.previous(c, run, skip_manual=Timeline(dag.spec, dag.semantics).catchup)
