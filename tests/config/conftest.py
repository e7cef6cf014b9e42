import os

import pytest

from orchestrator.config import Config


@pytest.fixture
def configure(tmp_path):
    """A Config for a home with the given airflow.cfg and environment."""

    def configure(content="", **environ):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "airflow.cfg").write_bytes(data)
        return Config({"AIRFLOW_HOME": str(tmp_path), "PATH": os.environ["PATH"], **environ})

    return configure
