"""A home that real Airflow made, on either database, and ways to let more happen in it."""

import shutil
import sqlite3
import warnings
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from orchestrator.store import xcoms
from orchestrator.store.url import parse_url
from orchestrator.takeover import importing
from orchestrator.takeover.source import locate, open_source
from tests.harness import Home

HOMES = Path(__file__).parent / "homes"
_ON_POSTGRES = {
    sa.DateTime: sa.DateTime(timezone=True),
    sa.LargeBinary: sa.LargeBinary(),
    sa.JSON: JSONB(),
}


def day(number, hour=0):
    return datetime(2024, 1, number, hour, tzinfo=UTC)


class AirflowHome(Home):
    """With a PostgreSQL URL, Airflow's tables are there, and so will ours be."""

    def __init__(self, path, version, url=None):
        shutil.copytree(HOMES / version, path)
        self.version, self.file = version, path / "airflow.db"
        with closing(sqlite3.connect(self.file)) as c:
            c.executescript(f"PRAGMA synchronous=OFF; {(path / 'airflow.sql').read_text()}")
        super().__init__(path, url or f"sqlite:///{self.file}")
        self.engine = sa.create_engine(f"sqlite:///{self.file}")
        self.tables = sa.MetaData()
        if url:
            self._move_to(sa.create_engine(parse_url(url, "the test")))
        self.date = "execution_date" if version < "3" else "logical_date"

    def _move_to(self, engine):
        with warnings.catch_warnings(action="ignore"):  # About foreign keys, which are left out.
            self.tables.reflect(self.engine)
        with self.engine.connect() as old:
            rows = {
                t: old.execute(t.select()).mappings().all() for t in self.tables.tables.values()
            }
        self.engine.dispose()
        self.file.unlink()
        self.engine, self.tables = engine, sa.MetaData()
        for table in rows:
            columns = (
                sa.Column(each.name, _for_postgres(each.type), primary_key=each.primary_key)
                for each in table.c
            )
            keys = [(each, True) for each in table.constraints if type(each) is sa.UniqueConstraint]
            keys += [(each, bool(each.unique)) for each in table.indexes]
            indexes = (
                sa.Index(f"{table.name}_{number}", *each.columns.keys(), unique=is_unique)
                for number, (each, is_unique) in enumerate(keys)
            )
            sa.Table(table.name, self.tables, *columns, *indexes)
        with engine.begin() as c:
            c.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
            self.tables.create_all(c, checkfirst=False)
            for table in filter(rows.get, rows):
                c.execute(self.table(table.name).insert(), rows[table])
            c.exec_driver_sql("SELECT setval('dag_run_id_seq', 1000)")
            # So that nothing works only because the session is in UTC.
            c.exec_driver_sql(f"ALTER DATABASE {engine.url.database} SET timezone = 'Asia/Tokyo'")

    def table(self, name):
        return sa.Table(name, self.tables, autoload_with=self.engine, resolve_fks=False)

    def sql(self, *statements):
        with self.engine.begin() as c:
            for statement in statements:
                c.exec_driver_sql(statement)

    def apply(self, script):
        with closing(self.engine.raw_connection()) as c:
            cursor = c.cursor()
            getattr(cursor, "executescript", cursor.execute)(script)

    def add(self, table, **values):
        with self.engine.begin() as c:
            c.execute(self.table(table).insert(), values)

    def change(self, table, where, **values):
        with self.engine.begin() as c:
            assert c.execute(self.table(table).update().filter_by(**where).values(values)).rowcount

    def add_run(self, dag_id, date, state="success", run_type="scheduled", **values):
        """Returns what names it in the rows of its tasks."""
        with self.engine.connect() as c:
            pk = c.scalar(sa.text("SELECT max(id) + 1 FROM dag_run"))
        end = date + timedelta(days=self.version < "3")
        name = {"dag_id": dag_id, "run_id": f"{run_type}__{date.isoformat()}"}
        row = {**name, "id": pk, "run_type": run_type, "state": state, self.date: date}
        row |= {"data_interval_start": date, "data_interval_end": end, "start_date": end}
        row |= {"end_date": end if state in ("success", "failed") else None}
        row |= {"log_template_id": 1} if self.version < "3" else {"run_after": end}
        self.add("dag_run", **{"log_template_id": 2} | row | values)
        return name

    def add_task(self, run, task_id, state, try_number=1, **values):
        row = {**run, "task_id": task_id, "state": state, "try_number": try_number}
        row |= {"map_index": -1, "pool": "default_pool", "pool_slots": 1, "max_tries": 0}
        row |= {} if self.version < "3" else {"id": f"{hash(repr(row)) % 16**32:032x}"}
        self.add("task_instance", **row | values)

    def add_xcom(self, run, task_id, key, value):
        with self.engine.connect() as c:
            pk = c.scalar(sa.select(self.table("dag_run").c.id).filter_by(**run))
        place = {**run, "dag_run_id": pk, "task_id": task_id, "map_index": -1}
        self.add("xcom", **place, key=key, value=value, timestamp=day(9))

    def contents(self):
        """Of all of Airflow's tables."""
        with self.engine.connect() as c:
            names = [n for n in sa.inspect(c).get_table_names() if not n.startswith("orc_")]
            return {
                name: sorted(
                    repr([bytes(v) if isinstance(v, memoryview) else v for v in row])
                    for row in c.exec_driver_sql(f'SELECT * FROM "{name}"')
                )
                for name in names
            }

    def import_now(self, **options):
        with open_source(locate(self.db), self.config) as source:
            return importing.run(self.db, source, "test", **options)

    def xcoms(self, run, task_id):
        with self.db.read() as c:
            rows = c.execute(xcoms.SELECT.filter_by(run_pk=run.id, task_id=task_id))
            return {row.key: row for row in rows}

    def close(self):
        super().close()
        self.engine.dispose()


def _for_postgres(kind):
    return next((new for old, new in _ON_POSTGRES.items() if isinstance(kind, old)), kind)
