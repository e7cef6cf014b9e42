"""What users look at besides throughput: `python -m benchmarks.measures [NAME ...]`."""

import base64
import compileall
import http.client
import json
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks.ours import daemon, scratch_home, time_workload
from benchmarks.workloads import Workload, chain, dag_file, fan, mapped
from orchestrator.store.tables import metadata
from tests.harness import ROOT, Home

Figures = Iterator[tuple[str, str]]
HEAD = """\
import time
from datetime import datetime, timedelta
from airflow import DAG
from airflow.decorators import task
from airflow.operators.python import PythonOperator
once = dict(schedule="@once", start_date=datetime(2024, 1, 1))
"""


def fill(home: Home, files: int) -> None:
    """Files of ten tasks, whose next run is far off."""
    for number in range(files):
        source = dag_file(Workload("", chain(10)), f"idle{number}", "unused", year=2124)
        home.write(f"idle{number}.py", source)


def count(home: Home, query: str) -> int:
    with home.db.read() as c:
        return c.exec_driver_sql(f"SELECT count(*) FROM {query}").scalar()


def pss(home: Home) -> float:
    total = 0
    for process in home.processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def cpu(home: Home) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in home.processes())


def timed(home: Home, line: str, times: int = 1) -> str:
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        home.cli(line, timeout=1800)
        seconds.append(time.perf_counter() - began)
    return f"{statistics.median(seconds):.2f} s"


def start() -> Figures:
    seconds = []
    for _ in range(5):
        with scratch_home() as home:
            out = home.path / "out"
            for number in range(100):
                home.write(
                    f"w{number}.py", dag_file(Workload("", chain(10)), f"w{number}", str(out))
                )
            began = time.time()
            home.start("standalone")
            home.wait_for(lambda out=out: out.exists() and out.read_text())
            seconds.append(float(out.read_text().split()[0]) - began)
    yield (
        "`standalone` on a new home with 100 files, to the first task",
        f"{statistics.median(seconds):.2f} s",
    )


def idle() -> Figures:
    with scratch_home() as home:
        fill(home, 100)
        home.start("standalone")
        time.sleep(10)
        before = cpu(home)
        time.sleep(60)
        yield (
            "The same, idle, all processes",
            f"{pss(home):.0f} MB, {(cpu(home) - before) / 0.6:.1f}% of a core",
        )
        yield "`dags list`", timed(home, "dags list", 9)


def latency() -> Figures:
    with scratch_home() as home:
        fill(home, 1000)
        home.cli("users create -u admin -p benchmark-only -r Admin -f a -l b -e a@example.com")
        out = home.path / "out"
        out.touch()
        note = f"""
def note(dag_run):
    now = time.time()
    with open({str(out)!r}, "a") as out:
        print(now - dag_run.conf.get("at", dag_run.run_after.timestamp()), file=out)
with DAG(%s): PythonOperator(task_id="note", python_callable=note)
"""
        home.write("asked.py", HEAD + note % "'asked', schedule=None")
        began = time.monotonic()
        home.start("standalone")
        while count(home, "orc_dag") < 1001:
            time.sleep(0.1)
        yield "Loading 1,000 files, start-up included", f"{time.monotonic() - began:.1f} s"

        def percentiles(samples: int) -> str:
            home.wait_for(lambda: len(out.read_text().split()) >= samples, timeout=300)
            cuts = statistics.quantiles(
                [float(s) * 1000 for s in out.read_text().split()[5:]], n=100, method="inclusive"
            )
            out.write_text("")
            return f"median {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms"

        web = http.client.HTTPConnection("127.0.0.1", home.config.web_port)
        login = base64.b64encode(b"admin:benchmark-only").decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        for _ in range(305):
            web.request(
                "POST",
                "/api/v1/dags/asked/dagRuns",
                json.dumps({"conf": {"at": time.time()}}),
                headers,
            )
            assert web.getresponse().read()
            time.sleep(0.1)
        yield "A REST trigger to the task's first line, 1,000 DAGs loaded", percentiles(305)
        first = datetime.now(UTC).replace(tzinfo=None) + timedelta(seconds=3)
        every = (
            f"'due', schedule=timedelta(seconds=0.1), start_date=datetime.fromisoformat('{first}')"
        )
        home.write("due.py", HEAD + note % every)
        time.sleep(33)
        yield "Due time to the task's first line", percentiles(305)


def growth() -> Figures:
    def ratio(home: Home, small: Workload, large: Workload) -> str:
        base = statistics.median(time_workload(home, small) for _ in range(3))
        return f"{base / time_workload(home, large):.2f}x"

    with daemon() as home:
        for name, small, large in (
            ("runs", Workload("", chain(3), runs=60), Workload("", chain(3), runs=600)),
            ("DAGs", Workload("", chain(10), dags=20), Workload("", chain(10), dags=200)),
            ("mapped tasks (1,000)", mapped(100), mapped(1000)),
        ):
            yield f"Cost per task with ten times the {name}", ratio(home, small, large)
        catchup = Workload("", chain(3), runs=200)
        before = time_workload(home, catchup)
        _add_history(home)
        yield (
            "Cost per task over a million rows of history",
            f"{before / time_workload(home, catchup):.2f}x",
        )
        yield "`db clean` of those rows", timed(home, "db clean --before now -y")


def _add_history(home: Home) -> None:
    def copies(table: str, number: int, where: str, **own: str) -> str:
        names = [column.name for column in metadata.tables[table].c if column.name != "id"]
        values = ", ".join(own.get(name, f"t.{name}") for name in names)
        counting = (
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {number})"
        )
        return (
            f"{counting} INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM n, {where}"
        )

    statements = [
        copies("orc_run", 100_000, "(SELECT * FROM orc_run LIMIT 1) t", dag_id="'old'", run_id="i"),
        copies(
            "orc_task_instance",
            10,
            "(SELECT * FROM orc_task_instance LIMIT 1) t, orc_run r WHERE r.dag_id = 'old'",
            run_pk="r.id",
            task_id="'t' || i",
        ),
    ]
    with home.db.write() as c:
        for statement in statements:
            c.exec_driver_sql(statement)


def large() -> Figures:
    with daemon() as home:
        yield "A file of 2,000 tasks", f"{time_workload(home, Workload('', fan(1998))):.0f} tasks/s"
        narrow = statistics.median(time_workload(home, mapped(100)) for _ in range(3))
        yield (
            "Cost per task of a 10,000-way map against a 100-way one",
            f"{narrow / time_workload(home, mapped(10_000)):.2f}x",
        )


def sensors() -> Figures:
    for name, state, sensor in (
        (
            "rescheduled",
            "up_for_reschedule",
            "DateTimeSensor.partial(mode='reschedule', poke_interval=3600, ",
        ),
        ("deferred", "deferred", "DateTimeSensorAsync.partial("),
    ):
        with scratch_home(core__max_map_length=2000) as home:
            home.start()
            time.sleep(3)
            before = pss(home)
            imports = "from airflow.sensors.date_time import DateTimeSensor, DateTimeSensorAsync\n"
            tasks = f"{sensor}task_id='s').expand(target_time=['2124-01-01'] * 2000)"
            home.write("waits.py", f"{HEAD}{imports}with DAG('waits', **once): {tasks}")
            waiting = f"orc_task_instance WHERE state = '{state}'"
            home.wait_for(
                lambda home=home, waiting=waiting: count(home, waiting) == 2000, timeout=300
            )
            time.sleep(3)
            yield f"2,000 sensors waiting, {name}", f"{pss(home) - before:.0f} MB more"


def features() -> Figures:
    with scratch_home() as home:
        home.write(
            "features.py",
            HEAD
            + """
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
with DAG("xcom", schedule=None):
    push = task(lambda: ["x" * 100] * 100_000, task_id="push")
    task(lambda value: len(value), task_id="pull")(push())
with DAG("chatty", schedule=None):
    BashOperator(task_id="t", bash_command="yes $(printf %099d 0) | head -n 1000000")
with DAG("wide", schedule=None):
    [EmptyOperator(task_id=f"t{n}") for n in range(10_000)]
start = datetime(2020, 1, 1)
with DAG("hourly", schedule="@hourly", start_date=start, is_paused_upon_creation=True):
    EmptyOperator(task_id="t")
""",
        )
        home.start()
        for name, dag_id in (
            ("A 10 MB XCom, pushed and pulled", "xcom"),
            ("A task that logs 100 MB", "chatty"),
            ("A run of 10,000 empty tasks", "wide"),
        ):
            home.cli(f"dags trigger {dag_id}")
            [run] = home.wait_for_runs(dag_id)
            assert run.state == "success"
            yield name, f"{(run.end_date - run.queued_at).total_seconds():.2f} s"
        home.cli("dags pause wide")
        yield "`tasks clear` of 10,000 tasks", timed(home, "tasks clear wide -y")
        yield "`why` on that DAG", timed(home, "why wide", 3)
        backfill = "dags backfill hourly -s 2020-01-01 -e 2020-07-27T07:00 -y"
        yield "`dags backfill` of 5,000 runs of an empty task, to the end", timed(home, backfill)


MEASURES = (start, idle, latency, growth, large, sensors, features)

if __name__ == "__main__":
    compileall.compile_dir(ROOT / "orchestrator", quiet=1)
    for measure in MEASURES:
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            for label, figure in measure():
                print(f"| {label} | {figure} |", flush=True)
