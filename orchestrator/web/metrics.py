"""What Prometheus scrapes. It comes from the database, so every web server says the same."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection
from starlette.responses import Response

from orchestrator.actions.explain import scheduler_is_alive
from orchestrator.actions.pools import usage
from orchestrator.model.states import FINISHED, RunState, TaskState
from orchestrator.store import dags, pools, totals, workers
from orchestrator.web.routing import Call

if TYPE_CHECKING:
    from prometheus_client import Metric


def scrape(call: Call) -> Response:
    from prometheus_client import generate_latest

    return Response(generate_latest(_Collector(call)), media_type="text/plain; version=0.0.4")


class _Collector:
    def __init__(self, call: Call) -> None:
        self._db = call.db

    def collect(self) -> list["Metric"]:
        alive = _gauge("scheduler_up", "1 if it is alive.", "", [(scheduler_is_alive(self._db),)])
        with self._db.read() as c:
            return [alive, *_overall(c), *_of_pools(c), *_of_dags(c)]


def _gauge(name: str, meaning: str, labels: str, rows: Iterable[tuple[Any, ...]]) -> "Metric":
    """Each row holds the labels' values, then the number."""
    from prometheus_client.metrics_core import GaugeMetricFamily

    family = GaugeMetricFamily(f"orchestrator_{name}", meaning, labels=labels.split())
    for *values, number in rows:
        family.add_metric([str(value) for value in values], number)
    return family


def _overall(c: Connection) -> Iterator["Metric"]:
    beats = [(leader.heartbeat_at.timestamp(),)] if (leader := workers.leader(c)) else []
    yield _gauge("scheduler_heartbeat_timestamp_seconds", "Its latest heartbeat.", "", beats)
    yield _gauge("import_errors", "Files that fail to load.", "", [(len(dags.broken_files(c)),)])
    by_pause = totals.dags_by_pause(c)
    counts = [("active", by_pause.get(False, 0)), ("paused", by_pause.get(True, 0))]
    yield _gauge("dags", "DAGs that a file defines.", "state", counts)
    runs = dict.fromkeys(RunState, 0) | totals.runs_by_state(c)
    yield _gauge("dag_runs", "Stored runs.", "state", runs.items())
    instances = {state: 0 for state in TaskState if state not in FINISHED}
    instances |= totals.instances_under_way(c)
    yield _gauge("task_instances", "Unfinished ones in running runs.", "state", instances.items())


def _of_pools(c: Connection) -> Iterator["Metric"]:
    listed = list(usage(c, pools.everything(c)))
    for field, meaning in (
        ("slots", "Its size; -1 is no limit."),
        ("occupied_slots", "Slots that are taken."),
        ("scheduled_slots", "Slots that tasks are waiting for."),
    ):
        yield _gauge(
            f"pool_{field}", meaning, "pool", ((p.name, getattr(p, field)) for p in listed)
        )


def _of_dags(c: Connection) -> Iterator["Metric"]:
    latest = totals.latest_runs(c, [RunState.SUCCESS, RunState.FAILED])
    failed = ((dag_id, state is RunState.FAILED) for dag_id, state, _, _ in latest)
    yield _gauge("dag_last_run_failed", "1 if its latest finished run failed.", "dag_id", failed)
    took = ((d, (end - start).total_seconds()) for d, _, start, end in latest if start and end)
    yield _gauge("dag_last_run_duration_seconds", "How long that run took.", "dag_id", took)
    successes = totals.latest_runs(c, [RunState.SUCCESS])
    ends = ((dag_id, end.timestamp()) for dag_id, _, _, end in successes if end)
    meaning = "When its latest successful run ended."
    yield _gauge("dag_last_success_timestamp_seconds", meaning, "dag_id", ends)
