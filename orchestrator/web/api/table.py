"""Every call of the REST API. Each is served under both /api/v1 and /api/v2."""

from orchestrator.web.api import (
    assets,
    backfills,
    dags,
    instances,
    logs,
    monitor,
    repairs,
    resources,
    runs,
    tasks,
    xcoms,
)
from orchestrator.web.api.endpoint import Endpoint
from orchestrator.web.routing import Role

_PUBLIC, _VIEWER, _USER, _OP = Role.Public, Role.Viewer, Role.User, Role.Op
_DAG = "/dags/{dag_id}"
_RUN = f"{_DAG}/dagRuns/{{dag_run_id}}"
_TASK = f"{_RUN}/taskInstances/{{task_id}}"


def _of_instance(path: str) -> list[Endpoint]:
    return [
        Endpoint("GET", f"{path}/tries", _VIEWER, instances.get_task_instance_tries),
        Endpoint("GET", f"{path}/tries/{{try_number}}", _VIEWER, instances.get_task_instance_try),
        Endpoint("GET", f"{path}/dependencies", _VIEWER, instances.get_task_instance_dependencies),
        Endpoint("PATCH", f"{path}/setNote", _USER, repairs.set_task_instance_note),
        Endpoint("PATCH", f"{path}/dry_run", _USER, repairs.patch_task_instance_dry_run),
        Endpoint("GET", path, _VIEWER, instances.get_task_instance),
        Endpoint("PATCH", path, _USER, repairs.patch_task_instance),
    ]


# The first match wins, so a fixed word comes before an id in the same place.
ENDPOINTS = [
    Endpoint("POST", f"{_DAG}/dagRuns", _USER, runs.trigger_dag_run),
    Endpoint("GET", f"{_DAG}/dagRuns", _VIEWER, runs.get_dag_runs),
    Endpoint("POST", f"{_DAG}/dagRuns/list", _VIEWER, runs.get_dag_runs_batch),
    Endpoint("GET", _RUN, _VIEWER, runs.get_dag_run),
    Endpoint("PATCH", _RUN, _USER, runs.patch_dag_run),
    Endpoint("DELETE", _RUN, _USER, runs.delete_dag_run),
    Endpoint("PATCH", f"{_RUN}/setNote", _USER, runs.set_dag_run_note),
    Endpoint("POST", f"{_RUN}/clear", _USER, runs.clear_dag_run),
    Endpoint("GET", f"{_RUN}/wait", _VIEWER, runs.wait_for_dag_run),
    Endpoint("GET", f"{_RUN}/upstreamAssetEvents", _VIEWER, assets.get_upstream_asset_events),
    Endpoint("GET", f"{_RUN}/upstreamDatasetEvents", _VIEWER, assets.get_upstream_asset_events),
    Endpoint("GET", f"{_RUN}/taskInstances", _VIEWER, instances.get_task_instances),
    Endpoint("POST", f"{_RUN}/taskInstances/list", _VIEWER, instances.get_task_instances_batch),
    Endpoint("GET", f"{_TASK}/listMapped", _VIEWER, instances.get_task_instances),
    Endpoint("GET", f"{_TASK}/logs/{{try_number}}", _VIEWER, logs.get_log),
    Endpoint("GET", f"{_TASK}/xcomEntries", _VIEWER, xcoms.get_xcom_entries),
    Endpoint("GET", f"{_TASK}/xcomEntries/{{xcom_key}}", _VIEWER, xcoms.get_xcom_entry),
    *_of_instance(_TASK),
    *_of_instance(f"{_TASK}/{{map_index}}"),
    Endpoint("POST", f"{_DAG}/clearTaskInstances", _USER, repairs.clear_task_instances),
    Endpoint("POST", f"{_DAG}/updateTaskInstancesState", _USER, repairs.set_task_instances_state),
    Endpoint("GET", "/dags", _VIEWER, dags.get_dags),
    Endpoint("PATCH", "/dags", _USER, dags.patch_dags),
    Endpoint("GET", _DAG, _VIEWER, dags.get_dag),
    Endpoint("PATCH", _DAG, _USER, dags.patch_dag),
    Endpoint("DELETE", _DAG, _USER, dags.delete_dag),
    Endpoint("GET", f"{_DAG}/details", _VIEWER, dags.get_dag_details),
    Endpoint("GET", f"{_DAG}/tasks", _VIEWER, tasks.get_tasks),
    Endpoint("GET", f"{_DAG}/tasks/{{task_id}}", _VIEWER, tasks.get_task),
    Endpoint("GET", "/dagSources/{dag_id}", _VIEWER, dags.get_dag_source),
    Endpoint("GET", "/dagStats", _VIEWER, dags.get_dag_stats),
    Endpoint("GET", "/backfills", _VIEWER, backfills.get_backfills),
    Endpoint("POST", "/backfills", _USER, backfills.create_backfill),
    Endpoint("POST", "/backfills/dry_run", _USER, backfills.create_backfill_dry_run),
    Endpoint("GET", "/backfills/{backfill_id}", _VIEWER, backfills.get_backfill),
    Endpoint("PUT", "/backfills/{backfill_id}/cancel", _USER, backfills.cancel_backfill),
    Endpoint("GET", "/assets", _VIEWER, assets.get_assets),
    Endpoint("GET", "/assets/events", _VIEWER, assets.get_asset_events),
    Endpoint("POST", "/assets/events", _USER, assets.create_asset_event),
    Endpoint("GET", "/assets/{asset_id}", _VIEWER, assets.get_asset),
    Endpoint("GET", "/datasets", _VIEWER, assets.get_assets),
    Endpoint("GET", "/datasets/events", _VIEWER, assets.get_asset_events),
    Endpoint("POST", "/datasets/events", _USER, assets.create_asset_event),
    Endpoint("GET", "/datasets/{uri}", _VIEWER, assets.get_dataset),
    Endpoint("GET", "/variables", _OP, resources.get_variables),
    Endpoint("POST", "/variables", _OP, resources.post_variable, creates=True),
    Endpoint("GET", "/variables/{variable_key}", _OP, resources.get_variable),
    Endpoint("PATCH", "/variables/{variable_key}", _OP, resources.patch_variable),
    Endpoint("DELETE", "/variables/{variable_key}", _OP, resources.delete_variable),
    Endpoint("GET", "/connections", _OP, resources.get_connections),
    Endpoint("POST", "/connections", _OP, resources.post_connection, creates=True),
    Endpoint("GET", "/connections/{connection_id}", _OP, resources.get_connection),
    Endpoint("PATCH", "/connections/{connection_id}", _OP, resources.patch_connection),
    Endpoint("DELETE", "/connections/{connection_id}", _OP, resources.delete_connection),
    Endpoint("GET", "/pools", _VIEWER, resources.get_pools),
    Endpoint("POST", "/pools", _OP, resources.post_pool, creates=True),
    Endpoint("GET", "/pools/{pool_name}", _VIEWER, resources.get_pool),
    Endpoint("PATCH", "/pools/{pool_name}", _OP, resources.patch_pool),
    Endpoint("DELETE", "/pools/{pool_name}", _OP, resources.delete_pool),
    Endpoint("GET", "/importErrors", _VIEWER, monitor.get_import_errors),
    Endpoint("GET", "/importErrors/{import_error_id}", _VIEWER, monitor.get_import_error),
    Endpoint("GET", "/eventLogs", _OP, monitor.get_event_logs),
    Endpoint("GET", "/eventLogs/{event_log_id}", _OP, monitor.get_event_log),
    Endpoint("GET", "/health", _PUBLIC, monitor.get_health),
    Endpoint("GET", "/monitor/health", _PUBLIC, monitor.get_health),
    Endpoint("GET", "/version", _PUBLIC, monitor.get_version),
]
