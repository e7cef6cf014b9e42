"""Why something waits, from the rules that the scheduler itself goes by."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection

from orchestrator.actions import past
from orchestrator.actions.catalog import get_dag
from orchestrator.actions.crowding import Crowd, command, listed, name_of
from orchestrator.actions.lookup import get_run, get_task
from orchestrator.model.messages import FindRuns
from orchestrator.model.records import UNMAPPED, Dag, Run, TaskInstance, new_run
from orchestrator.model.schedule import Custom, Never
from orchestrator.model.states import FINISHED, UNFINISHED_RUNS, RunState, RunType, TaskState
from orchestrator.rules.admission import has_room_for_run
from orchestrator.rules.coverage import unmet
from orchestrator.rules.graph import Graph
from orchestrator.rules.progress import Progress, Step
from orchestrator.rules.schedules import Timeline
from orchestrator.store import assets, backfills, dags, instances, leadership, meta, runs, workers
from orchestrator.store.database import Database

_MOST_RUNS = 5
_MOST_TASKS = 20


class Reason(NamedTuple):
    subject: str
    text: str
    remedy: str | None = None  # A command.


def scheduler_is_alive(db: Database) -> bool:
    """Whether a daemon leads, and its loop still turns."""
    with db.read() as c:
        leader = workers.leader(c)
    if not leader or leader.kind != "scheduler" or not leadership.has_leader(db):
        return False
    silence = (datetime.now(UTC) - leader.heartbeat_at).total_seconds()
    return silence < db.config.scheduler_health_check_threshold


def explain(
    db: Database,
    dag_id: str,
    task_id: str | None = None,
    run_id: str | None = None,
    map_index: int | None = None,
    now: datetime | None = None,
) -> list[Reason]:
    """What holds a DAG, one of its runs, or a task. Without a run, the oldest unfinished ones."""
    has_scheduler = scheduler_is_alive(db) or leadership.has_leader(db)
    with db.read() as c:
        dag = get_dag(c, dag_id)
        if task_id:
            get_task(dag.spec, task_id)
        asker = _Asker(db, c, dag, now or datetime.now(UTC))
        chosen = [get_run(c, dag_id, run_id)] if run_id else asker.runs_of_interest(task_id)
        reasons: list[Reason] = []
        if not run_id or chosen[0].state in UNFINISHED_RUNS:
            reasons += asker.of_daemon(has_scheduler)
            reasons += asker.of_dag(chosen)
        if not run_id and not (task_id and chosen):
            # With a run under way, that the schedule has ended is not what anyone waits for.
            reasons += asker.of_schedule(is_idle=not chosen)
        if not chosen:
            reasons += asker.of_last_run()
        for run in chosen:
            reasons += asker.of_run(run, task_id, map_index)
    return reasons


class _Asker:
    def __init__(self, db: Database, c: Connection, dag: Dag, now: datetime) -> None:
        self.config, self.c, self.dag, self.now = db.config, c, dag, now
        self.graph = Graph(dag.spec)
        self.running = runs.find(c, FindRuns((dag.dag_id,), states=(RunState.RUNNING,)))
        self.crowd = Crowd(c, db.config, dag, self.graph)

    def runs_of_interest(self, task_id: str | None) -> list[Run]:
        of_dag = (self.dag.dag_id,)
        queued = runs.find(self.c, FindRuns(of_dag, states=(RunState.QUEUED,), limit=_MOST_RUNS))
        found = self.running[:_MOST_RUNS] + queued
        if task_id and not found:
            return runs.find(self.c, FindRuns(of_dag, newest_first=True, limit=1))
        return found

    def of_daemon(self, has_scheduler: bool) -> Iterator[Reason]:
        if not has_scheduler:
            yield Reason("scheduler", "No scheduler is running.", command("standalone"))
        elif obstacle := meta.get(self.c, meta.OBSTACLE):
            yield Reason("scheduler", f"{obstacle} No task starts until that is put right.")

    def of_dag(self, chosen: list[Run]) -> Iterator[Reason]:
        dag, name = self.dag, self.dag.dag_id
        if not dag.is_active:
            yield Reason(name, f"No file defines it any more. It was in {dag.file}.")
        elif dag.is_broken:
            file = dags.file(self.c, dag.file)
            error = ((file and file.error) or "").strip().rpartition("\n")[2]
            text = f"Its file {dag.file} does not load, so its runs wait: {error}"
            yield Reason(name, text, command("dags", "list-import-errors"))
        if dag.is_paused and not (chosen and all(run.backfill_id for run in chosen)):
            text = "It is paused: no run or task starts, but for backfills."
            yield Reason(name, text, command("dags", "unpause", name))

    def of_last_run(self) -> Iterator[Reason]:
        for run in runs.find(self.c, FindRuns((self.dag.dag_id,), newest_first=True, limit=1)):
            if run.state is RunState.FAILED:
                found = instances.of_run(self.c, run.id)
                failed = [each for each in found if each.state is TaskState.FAILED]
                where = f" in {listed(map(name_of, failed))}" if failed else ""
                log = _logs(run, failed[0]) if failed else None
                yield Reason(run.run_id, f"The latest run failed{where}.", log)

    def of_schedule(self, is_idle: bool) -> Iterator[Reason]:
        dag, spec, name = self.dag, self.dag.spec, self.dag.dag_id
        is_in_dates = (spec.start_date or self.now) <= self.now <= (spec.end_date or self.now)
        # In dialect 2 a trigger has a logical date, and outside the DAG's dates no tasks.
        is_of_use = is_idle and (is_in_dates or dag.semantics.dialect == 3)
        trigger = command("dags", "trigger", name) if is_of_use else None
        updated = assets.pending(self.c, name, one_of_each=True)
        if spec.assets and (awaited := unmet(spec.assets, updated)):
            yield Reason(name, f"It waits for updates of {listed(awaited)}.", trigger)
        if isinstance(spec.schedule, Never):
            if is_idle and not spec.assets:
                yield Reason(name, "It has no schedule, and runs only when triggered.", trigger)
            return
        plan = dag.next_run
        if not isinstance(spec.schedule, Custom):
            plan = Timeline(spec, dag.semantics).next(dag.cursor, self.now)
        if not self.config.use_job_schedule:
            yield Reason(name, "[scheduler] use_job_schedule is off, so no run is scheduled.")
        elif plan is None and isinstance(spec.schedule, Custom):
            if is_idle:
                text = "Its timetable has given no further run: it has ended, or it fails."
                yield Reason(name, text, command("dags", "preview", name))
        elif plan is None:
            ended = f" Its end_date is {_when(spec.end_date)}." if spec.end_date else ""
            if is_idle:
                yield Reason(name, f"Its schedule has no further run.{ended}", trigger)
        elif plan.run_after > self.now:
            text = f"The next run starts at {_when(plan.run_after)}"
            if plan.interval and plan.interval.start < plan.interval.end:
                text += f", when its data interval from {_when(plan.interval.start)} is over"
            if spec.start_date and spec.start_date > self.now:
                text = f"Its start_date, {_when(spec.start_date)}, lies ahead. {text}"
            yield Reason(name, f"{text}.", trigger)
        else:
            due = new_run(name, "", RunType.SCHEDULED, plan, "", self.now)
            subject = f"the run for {_when(due.position)}"
            yield from self._of_start(subject, due)

    def of_run(self, run: Run, task_id: str | None, map_index: int | None) -> Iterator[Reason]:
        progress = self._progress(run, task_id, map_index)
        if run.state is RunState.QUEUED:
            yield from self._of_start(run.run_id, run)
        elif run.state is not RunState.RUNNING and not task_id:
            yield Reason(run.run_id, f"It has finished: {run.state}.")
        left_out = {task.task_id for task in self.graph.tasks_out_of_date(run)}
        is_left_out = task_id in left_out if task_id else left_out == self.graph.tasks.keys()
        if left_out and is_left_out and not instances.of_run(self.c, run.id, task_id and [task_id]):
            what = task_id or "every task"
            text = f"Its logical date lies outside the start_date and end_date of {what}."
            yield Reason(run.run_id, text)
        found = [
            each
            for each in progress
            if (each.task_id == task_id if task_id else each.state not in FINISHED or each.attempt)
            and map_index in (None, each.map_index)
        ]
        if run.state is not RunState.RUNNING:
            found = [each for each in found if task_id and (each.state or each.force)]
        # What is furthest along says most; the rest only waits for that.
        found.sort(key=lambda each: (each.state in FINISHED, not self._is_foremost(progress, each)))
        for instance in found[:_MOST_TASKS]:
            subject = f"{name_of(instance)} in {run.run_id}"
            for text, remedy in self._of_instance(progress, instance):
                yield Reason(subject, text, remedy)
        if len(found) > _MOST_TASKS:
            yield Reason(run.run_id, f"Tasks not shown: {len(found) - _MOST_TASKS:,}.")

    def _progress(self, run: Run, task_id: str | None, map_index: int | None) -> Progress:
        """With no more instances than the question needs."""
        graph, found = self.graph, []
        if task_id:
            sources = [each.task_id for each in graph.sources.get(task_id, ())]
            above = {*graph.upstream[task_id], *graph.distant_setups.get(task_id, ()), *sources}
            one = map_index is not None and instances.get(self.c, run.id, task_id, map_index)
            found = [one] if one else instances.of_run(self.c, run.id, [task_id])
            if any(each.state is None or not each.try_number for each in found):
                found += instances.of_run(self.c, run.id, above)
        elif run.state is RunState.RUNNING:
            found = instances.of_run(self.c, run.id)
        progress = Progress(graph, run, found)
        for node in progress.nodes.values():
            indexed = [each for each in node.instances.values() if each.map_index != UNMAPPED]
            if indexed and progress.step(indexed[0]) is Step.EXPAND:
                node.is_expanded = True  # The scheduler has done that step.
        return progress

    def _is_foremost(self, progress: Progress, instance: TaskInstance) -> bool:
        if instance.state or instance.task_id not in progress.nodes:
            return True
        return progress.step(instance) is Step.RUN

    def _of_start(self, subject: str, run: Run) -> Iterator[Reason]:
        reasons = []
        backfill = backfills.get(self.c, run.backfill_id) if run.backfill_id else None
        if run.run_after > self.now:
            reasons.append(Reason(subject, f"It may not start before {_when(run.run_after)}."))
        if not has_room_for_run(self.dag, backfill, self.running):
            own = backfill and has_room_for_run(self.dag, None, self.running)
            limit = f"max_active_runs ({self.dag.spec.max_active_runs})"
            if backfill and own:
                limit = f"Its backfill's --max-active-runs ({backfill.max_active_runs})"
            holders = listed(each.run_id for each in self.running) or "no run"
            reasons.append(Reason(subject, f"{limit} is reached, by {holders}."))
        if hold := past.hold_on_run(self.c, self.dag, run):
            before = hold.previous
            text = f"The DAG depends on the past, and the run {before.run_id} is {before.state}."
            clear = command("dags", "clear", run.dag_id, "--run-id", before.run_id)
            reasons.append(
                Reason(subject, text, clear if before.state is RunState.FAILED else None)
            )
        is_held = (self.dag.is_paused and not run.backfill_id) or self.dag.is_broken
        yield from reasons or [Reason(subject, "It is due." if is_held else "It is next in line.")]

    def _of_instance(
        self, progress: Progress, instance: TaskInstance
    ) -> Iterator[tuple[str, str | None]]:
        run, state = progress.run, instance.state
        now = _run_now(run, instance)
        if state is TaskState.QUEUED:
            yield self.crowd.why_unclaimed(instance, self.now)
        elif state is TaskState.RUNNING:
            since = _when(instance.start_date or self.now)
            text = f"It has been running on {instance.hostname} since {since}."
            yield text, f"{_logs(run, instance)} -f"
        elif instance.attempt:
            yield "Its process is being stopped.", None
        elif state in FINISHED:
            cause = f" {instance.error}" if instance.error else ""
            if state in (TaskState.UPSTREAM_FAILED, TaskState.SKIPPED) and not instance.try_number:
                cause = cause or f" {self._upstream(progress, instance)}"
            log = _logs(run, instance) if state is TaskState.FAILED else None
            yield f"It has finished: {state}.{cause}", log
        elif state is TaskState.UP_FOR_RETRY:
            due = _when(instance.due_at or self.now)
            yield f"Try {instance.try_number} failed. Its retry delay ends at {due}.", now
        elif state is TaskState.UP_FOR_RESCHEDULE:
            yield f"The sensor pokes again at {_when(instance.due_at or self.now)}.", now
        elif state is TaskState.DEFERRED:
            yield "It is deferred, and waits for its trigger without taking a slot.", None
        elif instance.task_id not in progress.nodes:
            yield "The DAG no longer has this task.", None
        elif state is None and (waits := self._of_dependencies(progress, instance)):
            yield waits
        elif self.dag.is_paused and not run.backfill_id and not instance.force:
            yield "It is ready, but the DAG is paused.", command("dags", "unpause", run.dag_id)
        else:
            yield from self.crowd.why_not_admitted(run, instance)

    def _of_dependencies(
        self, progress: Progress, instance: TaskInstance
    ) -> tuple[str, str | None] | None:
        run, task = progress.run, self.graph.tasks[instance.task_id]
        step = progress.step(instance)
        anyway = _run_now(run, instance)
        if step is Step.AWAIT_UPSTREAM:
            text = f"It waits for its upstream tasks. {self._upstream(progress, instance)}"
            return text, f"{anyway} --ignore-dependencies"
        if step is Step.AWAIT_SOURCES:
            sources = listed(each.task_id for each in self.graph.sources[task.task_id])
            return f"It is mapped over the output of {sources}, which is not there yet.", None
        if step is Step.AWAIT_SETUP:
            setups = listed(sorted(self.graph.distant_setups[task.task_id]))
            return f"It waits for its setup, {setups}.", None
        ignores_past = instance.force and instance.force.ignore_past
        if ignores_past or not (hold := past.hold_on_task(self.c, self.dag, self.graph, run, task)):
            return None
        before, rule = hold.previous.run_id, "depends_on_past"
        rule = rule if hold.task_id == task.task_id else "wait_for_downstream"
        if hold.instance is None:
            text = f"By {rule}, it waits for {hold.task_id} to run in {before}."
            return text, f"{anyway} --ignore-depends-on-past"
        state = hold.instance.state or "waiting"
        text = f"By {rule}, it waits for {name_of(hold.instance)} in {before}, which is {state}."
        clear = command("tasks", "clear", run.dag_id, "--run-id", before, "--only-failed")
        return text, clear if state in FINISHED else None

    def _upstream(self, progress: Progress, instance: TaskInstance) -> str:
        if instance.task_id not in progress.nodes:
            return ""
        parents = list(progress.upstream_of(instance))
        rule = self.graph.tasks[instance.task_id].trigger_rule
        if len(parents) > 5:
            states = Counter(each.state or "waiting" for each in parents)
            seen = ", ".join(f"{number} {state}" for state, number in states.most_common())
        else:
            seen = ", ".join(f"{name_of(each)} is {each.state or 'waiting'}" for each in parents)
        return f"Its trigger rule is {rule}; upstream, {seen or 'there is nothing in this run'}."


def _run_now(run: Run, instance: TaskInstance) -> str:
    return command("tasks", "run", run.dag_id, instance.task_id, run.run_id, *_index(instance))


def _logs(run: Run, instance: TaskInstance) -> str:
    return command("logs", run.dag_id, instance.task_id, "--run", run.run_id, *_index(instance))


def _index(instance: TaskInstance) -> list[str]:
    return [] if instance.map_index == UNMAPPED else ["--map-index", str(instance.map_index)]


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
