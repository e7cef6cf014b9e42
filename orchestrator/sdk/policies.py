"""Cluster policies: functions in `airflow_local_settings` that change or refuse DAGs."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType

from orchestrator.sdk.dag import DAG
from orchestrator.sdk.exceptions import AirflowClusterPolicyError, AirflowClusterPolicySkipDag

_NAME = "airflow_local_settings"


def local_settings() -> ModuleType | None:
    if _NAME not in sys.modules and PathFinder.find_spec(_NAME) is None:
        return None
    return import_module(_NAME)


def apply(settings: ModuleType, dag: DAG) -> bool:
    """False if a policy leaves the DAG out."""
    if hasattr(settings, "task_instance_mutation_hook"):
        raise AirflowClusterPolicyError(
            f"task_instance_mutation_hook in {settings.__file__} is not supported. "
            "Make its changes in task_policy."
        )
    try:
        if dag_policy := getattr(settings, "dag_policy", None):
            dag_policy(dag)
        if task_policy := getattr(settings, "task_policy", getattr(settings, "policy", None)):
            for task in dag.tasks:
                task_policy(task)
    except AirflowClusterPolicySkipDag:
        return False
    return True
