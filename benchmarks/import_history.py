"""Times `db import-airflow` on a long history, and measures its peak memory.

    python -m benchmarks.import_history [--runs 50000] [--tasks 20] [--postgres]

The history is added to a home that Airflow 2.11 made. Every fourth task instance has an XCom.
"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.harness import Postgres
from tests.takeover.airflow_home import AirflowHome

DAGS = 100


def seed(home, runs, tasks):
    def numbers(count):
        more = f"SELECT i + 1 FROM n WHERE i < {count - 1}"
        return f"(WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL {more}) SELECT i FROM n) n"

    date = f"datetime('2020-01-01', (i / {DAGS}) || ' hours') || '.000000'"
    if home.engine.name == "postgresql":
        date = f"timestamptz '2020-01-01Z' + i / {DAGS} * interval '1 hour'"
    home.sql(
        f"""INSERT INTO dag_run (id, dag_id, run_id, run_type, state, log_template_id, conf,
            execution_date, data_interval_start, data_interval_end, start_date, end_date)
        SELECT 100 + i, 'dag_' || (i - i / {DAGS} * {DAGS}), 'scheduled__' || ({date}), 'scheduled',
            'success', 1, (SELECT conf FROM dag_run WHERE id = 1), {", ".join([date] * 5)}
        FROM {numbers(runs)}""",
        f"""INSERT INTO task_instance (dag_id, run_id, task_id, map_index, state, try_number,
            max_tries, pool, pool_slots, queue, priority_weight, operator, hostname, queued_dttm,
            start_date, end_date)
        SELECT dag_id, run_id, 'task_' || i, -1, 'success', 1, 0, 'default_pool', 1, 'default', i,
            'PythonOperator', 'worker-1', start_date, start_date, end_date
        FROM dag_run CROSS JOIN {numbers(tasks)} WHERE id >= 100""",
        f"""INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, timestamp, value)
        SELECT id, dag_id, run_id, 'task_' || i, -1, 'return_value', end_date,
            (SELECT value FROM xcom WHERE task_id = 'extract' AND key = 'return_value' LIMIT 1)
        FROM dag_run CROSS JOIN {numbers(max(tasks // 4, 1))} WHERE id >= 100""",
        "ANALYZE",
    )


def measure(home, label):
    began = time.monotonic()
    command = [*home.command, "db", "import-airflow"]
    with subprocess.Popen(command, env=home.env, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status
    wall, cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    print(f"{label}: {wall:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=50_000)
    parser.add_argument("--tasks", type=int, default=20, help="in each run")
    parser.add_argument("--postgres", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(closing(Postgres(durable=True))) if args.postgres else None
        home = AirflowHome(folder / "home", "2.11", server and server.new_database())
        stack.callback(home.close)
        seed(home, args.runs, args.tasks)
        measure(home, "import")
        measure(home, "repeat")


if __name__ == "__main__":
    main()
