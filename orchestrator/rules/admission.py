"""The limits that a task must fit into, and the order in which ready tasks get their turn."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from orchestrator.model.records import Backfill, Dag, Pool, Run, TaskInstance
from orchestrator.model.spec import TaskSpec

T = TypeVar("T")
Kind = Literal[
    "parallelism", "max_active_tasks", "max_active_tis_per_dag", "max_active_tis_per_dagrun", "pool"
]
# A kind, the DAG id, run or pool that it is counted over, and a task id if it is per task.
Limit = tuple[Kind, str | int, str]
PARALLELISM: Limit = ("parallelism", "", "")


class Claim(NamedTuple):
    limit: Limit
    slots: int
    size: float | None = None  # None: the pool's, which may change while the claim waits.


def claims(dag: Dag, task: TaskSpec | None, instance: TaskInstance) -> tuple[Claim, ...]:
    """What an attempt takes up. The pool comes last: only a task that fits all else holds it up."""
    over = dag.dag_id if dag.semantics.dialect == 2 else instance.run_pk
    found = [Claim(("max_active_tasks", over, ""), 1, dag.spec.max_active_tasks)]
    if task and (size := task.max_active_tis_per_dag) is not None:
        found.append(Claim(("max_active_tis_per_dag", dag.dag_id, task.task_id), 1, size))
    if task and (size := task.max_active_tis_per_dagrun) is not None:
        found.append(Claim(("max_active_tis_per_dagrun", instance.run_pk, task.task_id), 1, size))
    return Claim(PARALLELISM, 1), *found, pool_claim(instance)


def pool_claim(instance: TaskInstance) -> Claim:
    return Claim(("pool", instance.pool, ""), instance.pool_slots)


def rank(run: Run, instance: TaskInstance) -> tuple[Any, ...]:
    """The lowest goes first. Backfills take what the other runs leave."""
    is_backfill = run.backfill_id is not None
    return is_backfill, -instance.priority, run.position, instance.map_index


def has_room_for_run(dag: Dag, backfill: Backfill | None, running: Collection[Run]) -> bool:
    if len(running) >= dag.spec.max_active_runs:
        return False
    if backfill and backfill.max_active_runs:
        return sum(run.backfill_id == backfill.id for run in running) < backfill.max_active_runs
    return True


class Slots:
    """How much of each limit is taken."""

    def __init__(self, parallelism: int, pools: Iterable[Pool]) -> None:
        self.parallelism = parallelism or math.inf
        self.pools = {pool.name: pool for pool in pools}
        self.taken: dict[Limit, int] = {}

    def size(self, claim: Claim) -> float:
        if claim.size is not None:
            return claim.size
        if claim.limit is PARALLELISM:
            return self.parallelism
        pool = self.pools.get(str(claim.limit[1]))
        return 0 if pool is None else math.inf if pool.slots < 0 else pool.slots

    def fits(self, claim: Claim) -> bool:
        return self.taken.get(claim.limit, 0) + claim.slots <= self.size(claim)

    def counts_deferred(self, instance: TaskInstance) -> bool:
        pool = self.pools.get(instance.pool)
        return pool is not None and pool.include_deferred

    def take(self, held: Iterable[Claim], sign: int = 1) -> None:
        for limit, slots, _ in held:
            if total := self.taken.get(limit, 0) + sign * slots:
                self.taken[limit] = total
            else:
                self.taken.pop(limit, None)


class Ticket(Generic[T]):
    __slots__ = ("claims", "holder", "left")

    def __init__(self, holder: T, wanted: tuple[Claim, ...]) -> None:
        self.holder: T | None = holder  # None once withdrawn.
        self.claims = wanted
        self.left: Limit | None = None  # The line that it was called out of.


class Admission(Generic[T]):
    """Ready tasks by rank. One that a limit blocks steps aside, into that limit's own line."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self._ready: list[tuple[Any, int, Ticket[T]]] = []
        self._lines: dict[Limit, list[tuple[Any, int, Ticket[T]]]] = defaultdict(list)
        self._arrivals = count()

    def enter(self, holder: T, order: tuple[Any, ...], wanted: tuple[Claim, ...]) -> Ticket[T]:
        ticket = Ticket(holder, wanted)
        # One that can never fit must hold up nobody. When sizes change, tickets are issued anew.
        if all(claim.slots <= self.slots.size(claim) for claim in wanted):
            heappush(self._ready, (order, next(self._arrivals), ticket))
        return ticket

    def withdraw(self, ticket: Ticket[T]) -> None:
        ticket.holder = None
        for claim in ticket.claims:
            line = self._lines.get(claim.limit)
            if line and line[0][2] is ticket:  # It may have been holding up the line.
                self._call(claim.limit)

    def release(self, held: tuple[Claim, ...]) -> None:
        self.slots.take(held, -1)
        for claim in held:
            self._call(claim.limit)

    def admit(self) -> Iterator[tuple[T, tuple[Claim, ...]]]:
        """Each task that may start now, with the claims that were taken for it."""
        while self._ready and self.slots.fits(Claim(PARALLELISM, 1)):
            entry = heappop(self._ready)
            ticket = entry[2]
            left, ticket.left = ticket.left, None
            blocking = None
            if ticket.holder is not None:
                blocking = self._blocking(entry)
                if blocking:
                    heappush(self._lines[blocking], entry)
                else:
                    self.slots.take(ticket.claims)
                    yield ticket.holder, ticket.claims
            if left and left != blocking:
                self._call(left)

    def _blocking(self, entry: tuple[Any, int, Ticket[T]]) -> Limit | None:
        for claim in entry[2].claims:
            if not self.slots.fits(claim):
                return claim.limit
            line = self._lines.get(claim.limit)
            if line and line[0] < entry and claim.limit[0] == "pool":
                return claim.limit  # The free slots are being saved up for a larger task.
        return None

    def _call(self, limit: Limit) -> None:
        if line := self._lines.get(limit):
            entry = heappop(line)
            entry[2].left = limit
            heappush(self._ready, entry)
            if not line:
                del self._lines[limit]
