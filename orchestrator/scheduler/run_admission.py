"""The one path by which a run comes to be running, whatever made it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from orchestrator.actions import past
from orchestrator.model.records import Backfill, Run
from orchestrator.model.states import RunState, RunType
from orchestrator.rules.admission import has_room_for_run
from orchestrator.scheduler import instances, planning
from orchestrator.scheduler.board import ActiveDag, Board
from orchestrator.scheduler.planning import Candidate
from orchestrator.scheduler.runs import close_run, open_run
from orchestrator.store import backfills, runs

log = logging.getLogger(__name__)
_MOST_IN_A_TURN = 64  # So that one DAG's backlog does not keep the others' outcomes waiting.
_LOOK_AHEAD = 100  # Queued runs, for one that does not wait for an earlier run.


def review(board: Board, dag: ActiveDag) -> None:
    """End the backfills that are through, and start the runs that are due and have room."""
    for backfill_id in list(dag.backfills):
        if not runs.has_unfinished(board.c, backfill_id):
            backfills.end(board.c, backfill_id, board.now)
            del dag.backfills[backfill_id]
    if not board.is_loaded(dag) or dag.is_stale or board.is_halted:
        return
    for _ in range(_MOST_IN_A_TURN):
        candidate = _choose(board, dag)
        if candidate is None:
            break
        _start(board, dag, candidate)
    else:
        board.review(dag)
    if board.scope.is_everything:
        planning.show_next(board, dag)


def _choose(board: Board, dag: ActiveDag) -> Candidate | None:
    running = [active.run for active in dag.running]
    stalled = [active for active in dag.running if active.waits_only_for_past]
    if not stalled and len(running) >= dag.record.spec.max_active_runs:
        return None
    blocked = []
    for candidate in _candidates(board, dag):
        if _has_room(dag, candidate.run, running):
            return candidate
        blocked.append(candidate)
    # A run that only waits on an older one yields its slot, or neither could ever finish.
    for candidate in sorted(blocked, key=lambda each: each.run.position):
        for active in sorted(stalled, key=lambda each: each.run.position, reverse=True):
            others = [run for run in running if run is not active.run]
            if candidate.run.position < active.run.position and _has_room(
                dag, candidate.run, others
            ):
                runs.change(board.c, active.run, state=RunState.QUEUED)
                close_run(board, active)
                dag.may_have_queued = True
                return candidate
    return None


def _has_room(dag: ActiveDag, run: Run, running: list[Run]) -> bool:
    return has_room_for_run(dag.record, dag.backfills.get(run.backfill_id or 0), running)


def _candidates(board: Board, dag: ActiveDag) -> Iterator[Candidate]:
    """The next run of each source, in the order in which the sources are served."""
    scope, record = board.scope, dag.record
    sources: list[Callable[[Board, ActiveDag], Candidate | None]] = []
    if scope.is_everything and not record.is_paused:
        sources.append(_queued)
        if board.config.use_job_schedule:
            sources += [planning.scheduled, planning.asset_triggered]
        # They take turns, so that none starves another.
        sources = sources[dag.first_source :] + sources[: dag.first_source]
    elif scope.run_pk and not scope.only_forced and not record.is_paused:
        sources.append(_the_one_in_scope)
    for backfill in list(dag.backfills.values()):
        if scope.is_everything or scope.backfill_id == backfill.id:
            sources.append(partial(_queued, backfill=backfill))
    for source in sources:
        candidate = source(board, dag)
        if candidate and not past.hold_on_run(board.c, record, candidate.run):
            yield candidate


def _queued(board: Board, dag: ActiveDag, backfill: Backfill | None = None) -> Candidate | None:
    if not backfill and not dag.may_have_queued:
        return None
    record, backfill_id = dag.record, backfill.id if backfill else None
    queue = partial(runs.next_queued, board.c, record.dag_id, board.now, backfill)
    found = queue(1)
    if not found and not backfill:
        dag.may_have_queued = False
    hold = past.hold_on_run(board.c, record, found[0]) if found else None
    if hold and hold.previous.state is not RunState.RUNNING:
        # It may wait for good, which must not hold up runs that follow a success.
        free = (run for run in queue(_LOOK_AHEAD) if not past.hold_on_run(board.c, record, run))
        found = list(islice(free, 1))
    if found:
        return Candidate(found[0]) if planning.has_interval(board, dag, found[0]) else None
    if due := runs.next_run_after(board.c, record.dag_id, board.now, backfill_id):
        board.timers.set((dag, "queue", backfill_id), due, partial(look_at_queue, board, dag))
    return None


def look_at_queue(board: Board, dag: ActiveDag) -> None:
    dag.may_have_queued = True
    board.review(dag)


def _the_one_in_scope(board: Board, dag: ActiveDag) -> Candidate | None:
    run = runs.by_pk(board.c, board.scope.run_pk or 0)
    if not run or run.dag_id != dag.record.dag_id or run.state is not RunState.QUEUED:
        return None
    if run.run_after > board.now:
        board.timers.set((dag, "queue", None), run.run_after, partial(board.review, dag))
        return None
    return Candidate(run) if planning.has_interval(board, dag, run) else None


def _start(board: Board, dag: ActiveDag, candidate: Candidate) -> None:
    is_new = not candidate.run.id
    started = {"state": RunState.RUNNING, "start_date": board.now, "end_date": None}
    if is_new:
        run = runs.add(board.c, replace(candidate.run, **started))
    else:
        run = runs.change(board.c, candidate.run, **started)
    candidate.on_start(run)
    dag.first_source = 1 if not is_new else 2 if run.run_type is RunType.SCHEDULED else 0
    if is_new and dag.waiters and any(each.run.position > run.position for each in dag.running):
        for pk in list(dag.waiters):  # It may have come between a run and the one before that.
            instances.release_waiters(board, dag, pk)
    log.info("run.started dag=%s run=%s", run.dag_id, run.run_id)
    open_run(board, dag, run, is_new=is_new)
