"""Markup in every place where a DAG's author can put text: <x-mark onx="1">"""

from datetime import datetime

from airflow import DAG, Dataset
from airflow.decorators import task
from airflow.models.param import Param
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.utils.edgemodifier import Label
from airflow.utils.task_group import TaskGroup

TEXT = """'"></textarea></pre><x-mark onx=1>"""
ASSET = Dataset("s3://bucket/key?x=<x-mark>")
PARAMS = {
    TEXT: Param(TEXT, type="string", title=TEXT, description=TEXT, section=TEXT),
    "choice": Param(TEXT, enum=[TEXT]),
    "nested": {"text": TEXT, "password": "hunter" + "2"},
    "api_token": "hunter" + "2",
}

with DAG(
    "markup",
    dag_display_name=TEXT,
    description=TEXT,
    doc_md=f"# {TEXT}\n[link](javascript:alert(1)) ![image](/none.png)\n\n|a|\n|-:|\n|b|",
    tags=[TEXT],
    params=PARAMS,
    default_args={"owner": TEXT},
    start_date=datetime(2024, 1, 1),
    schedule="@once",
):

    @task(task_display_name=TEXT, doc_md=TEXT, outlets=[ASSET])
    def says(ti=None, outlet_events=None):
        print(TEXT)
        ti.xcom_push(TEXT, {"text": TEXT, "secret": "hunter" + "2"})
        outlet_events[ASSET].extra = {TEXT: TEXT}
        return [TEXT, "plain"]

    @task(map_index_template="{{ task.op_kwargs['text'] }}")
    def fails(text):
        raise ValueError(text)

    with TaskGroup("group", tooltip=TEXT):
        echoes = BashOperator(task_id="echoes", bash_command="true", env={"TEXT": TEXT})
    said = says()
    fails.expand(text=said)
    said >> Label(TEXT) >> echoes

with DAG("consumer", start_date=datetime(2024, 1, 1), schedule=[ASSET]):
    EmptyOperator(task_id="only")
