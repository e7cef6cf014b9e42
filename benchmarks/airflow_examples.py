"""Compare how Airflow and orchestrator load the example DAGs that Airflow ships.

    python benchmarks/airflow_examples.py VENV/bin/python [--run]

VENV holds a real Airflow 2 or 3. Each DAG must have the same task ids and edges in both.
With --run, each is also triggered once under a daemon, and the runs that do not succeed are listed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GRAPHS = """
import json, sys
from airflow.models.dagbag import DagBag
import inspect
old = "include_examples" in inspect.signature(DagBag).parameters
bag = DagBag(sys.argv[1], **({"include_examples": False} if old else {}))
graphs = {
    dag_id: {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks}
    for dag_id, dag in bag.dags.items()
    if not getattr(dag, "is_subdag", False)
}
with open(sys.argv[2], "w") as file:
    json.dump({"graphs": graphs, "errors": bag.import_errors}, file)
"""
OURS = "from orchestrator import compat; compat.install()"
# These call services on the internet, so they are compared but never run.
NEED_OUTSIDE = {"example_dag_decorator", "example_retry_policy", "tutorial_objectstorage"}
UNFINISHED = ("queued", "running")


def copy_examples(python: str, dags: Path) -> None:
    ask = "from importlib.util import find_spec; print(find_spec('airflow').origin)"
    package = Path(subprocess.check_output([python, "-c", ask], text=True).strip()).parent
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package / "example_dags", dags / "example_dags", ignore=ignore)
    standard = package / "providers" / "standard" / "example_dags"
    if standard.is_dir() and not (dags / "example_dags" / "standard").exists():
        shutil.copytree(standard, dags / "standard", ignore=ignore)
    for file in dags.rglob("*.py"):  # They import their own helpers from inside Airflow.
        file.write_text(file.read_text().replace("from airflow.example_dags", "from example_dags"))


def graphs(python: str, prelude: str, home: Path, dags: Path) -> dict:
    home.mkdir(exist_ok=True)
    env = {**os.environ, "AIRFLOW_HOME": str(home), "PYTHONPATH": str(dags)}
    env["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
    command = [python, "-W", "ignore", "-c", prelude + GRAPHS, str(dags), str(home / "graphs.json")]
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return json.loads((home / "graphs.json").read_text())


def compare(theirs: dict, ours: dict) -> int:
    for file, error in sorted(ours["errors"].items()):
        print(f"does not load: {Path(file).name}: {error.splitlines()[-1]}")
    same = 0
    for dag_id, graph in sorted(theirs["graphs"].items()):
        if (own := ours["graphs"].get(dag_id)) == graph:
            same += 1
        elif own is not None:
            for task in sorted(graph.keys() | own.keys()):
                if graph.get(task) != own.get(task):
                    print(f"differs: {dag_id}.{task}: {own.get(task)}, not {graph.get(task)}")
    print(f"{same} of {len(theirs['graphs'])} DAGs have Airflow's task ids and edges")
    return len(theirs["graphs"]) - same


def run_all(home: Path, dag_ids: list[str], patience: float) -> None:
    os.environ.update(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION="False",
        AIRFLOW__CORE__PARALLELISM="16",
        AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE="False",
    )
    from orchestrator.config import Config
    from orchestrator.model.messages import FindRuns
    from orchestrator.store import instances, runs
    from orchestrator.store.schema import open_database

    command = [sys.executable, "-m", "orchestrator"]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())  # Some wait for each other's runs.
    subprocess.run([*command, "dags", "list"], check=True, stdout=subprocess.DEVNULL)
    with (home / "daemon.log").open("w") as log:
        daemon = subprocess.Popen([*command, "scheduler"], stdout=log, stderr=log)
    try:
        for dag_id in dag_ids:
            trigger = [*command, "dags", "trigger", dag_id, "-r", "example", "-l", now]
            subprocess.run(trigger, stdout=subprocess.DEVNULL)
        db, deadline = open_database(Config()), time.monotonic() + patience
        while True:
            with db.read() as c:
                found = runs.find(c, FindRuns(run_ids=("example",)))
                tasks = {run.id: instances.of_run(c, run.id) for run in found}
            if time.monotonic() > deadline or not any(run.state in UNFINISHED for run in found):
                break
            time.sleep(2)
    finally:
        daemon.terminate()
        daemon.wait()
    for run in found:
        for ti in tasks[run.id] if run.state != "success" else ():
            if ti.state not in (None, "success", "skipped", "upstream_failed"):
                print(f"{run.dag_id}.{ti.task_id}: {ti.state} {ti.error or ''}")
    print(f"{sum(run.state == 'success' for run in found)} of {len(dag_ids)} runs succeeded")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of a venv with Airflow")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--patience", type=float, default=180, help="seconds to wait for the runs")
    parser.add_argument(
        "--keep", type=Path, help="a new folder to work in, to read logs afterwards"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = (options.keep or Path(scratch) / "ours").absolute()
        copy_examples(options.python, home / "dags")
        theirs = graphs(options.python, "", Path(scratch) / "airflow", home / "dags")
        ours = graphs(sys.executable, OURS, home, home / "dags")
        different = compare(theirs, ours)
        if options.run:
            run_all(home, sorted(ours["graphs"].keys() - NEED_OUTSIDE), options.patience)
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
