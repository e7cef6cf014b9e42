"""Every setting, declared once; `airflow.cfg` and the environment."""

from orchestrator.config.settings import Config

__all__ = ["Config"]
