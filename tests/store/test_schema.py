import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from orchestrator.model.errors import Invalid
from orchestrator.store import schema, tables
from orchestrator.store.database import Database
from orchestrator.store.upgrade import migration_options, migrations_folder, upgrade

LATER = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", {head!r}

def upgrade():
    with op.batch_alter_table("orc_dag", recreate={recreate!r}) as batch:
        batch.add_column(sa.Column("later", sa.Text))
    {last_step}
"""


def with_later_migration(tmp_path, db, last_step):
    folder = shutil.copytree(migrations_folder(), tmp_path / "migrations")
    recreate = "always" if db.is_sqlite else "never"
    source = LATER.format(head=schema.REVISION, recreate=recreate, last_step=last_step)
    (folder / "versions" / "9000_later.py").write_text(source)
    return folder


def columns(db):
    with db.read() as c:
        return {column["name"] for column in inspect(c).get_columns("orc_dag")}


def test_the_revision_is_the_last_migration():
    assert ScriptDirectory(str(migrations_folder())).get_current_head() == schema.REVISION


def test_the_migrations_produce_the_declared_schema(any_home):
    db = Database(any_home.config)
    upgrade(db)
    with db.read() as c:
        context = MigrationContext.configure(c, opts=migration_options())
        assert compare_metadata(context, tables.metadata) == []
    db.close()


def test_an_upgrade_keeps_the_rows(any_home, tmp_path):
    any_home.write("a.py", "from airflow import DAG\ndag = DAG('a', schedule=None)")
    any_home.cli("dags list")
    upgrade(any_home.db, with_later_migration(tmp_path, any_home.db, "pass"))
    assert "later" in columns(any_home.db)
    with any_home.db.read() as c:
        assert c.scalar(text("SELECT dag_id FROM orc_dag_spec")) == "a"


def test_a_failed_upgrade_changes_nothing(any_home, tmp_path):
    folder = with_later_migration(tmp_path, any_home.db, "raise RuntimeError('half-way')")
    with pytest.raises(RuntimeError, match="half-way"):
        upgrade(any_home.db, folder)
    assert "later" not in columns(any_home.db)
    any_home.cli("dags list")


def test_a_database_from_a_newer_release_is_refused(any_home):
    with any_home.db.write() as c:
        c.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9000'")
    with pytest.raises(Invalid, match="newer release"):
        schema.open_database(any_home.config)
    assert "newer release" in any_home.cli("scheduler", code=1).stderr
