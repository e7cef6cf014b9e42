"""Runs once, as soon as the daemon starts. To run it again with another name:

orchestrator dags trigger hello --conf '{"name": "Ada"}'
"""

from datetime import datetime

from airflow.decorators import dag, task
from airflow.operators.bash import BashOperator


@dag(
    schedule="@once",
    start_date=datetime(2024, 1, 1),
    is_paused_upon_creation=False,  # A new DAG is paused unless it says this.
    params={"name": "world"},
    tags=["example"],
    doc_md=__doc__,
)
def hello():
    @task
    def compose(params):  # A parameter named after a context key is filled in.
        return f"Hello, {params['name']}!"

    @task
    def count(greeting):
        print(f"The greeting has {len(greeting)} characters.")

    # Passing one task's result to another also orders the two.
    greeting = compose()
    count(greeting)
    BashOperator(task_id="say", bash_command='echo "$GREETING"', env={"GREETING": greeting})


hello()
