"""When a run starts, against which data it is for. Unpause both DAGs and compare their logs.

Both fire at 09:00 in Seoul. `dates_interval` waits until a day's data is complete, so its run
of today is dated yesterday. `dates_trigger` is dated when it fires, as in cron.
A bare `schedule="0 9 * * *"` means the first in Airflow 2 and the second in Airflow 3.
"""

import pendulum
from airflow import DAG
from airflow.decorators import task
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

ZONE = "Asia/Seoul"
SCHEDULES = {
    "dates_interval": CronDataIntervalTimetable("0 9 * * *", timezone=ZONE),
    "dates_trigger": CronTriggerTimetable("0 9 * * *", timezone=ZONE, run_immediately=True),
}


@task
def show(logical_date, data_interval_start, data_interval_end, ds):
    # The context's dates are in UTC, and so is `ds`: convert them before you name a local day.
    print("Now:          ", pendulum.now(ZONE))
    print("Logical date: ", logical_date.in_timezone(ZONE), f"(ds is {ds})")
    print("Data from:    ", data_interval_start.in_timezone(ZONE))
    print("Data until:   ", data_interval_end.in_timezone(ZONE))


for dag_id, schedule in SCHEDULES.items():
    with DAG(
        dag_id,
        schedule=schedule,
        start_date=pendulum.datetime(2024, 1, 1, tz=ZONE),
        catchup=False,
        tags=["example"],
        doc_md=__doc__,
    ):
        show()
