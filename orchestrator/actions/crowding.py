"""Which limit keeps a ready task from starting, and who holds it. A part of `explain`."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection

from orchestrator.actions.wording import counted, instance_name, some_of
from orchestrator.config import Config
from orchestrator.model.records import Dag, Run, TaskInstance
from orchestrator.model.states import TaskState
from orchestrator.rules.admission import Claim, Limit, Slots, claims, pool_claim, rank
from orchestrator.rules.graph import Graph
from orchestrator.store import instances, pools, workers

Why = tuple[str, str | None]  # A sentence, and the command that frees the task.
_MOST_NAMED = 5


class Crowd:
    def __init__(self, c: Connection, config: Config, dag: Dag, graph: Graph) -> None:
        self._c, self._config, self._dag, self._graph = c, config, dag, graph
        self._holders: dict[Limit, list[str]] = defaultdict(list)

    @cached_property
    def _others(self) -> list[tuple[Run, TaskInstance]]:
        return instances.contending(self._c)

    @cached_property
    def _slots(self) -> Slots:
        slots = Slots(self._config.parallelism, pools.everything(self._c))
        for run, other in self._others:
            held: tuple[Claim, ...] = ()
            if other.attempt:
                held = claims(self._dag, self._graph.tasks.get(other.task_id), other)
                if run.dag_id != self._dag.dag_id:
                    held = held[0], held[-1]  # Only parallelism and its pool concern this DAG.
            elif other.state is TaskState.DEFERRED and slots.counts_deferred(other):
                held = (pool_claim(other),)
            slots.take(held)
            for claim in held:
                self._holders[claim.limit].append(_place(run, other))
        return slots

    def why_not_admitted(self, run: Run, instance: TaskInstance) -> Iterator[Why]:
        self._graph.describe(instance, run)
        slots = self._slots
        wanted = claims(self._dag, self._graph.tasks[instance.task_id], instance)
        if full := [claim for claim in wanted if not slots.fits(claim)]:
            yield from map(self._why_full, full)
            return
        for other_run, other in self._others:
            is_ahead = other.state is TaskState.SCHEDULED and other.pool == instance.pool
            if is_ahead and rank(other_run, other) < rank(run, instance):
                claim = pool_claim(other)
                if not slots.fits(claim) and claim.slots <= slots.size(claim):
                    ahead = (
                        f"{_place(other_run, other)}, which ranks higher and needs {claim.slots}"
                    )
                    yield f"The pool {instance.pool} is saving its free slots for {ahead}.", None
                    return
        yield "Nothing holds it: it is about to start.", None

    def why_unclaimed(self, instance: TaskInstance, now: datetime) -> Why:
        serving = [
            worker.hostname
            for worker in workers.everyone(self._c)
            if instance.queue in worker.queues
            and (now - worker.heartbeat_at).total_seconds() < worker.patience
        ]
        if serving:
            waits = f"It waits in the queue {instance.queue} for room on {listed(serving)}."
            return f"{waits} If there is room, compare broker_url there and on the scheduler.", None
        start = command("celery", "worker", "-q", instance.queue)
        return f"No worker serves its queue, {instance.queue}.", start

    def _why_full(self, claim: Claim) -> Why:
        kind, name, _ = claim.limit
        size, holders = self._slots.size(claim), listed(self._holders[claim.limit])
        if kind != "pool":
            setting = "[core] parallelism" if kind == "parallelism" else kind
            return f"{setting} ({size:.0f}) is reached{f', by {holders}' if holders else ''}.", None
        pool = self._slots.pools.get(str(name))
        needed = self._slots.taken.get(claim.limit, 0) + claim.slots
        description = (pool and pool.description) or ""
        grow = command("pools", "set", str(name), str(needed), description)
        grow += " --include-deferred" * bool(pool and pool.include_deferred)
        if pool is None:
            return f"Its pool, {name}, does not exist.", grow
        held = f", held by {holders}" if holders else ""
        wanted = counted(claim.slots, "slot")
        return f"It needs {wanted} of the pool {name}, which has {size:.0f}{held}.", grow


def command(*words: str) -> str:
    return shlex.join(["orchestrator", *words])


def listed(names: Iterable[str]) -> str:
    return some_of(list(dict.fromkeys(names)), _MOST_NAMED)


def name_of(instance: TaskInstance) -> str:
    return instance_name(instance.task_id, instance.map_index)


def _place(run: Run, instance: TaskInstance) -> str:
    return f"{run.dag_id}.{name_of(instance)} in {run.run_id}"
