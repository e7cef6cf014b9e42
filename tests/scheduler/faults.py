"""A DAG whose task stops at points that the test chooses."""

from tests.harness import is_alive

GATED = """
    import os, subprocess, time
    from datetime import datetime, timedelta
    from pathlib import Path
    from airflow import DAG
    from airflow.models import Variable
    from airflow.operators.python import PythonOperator

    HOME = Path(os.environ["AIRFLOW_HOME"])

    def note(word):
        with open(HOME / "notes", "a") as notes:
            print(word, os.getpid(), file=notes)

    def gate(name):
        note(name)
        while not (HOME / name).exists():
            time.sleep(0.01)

    class Gated(PythonOperator):
        def on_kill(self):
            note("on_kill")

    def work(ti):
        {work}

    with DAG("gated", schedule="@once", start_date=datetime(2024, 1, 1), {dag}):
        after = PythonOperator(task_id="after", python_callable=lambda: note("after"))
        Gated(task_id="work", python_callable=work, retry_delay=timedelta(0), {task}) >> after
"""


def gated(work="gate('start')", task="", dag=""):
    return GATED.format(work=work, task=task, dag=dag)


def notes(home):
    path = home.path / "notes"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def words(home):
    return [word for word, _ in notes(home)]


def reached(home, word):
    """Wait for the note, and return the pid that made it."""
    return int(home.wait_for(lambda: dict(notes(home)).get(word), f"the note {word!r}"))


def open_gate(home, name="start"):
    (home.path / name).touch()


def gone(home, pid):
    home.wait_for(lambda: not is_alive(pid), f"process {pid} to end")


def said(home, text, times=1):
    home.wait_for(lambda: home.output().count(text) >= times, f"the daemon to say {text!r}")


def outcome(home):
    """The state and try of `work`, once its run has finished."""
    [run] = home.wait_for_runs("gated")
    work = home.instances(run)["work"]
    return work.state, work.try_number
