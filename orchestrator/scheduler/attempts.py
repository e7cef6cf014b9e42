"""Starts attempts of ready instances, and records how they ended."""

import logging
from datetime import timedelta

from orchestrator.model.changes import Claimed
from orchestrator.model.codec import to_json
from orchestrator.model.errors import Invalid
from orchestrator.model.jobs import AttemptJob, Died, NeverStarted, Outcome, Result
from orchestrator.model.records import TaskInstance, XCom
from orchestrator.model.spool import new_token
from orchestrator.model.states import EXECUTING, FINISHED, TaskState
from orchestrator.rules import retries, storable
from orchestrator.scheduler import instances
from orchestrator.scheduler.board import ActiveRun, Attempt, Board
from orchestrator.store import assets
from orchestrator.store.instances import as_try

log = logging.getLogger(__name__)
_CALLBACK_KINDS = {
    TaskState.SUCCESS: "success",
    TaskState.FAILED: "failure",
    TaskState.UP_FOR_RETRY: "retry",
    TaskState.SKIPPED: "skipped",
}


def start_ready(board: Board) -> None:
    for (active, instance), claims in board.admission.admit():
        del active.waits[instance]
        if instance.resume is None:
            if instance.try_number:
                board.journal.stale_xcoms.append(instance)
            tries = instance.try_number + 1
            board.update(
                active, instance, try_number=tries, start_date=None, error=None, skips=None
            )
        token = new_token()
        board.update(
            active,
            instance,
            state=TaskState.RUNNING if board.worker else TaskState.QUEUED,
            attempt=token,
            worker=board.worker,
            hostname=board.worker and board.hostname,
            queued_at=board.now,
            start_date=instance.start_date or (board.now if board.worker else None),
            end_date=None,
        )
        board.attempts[token] = Attempt(active, instance, claims)
        board.effects.attempts.append(job_for(board, active, instance))


def job_for(board: Board, active: ActiveRun, instance: TaskInstance) -> AttemptJob:
    instances.measure(board, active, instance.task_id)
    dag = active.dag
    return AttemptJob(
        token=instance.attempt or "",
        file=dag.record.file,
        libraries=dag.libraries,
        log=None if board.scope.tested_by else active.log_of(instance),
        run=active.run,
        semantics=dag.record.semantics,
        task=active.task_try(instance, board.now),
        resume=instances.read_resume(board, instance),
    )


def note_claim(board: Board, claim: Claimed) -> None:
    """The worker has written the row itself, so only memory changes."""
    if attempt := board.attempts.get(claim.token):
        instance = attempt.instance
        if instance.state is TaskState.QUEUED:
            instance.state, instance.start_date = TaskState.RUNNING, instance.start_date or claim.at
            instance.worker, instance.hostname = claim.worker, claim.hostname


def end(board: Board, token: str, result: Result) -> None:
    """The attempt's process is gone. A repeated report finds no attempt, and changes nothing."""
    if not (attempt := board.attempts.pop(token, None)):
        return
    board.admission.release(attempt.claims)
    active, instance = attempt.active, attempt.instance
    if not active.is_open:
        return  # Its run was deleted.
    board.update(active, instance, attempt=None)
    if instance.state in FINISHED:  # It was stopped, and what stopped it has the last word.
        instances.finish(board, active, instance, instance.state)
    elif instance.state not in EXECUTING:
        board.update(active, instance, state=None)
        instances.take_up(board, active, instance)
    elif isinstance(result, NeverStarted):
        tries = instance.try_number - (instance.resume is None)
        board.update(active, instance, state=TaskState.SCHEDULED, try_number=tries)
        instances.take_up(board, active, instance)
    else:
        _record(board, active, instance, _outcome(board, attempt, result))


def _outcome(board: Board, attempt: Attempt, result: Result) -> Outcome:
    """Its own, or else a failure."""
    error = result.reason if isinstance(result, Died) else "It gave no outcome."
    if isinstance(result, Outcome):
        try:
            storable.check_outcome(result)
            return result
        except Invalid as refusal:
            error = str(refusal)
    instance = attempt.instance
    task = attempt.active.progress.graph.tasks.get(instance.task_id)
    may_retry = instance.try_number <= instance.max_tries
    return Outcome(
        state=TaskState.UP_FOR_RETRY if may_retry else TaskState.FAILED,
        ended_at=board.now,
        error=storable.text(error),
        owes_callback=bool(task and task.reports_failure),
    )


def _record(board: Board, active: ActiveRun, instance: TaskInstance, outcome: Outcome) -> None:
    run, state, task_id = active.run, outcome.state, instance.task_id
    board.journal.xcoms += (
        XCom(run.id, task_id, each.key, instance.map_index, board.now, each.length, each.value)
        for each in outcome.xcoms
    )
    board.update(
        active,
        instance,
        error=outcome.error,
        rendered=outcome.rendered or instance.rendered,
        map_label=outcome.map_label,
        end_date=outcome.ended_at,
    )
    if state in FINISHED:
        instances.finish(
            board, active, instance, state, end_date=outcome.ended_at, skips=outcome.skips
        )
        _skip_not_chosen(board, active, instance)
    elif state is TaskState.UP_FOR_RETRY:
        _await_retry(board, active, instance, outcome)
    else:
        resume = board.db.cipher.encrypt(to_json(outcome.resume or {}))
        board.update(active, instance, state=state, due_at=outcome.due_at, resume=resume)
        instances.take_up(board, active, instance)
    for event in outcome.asset_events:
        assets.emit(board.c, event)
    if outcome.owes_callback and state in _CALLBACK_KINDS:
        board.owe_callback(
            active,
            kind=_CALLBACK_KINDS[state],
            reason=outcome.error or "",
            task=active.task_try(instance, board.now),
            log=active.log_of(instance),
        )
    if outcome.error and state in (TaskState.FAILED, TaskState.UP_FOR_RETRY):
        names = run.dag_id, run.run_id, task_id, instance.try_number
        log.warning("task.%s dag=%s run=%s task=%s try=%d: %s", state, *names, outcome.error)
    if state is TaskState.FAILED and active.dag.record.spec.fail_fast:
        _fail_fast(board, active, task_id)


def _await_retry(board: Board, active: ActiveRun, instance: TaskInstance, outcome: Outcome) -> None:
    run, task = active.run, active.progress.graph.tasks.get(instance.task_id)
    if task is None:
        instances.finish(board, active, instance, TaskState.FAILED)
        return
    ceiling = timedelta(seconds=board.config.max_task_retry_delay)
    tries = instance.try_number, instance.max_tries
    delay = retries.delay(task, run.dag_id, run.run_id, *tries, ceiling)
    due_at = outcome.due_at or storable.later(outcome.ended_at, delay)
    board.update(active, instance, state=TaskState.FAILED)
    board.journal.tries.append(as_try(instance))
    board.update(active, instance, state=TaskState.UP_FOR_RETRY, due_at=due_at, resume=None)
    instances.take_up(board, active, instance)


def _skip_not_chosen(board: Board, active: ActiveRun, branch: TaskInstance) -> None:
    nodes = active.progress.nodes
    group = nodes[branch.task_id].task.mapped_group if branch.task_id in nodes else None
    for node in filter(None, map(nodes.get, branch.skips or ())):
        by_index = group is not None and node.task.mapped_group == group
        chosen = [node.instances.get(branch.map_index)] if by_index else node.instances.values()
        for instance in list(chosen):
            if instance and instance.state not in FINISHED and not instance.attempt:
                instances.finish(board, active, instance, TaskState.SKIPPED)


def _fail_fast(board: Board, active: ActiveRun, failed: str) -> None:
    tasks = active.progress.graph.tasks
    for instance in active.progress:
        task = tasks.get(instance.task_id)
        if instance.state in FINISHED or (task and task.is_teardown):
            continue
        if instance.attempt:
            error = f"Stopped because {failed!r} failed, and the DAG has fail_fast."
            instances.finish(board, active, instance, TaskState.FAILED, error=error)
        else:
            instances.finish(board, active, instance, TaskState.SKIPPED)
