"""A running total, which must not go on past a day that failed. Unpause it: 3 January fails.

The later days then fetch their data, but `add_to_total` waits. Ask why, mend it, and rerun it:

    orchestrator why depends_on_past
    orchestrator variables set third_day_is_mended yes
    orchestrator tasks clear depends_on_past --only-failed --yes
"""

from datetime import datetime

from airflow.decorators import dag, task
from airflow.models import Variable


@dag(
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    end_date=datetime(2024, 1, 5),  # The last logical date, so five runs in all.
    catchup=True,
    tags=["example"],
    doc_md=__doc__,
)
def depends_on_past():
    @task
    def fetch(logical_date):
        return logical_date.day * 10

    # It starts only once the same task of the run before has succeeded, or was skipped.
    @task(depends_on_past=True)
    def add_to_total(amount, ds, ti):
        if ds == "2024-01-03" and not Variable.get("third_day_is_mended", None):
            raise ValueError("The third day's data is bad.")
        so_far = ti.xcom_pull(task_ids="add_to_total", include_prior_dates=True)
        return (so_far or 0) + amount

    add_to_total(fetch())


depends_on_past()
