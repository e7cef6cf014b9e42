"""What happens to the intervals that were missed while a DAG was paused, or did not exist yet.

Both DAGs start five days ago. See what each would do, then let them:

    orchestrator dags preview catchup_on     # five runs, one for each missed day
    orchestrator dags preview catchup_off    # one run, for yesterday
    orchestrator dags unpause catchup_on
"""

import pendulum
from airflow import DAG
from airflow.operators.bash import BashOperator

# Give a real DAG a fixed date. This one moves only to keep the example at five runs.
START = pendulum.today("UTC").subtract(days=5)

for dag_id, catchup in [("catchup_on", True), ("catchup_off", False)]:
    with DAG(
        dag_id,
        schedule="@daily",
        start_date=START,
        catchup=catchup,
        max_active_runs=2,  # However many days are owed, two run at a time, oldest first.
        tags=["example"],
        doc_md=__doc__,
    ):
        # Working from the run's date rather than the clock is what makes catching up meaningful.
        BashOperator(task_id="load", bash_command="echo Loading the sales of {{ ds }}")
