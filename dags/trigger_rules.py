"""Which tasks run after a failure or a skip. Unpause it, and look at the run's graph.

A run's state is that of its last tasks. So this run succeeds although `breaks` fails:
to make a failure count, keep a last task that has the default rule.
"""

from datetime import datetime

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator

with DAG(
    "trigger_rules",
    schedule="@once",
    start_date=datetime(2024, 1, 1),
    tags=["example"],
    doc_md=__doc__,
):
    works = BashOperator(task_id="works", bash_command="exit 0")
    breaks = BashOperator(task_id="breaks", bash_command="exit 1")
    skips = BashOperator(task_id="skips", bash_command="exit 99")  # This code means "skip me".
    clean_up = EmptyOperator(task_id="clean_up", trigger_rule="all_done")  # Whatever happened.

    # The default rule, all_success, hands a failure or a skip on.
    [works, breaks] >> EmptyOperator(task_id="is_upstream_failed") >> clean_up
    [works, skips] >> EmptyOperator(task_id="is_skipped") >> clean_up

    # The rule for where branches meet again.
    join = EmptyOperator(task_id="join", trigger_rule="none_failed_min_one_success")
    [works, skips] >> join >> clean_up

    # It starts at the first failure, without waiting for the others.
    [works, breaks] >> EmptyOperator(task_id="alert", trigger_rule="one_failed") >> clean_up
