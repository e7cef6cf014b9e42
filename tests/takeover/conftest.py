from contextlib import closing

import pytest

from tests.takeover.airflow_home import AirflowHome


@pytest.fixture
def airflow(request, tmp_path):
    """Airflow 2.11 on SQLite, or as the parameter says: "3.3", "2.11 postgres"."""
    version, *on_postgres = getattr(request, "param", "2.11").split()
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    with closing(AirflowHome(tmp_path / "air flow #1", version, url)) as made:
        yield made
