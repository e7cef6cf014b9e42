"""Reads the tables of what Airflow does, and turns their rows into our records."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from orchestrator.model.schedule import (
    Continuous,
    Cron,
    Events,
    Every,
    Never,
    Once,
    RelativeDelta,
    Semantics,
)
from orchestrator.model.spec import DagSpec
from orchestrator.rules.schedules import Timeline

TABLES = Path(__file__).parents[1] / "conformance" / "tables"
SEMANTICS = {2: Semantics(2, True, True, True), 3: Semantics(3, False, False, False)}


def rows(table):
    return [json.loads(line) for line in (TABLES / f"{table}.jsonl").read_text().splitlines()]


def cases(chosen):
    return pytest.mark.parametrize("row", chosen, ids=[row["id"] for row in chosen])


def is_fault(row):
    return "Airflow fault" in row.get("note", "")


def at(text):
    return text and datetime.fromisoformat(text)


def delta(written):
    if written and "timedelta" in written:
        return timedelta(**written["timedelta"])
    return written and RelativeDelta(written["relativedelta"])


def schedule(written, zone):
    if not isinstance(written, dict):
        named = {None: Never(), "@once": Once(), "@continuous": Continuous()}
        return named.get(written) or Cron((written,), zone)
    if "timetable" not in written:
        return Every(delta(written))
    if "event_dates" in written:
        dates = tuple(map(at, written["event_dates"]))
        return Events(dates, written.get("restrict_to_events", False))
    style = "trigger" if "Trigger" in written["timetable"] else "interval"
    interval = delta(written.get("interval"))
    if "delta" in written:
        return Every(delta(written["delta"]), style, interval)
    expressions = tuple(written.get("crons") or [written["cron"]])
    return Cron(expressions, written["timezone"], style, interval, written.get("run_immediately"))


def spec(row):
    return DagSpec(
        "example",
        schedule=schedule(row["schedule"], row["tz"]),
        timezone=row["tz"],
        start_date=at(row["start_date"]),
        end_date=at(row.get("end_date")),
        catchup=row.get("catchup"),
        max_active_runs=row.get("max_active_runs", 16),
    )


def timeline(row):
    return Timeline(spec(row), SEMANTICS[row["dialect"]])
