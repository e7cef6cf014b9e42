from datetime import datetime, timedelta

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from airflow.models import Variable

orders = Dataset("s3://shop/orders")

with DAG(
    "shop",
    schedule="@yearly",
    start_date=datetime(2024, 1, 1),
    catchup=False,
    dagrun_timeout=timedelta(hours=1),
    params={"rows": 1},
    tags=["sales"],
    is_paused_upon_creation=True,
):

    @task
    def extract(header, params):
        print("the key is", Variable.get("api_key"))
        return list(range(params["rows"]))

    @task
    def double(number):
        return number * 2

    @task(outlets=[orders])
    def load(numbers, ti, params):
        if params["rows"] > 1 and ti.try_number == 1:
            raise ValueError("not yet")
        return {"sum": sum(numbers)}

    load(double.expand(number=extract("Key {{ var.value.api_key }}")))

with DAG("report", schedule=[orders], start_date=datetime(2024, 1, 1)):
    task(lambda: None, task_id="send")()
