"""Times a workload on orchestrator, with its default settings."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.workloads import Workload, dag_file
from orchestrator.model.changes import DagChanged
from orchestrator.store import changes, dags
from tests.harness import Home


@contextmanager
def scratch_home(database_url: str | None = None, **settings: object) -> Iterator[Home]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Home(folder, database_url, **settings)) as home,
    ):
        yield home


def await_rate(out: Path, tasks: int, patience: float = 1800) -> float:
    """Tasks a second, from the first stamp to the last. It looks seldom, to take no CPU away."""
    deadline = time.monotonic() + patience
    while len(stamps := out.read_text().split() if out.exists() else []) < tasks:
        if time.monotonic() > deadline:
            raise TimeoutError(f"only {len(stamps)} of {tasks} tasks ran")
        time.sleep(0.25)
    times = [float(stamp) for stamp in stamps]
    return (len(times) - 1) / (max(times) - min(times))


def time_workload(home: Home, workload: Workload) -> float:
    """On a daemon that is running. The DAGs are loaded paused, and then unpaused together."""
    stem = f"w{time.time_ns()}"
    out = home.path / f"{stem}.txt"
    ids = {f"{stem}_{number}" for number in range(workload.dags)}
    for dag_id in ids:
        home.write(f"{dag_id}.py", dag_file(workload, dag_id, str(out)))

    def are_loaded() -> bool:
        with home.db.read() as c:
            return ids <= set(dags.ids(c))

    home.wait_for(are_loaded)
    time.sleep(0.5)
    with home.db.write() as c:
        for dag_id in ids:
            dags.change(c, dag_id, is_paused=False)
            changes.announce(c, DagChanged(dag_id))
    rate = await_rate(out, workload.tasks)
    for dag_id in ids:
        home.wait_for_runs(dag_id, workload.runs)
        (home.dags / f"{dag_id}.py").unlink()
    return rate


@contextmanager
def daemon(database_url: str | None = None, **settings: object) -> Iterator[Home]:
    settings = {
        "core__dags_are_paused_at_creation": True,
        "core__max_map_length": 100_000,
    } | settings
    with scratch_home(database_url, **settings) as home:
        home.start("scheduler")
        yield home


def on_new_daemon(workload: Workload) -> float:
    with daemon() as home:
        return time_workload(home, workload)
