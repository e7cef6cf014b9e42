"""`celery worker`: claims the attempts that the broker offers, and runs them."""

import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from msgspec import DecodeError

from orchestrator.config import Config
from orchestrator.host import broker, log_server, seats
from orchestrator.host.agent import Agent
from orchestrator.host.host import Host, append_to_log
from orchestrator.model.errors import Invalid, OrchestratorError, Unavailable
from orchestrator.model.jobs import AttemptJob, NeverStarted, Result
from orchestrator.store import workers
from orchestrator.store.database import Database
from orchestrator.store.schema import check_key, open_database

log = logging.getLogger(__name__)
_OBSTACLE_PAUSE = 5.0  # Seconds in which the scheduler offers the attempts to other workers.
_LOCK_PATIENCE = 10.0


@dataclass(slots=True)
class _Delivery:
    offer: broker.Offer
    acknowledge: Callable[[], None]
    at: float = field(default_factory=time.monotonic)
    warning: str | None = None  # For its log.


class Worker(Agent):
    def __init__(self, db: Database, host: Host, queues: tuple[str, ...], concurrency: int) -> None:
        app = broker.make_app(db)
        from orchestrator.host.consumer import Consumer

        super().__init__(db, host, db.config.worker_timeout, queues)
        self.consumer = Consumer(app, host.name, queues, concurrency)
        self.room = concurrency
        self._waiting: dict[str, _Delivery] = {}
        self._started: dict[str, _Delivery] = {}
        self._behind_since: dict[str, tuple[str, float]] = {}  # By file: the digest that it lacks.
        self._paused_until = 0.0
        host.watch(self.consumer.deliveries.bell, self._receive)

    def choose(self) -> list[AttemptJob]:
        # Celery's prefetch limit is not enough: it knows nothing of what ran before a reconnect.
        room = self.room - len(self.running)
        if room <= 0 or time.monotonic() < self._paused_until:
            return []
        return [each.offer.job for each in self._waiting.values() if self._has_file(each)][:room]

    def on_claimed(self, chosen: list[AttemptJob]) -> None:
        for job in chosen:
            delivery = self._waiting.pop(job.token)
            if job.token not in self.running:
                delivery.acknowledge()
                continue
            self._started[job.token] = delivery
            if delivery.warning and job.log:
                append_to_log(self.db.config, job.log, delivery.warning)

    def on_ended(self, token: str, result: Result) -> Result:
        if delivery := self._started.pop(token, None):
            delivery.acknowledge()
        if isinstance(result, NeverStarted) and result.obstacle:
            log.error("%s No task starts here until that is put right.", result.obstacle)
            self._paused_until = time.monotonic() + _OBSTACLE_PAUSE
        return result

    def _receive(self) -> None:
        for sealed, acknowledge in self.consumer.deliveries.take():
            try:
                offer = broker.unseal(self.db, sealed)
            except (Invalid, DecodeError, ValueError):
                log.warning("Dropped a message that was not made with this installation's key.")
                acknowledge()
                continue
            token = offer.job.token
            if token in self._waiting or token in self.running:
                acknowledge()
            else:
                self._waiting[token] = _Delivery(offer, acknowledge)

    def _has_file(self, delivery: _Delivery) -> bool:
        """A copy that is missing or behind has a while to arrive. Others may take the attempt."""
        config, file, wanted = self.db.config, delivery.offer.job.file, delivery.offer.version
        ours, since = broker.version(config, file), delivery.at
        if ours and (not wanted or ours.digest == wanted.digest):
            delivery.warning = None
            return True
        if ours and wanted:
            if ours.changed_at > wanted.changed_at:
                return True  # It was edited since the attempt was queued.
            # Once for each version, or a copy that is never updated would hold up every task.
            if self._behind_since.get(file, ("", 0))[0] != wanted.digest:
                self._behind_since[file] = wanted.digest, since
            since = self._behind_since[file][1]
        if not delivery.warning:
            lacks = "has an older copy of" if ours else "lacks"
            delivery.warning = (
                f"The worker on {socket.gethostname()} {lacks} {file} in {config.dags_folder}. "
                "Keep its DAG folder in step with the scheduler's."
            )
            log.warning("%s", delivery.warning)
        return time.monotonic() - since > config.worker_timeout


class Service:
    """Signals mean what they mean to the scheduler."""

    def __init__(self, config: Config, may_restart: Callable[[], bool]) -> None:
        self._config = config
        self._may_restart = may_restart
        self._stops = 0
        self._is_hung_up = False

    def run(self, queues: tuple[str, ...], concurrency: int, *, serves_logs: bool) -> bool:
        """Returns once it is told to stop; True if that was to be started again."""
        broker.make_app(Database(self._config))
        db = self._open()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._note_signal)
        if serves_logs:
            log_server.start(db)
        with (
            closing(Host(self._config, seats.take(self._config))) as host,
            closing(Worker(db, host, queues, concurrency)) as worker,
        ):
            log.info("Running up to %d tasks from %s, with %s.", concurrency, ", ".join(queues), db)
            worker.consumer.thread.start()
            while not self._stops and not self._is_hung_up:
                self._step(worker)
                if not worker.consumer.thread.is_alive():
                    raise OrchestratorError("Celery has stopped. Its error is shown above.")
                self._is_hung_up = self._is_hung_up and self._may_restart()
            worker.consumer.stop()
            if self._stops:
                self._drain(worker)
            worker.consumer.thread.join(2)
        if self._stops and worker.is_idle:
            with suppress(Unavailable), db.read() as c:
                workers.remove(c, host.id)
        return not self._stops

    def _open(self) -> Database:
        is_first = True
        while True:
            try:
                db = open_database(self._config, patience=_LOCK_PATIENCE)
                check_key(db)
            except Unavailable as error:
                log.log(logging.ERROR if is_first else logging.DEBUG, "%s\nWaiting for it.", error)
                is_first = False
                time.sleep(1)
            else:
                return db

    def _step(self, worker: Worker) -> None:
        worker.step(0.5)
        worker.host.retire_idle_pools()
        with suppress(ChildProcessError):  # Pools that have drained; as process 1, any orphan.
            os.waitpid(-1, os.WNOHANG)

    def _drain(self, worker: Worker) -> None:
        worker.room, grace = 0, self._config.shutdown_grace_period
        deadline = time.monotonic() + grace
        if worker.running:
            log.info("Waiting up to %g s for running tasks. A second signal stops them.", grace)
        while not worker.is_idle:
            if self._stops > 1 or time.monotonic() > deadline:
                if not worker.running:
                    break  # Their results wait in the spool, for the next worker here.
                for token in worker.running:
                    worker.host.stop(token, grace=0 if self._stops > 2 else None)
            self._step(worker)
        log.info("Stopped.")

    def _note_signal(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            self._is_hung_up = True
        else:
            self._stops += 1
