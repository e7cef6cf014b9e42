"""A user's round with apache-airflow-client 2.10, which runs in a venv of its own."""

import sys
import time
from datetime import UTC, datetime

import airflow_client.client as client
from airflow_client.client import apis, models

url, password = sys.argv[1:]
api = client.ApiClient(client.Configuration(f"{url}/api/v1", username="admin", password=password))
dags, runs, tasks = apis.DAGApi(api), apis.DAGRunApi(api), apis.TaskInstanceApi(api)
variables, connections = apis.VariableApi(api), apis.ConnectionApi(api)
pools, datasets = apis.PoolApi(api), apis.DatasetApi(api)


def until(probe):
    """The test that runs this has the deadline."""
    while not (found := probe()):
        time.sleep(0.05)
    return found


def ended(run_id):
    until(lambda: runs.get_dag_run("shop", run_id).end_date)
    return runs.get_dag_run("shop", run_id).state.value


def refused(call, *arguments):
    try:
        call(*arguments)
    except client.ApiException as error:
        return error.status


until(lambda: apis.MonitoringApi(api).get_health().scheduler.status.value == "healthy")
assert apis.MonitoringApi(api).get_version().version.startswith("2.")
[broken] = until(lambda: apis.ImportErrorApi(api).get_import_errors().import_errors)
assert "NameError" in apis.ImportErrorApi(api).get_import_error(broken.import_error_id).stack_trace

assert variables.post_variables(models.Variable(key="api_key", value="hunter22")).value == "***"
variables.post_variables(models.Variable(key="region", value="north"))
variables.patch_variable("region", models.Variable(key="region", value="south"))
assert variables.get_variable("region").value == "south"
variables.delete_variable("region")
assert [each.key for each in variables.get_variables().variables] == ["api_key"]

connections.post_connection(models.Connection(connection_id="db", conn_type="pg", password="pw"))
moved = models.Connection(connection_id="db", conn_type="pg", port=5433)
connections.patch_connection("db", moved, update_mask=["port"])
assert "password" not in connections.get_connection("db")
assert connections.get_connections().connections[0].port == 5433
connections.delete_connection("db")

pools.post_pool(models.Pool(name="small", slots=2))
assert pools.patch_pool("small", models.Pool(name="small", slots=3)).open_slots == 3
assert pools.get_pools().total_entries == 2
pools.delete_pool("small")
assert refused(pools.get_pool, "small") == 404

[shop] = until(lambda: dags.get_dags(tags=["sales"]).dags)
assert (shop.is_paused, shop.tags[0].name) == (True, "sales")
assert dags.get_dag_details("shop").catchup is False
assert "def extract" in dags.get_dag_source(shop.file_token).content
assert [each.task_id for each in dags.get_tasks("shop").tasks] == ["double", "extract", "load"]
assert dags.get_task("shop", "double").is_mapped
assert dags.patch_dag("shop", models.DAG(is_paused=False)).is_paused is False
assert dags.get_dag("shop").schedule_interval["value"] == "0 0 1 1 *"

day = datetime(datetime.now(UTC).year - 1, 1, 1, tzinfo=UTC)
[scheduled] = until(lambda: runs.get_dag_runs("shop", state=["success"]).dag_runs)
assert (scheduled.run_type, scheduled.logical_date) == ("scheduled", day)
assert runs.get_dag_runs_batch(models.ListDagRunsForm(dag_ids=["shop"])).total_entries == 1
asked = models.DAGRun(dag_run_id="mine", conf={"rows": 3}, logical_date=day.replace(month=6))
assert runs.post_dag_run("shop", asked).conf == {"rows": 3}
assert refused(runs.post_dag_run, "shop", asked) == 409
assert ended("mine") == "failed"

ids = "shop", "mine"
assert tasks.get_task_instances(*ids).total_entries == 5
assert tasks.get_mapped_task_instances(*ids, "double").total_entries == 3
assert tasks.get_mapped_task_instance(*ids, "double", 2).state.value == "success"
failed = tasks.get_task_instances_batch(
    models.ListTaskInstanceForm(state=[models.TaskState("failed")])
)
assert [each.task_id for each in failed.task_instances] == ["load"]
assert "the key is ***" in tasks.get_log(*ids, "extract", 1).content
clear = models.ClearTaskInstances(dag_run_id="mine", dry_run=False, reset_dag_runs=True)
assert dags.post_clear_task_instances("shop", clear).task_instances[0].task_id == "load"
assert ended("mine") == "success"
assert tasks.get_task_instance(*ids, "load").try_number == 2
assert tasks.get_task_instance_try_details(*ids, "load", 1).state.value == "failed"
assert apis.XComApi(api).get_xcom_entry(*ids, "load", "return_value").value == "{'sum': 6}"
assert apis.XComApi(api).get_xcom_entries(*ids, "double").total_entries == 3

mark = models.UpdateTaskInstance(dry_run=False, new_state=models.UpdateTaskState("skipped"))
assert tasks.patch_task_instance(*ids, "load", mark).dag_run_id == "mine"
assert tasks.set_task_instance_note(*ids, "load", models.SetTaskInstanceNote("x")).note == "x"
assert runs.set_dag_run_note(*ids, models.SetDagRunNote(note="seen")).note == "seen"
assert runs.update_dag_run_state(*ids, models.UpdateDagRunState(state="failed")).end_date
runs.delete_dag_run(*ids)

[orders] = datasets.get_datasets().datasets
assert datasets.get_dataset(orders.uri).producing_tasks[0].task_id == "load"
event = datasets.create_dataset_event(models.CreateDatasetEvent(orders.uri, extra={"n": 1}))
assert event.dataset_id == orders.id
[started] = until(lambda: datasets.get_dataset_events().dataset_events[-1].created_dagruns)
assert runs.get_dag_run("report", started.run_id).run_type == "dataset_triggered"
assert runs.get_upstream_dataset_events("report", started.run_id).dataset_events[-1].extra["n"] == 1
assert apis.EventLogApi(api).get_event_logs(event="trigger").event_logs[0].owner == "admin"
print("done")
