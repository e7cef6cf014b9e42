"""The rules against Airflow's recorded answers. Where it is at fault, against our guarantee."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest

from orchestrator.model.errors import Invalid
from orchestrator.model.schedule import Interval
from orchestrator.model.states import RunType, TriggerRule
from orchestrator.rules import dates, run_ids, schedules
from orchestrator.rules.trigger_rules import UpstreamCounts, Verdict, judge
from tests.rules.recorded import SEMANTICS, at, cases, is_fault, rows, spec, timeline

SCHEDULES = rows("schedules")
MANUAL = rows("manual_intervals")
TRIGGER_RULES = rows("trigger_rules")
VERDICTS = {
    "run": Verdict.RUN,
    "wait": Verdict.WAIT,
    "skipped": Verdict.SKIP,
    "upstream_failed": Verdict.UPSTREAM_FAILED,
}


def scheduled(row):
    """The runs that a scheduler creates for the row, and the one that it then waits for."""
    line, now = timeline(row), at(row["now"])
    clock = at(row.get("online_since")) or now
    last = row.get("last_run")
    cursor = last and Interval(at(last[1]), at(last[2]))
    created = []
    while (plan := line.next(cursor, clock)) and plan.run_after <= now:
        if len(created) == row["cap"]:
            break
        created.append(plan)
        cursor, clock = plan.interval, max(clock, plan.run_after)
    return created, plan


def instants(plan):
    return [plan.logical_date, plan.interval.start, plan.interval.end, plan.run_after]


def described(plan, run_id, recorded):
    """The plan under the keys that the recorded run has, and that run."""
    ours = {
        "logical_date": plan.logical_date,
        "data_interval_start": plan.interval and plan.interval.start,
        "data_interval_end": plan.interval and plan.interval.end,
        "run_after": plan.run_after,
        "run_id": run_id,
    }
    theirs = {key: text if key == "run_id" else at(text) for key, text in recorded.items()}
    return {key: ours[key] for key in theirs}, theirs


@cases([row for row in SCHEDULES if "error" not in row and not is_fault(row)])
def test_schedule(row):
    schedules.validate(spec(row), SEMANTICS[row["dialect"]])
    created, waiting = scheduled(row)
    assert [
        [*instants(plan), run_ids.generate(RunType.SCHEDULED, plan, row["dialect"])]
        for plan in created
    ] == [[*map(at, run[:4]), run[4]] for run in row["runs"]]
    # Airflow 2 plans nothing while a @continuous run is active. Our scheduler doesn't ask then.
    if (row["schedule"], row["dialect"]) != ("@continuous", 2):
        assert (waiting and instants(waiting)) == (row["next"] and list(map(at, row["next"])))


@cases([row for row in SCHEDULES if "error" in row])
def test_invalid_schedule(row):
    with pytest.raises(Invalid, match=r"cron string|start_date"):
        schedules.validate(spec(row), SEMANTICS[row["dialect"]])


@cases([row for row in SCHEDULES if is_fault(row) and row["catchup"]])
def test_intervals_join_where_airflow_loses_or_repeats_one(row):
    created, waiting = scheduled(row)
    plans = [*created, waiting]
    assert all(one.interval.end == other.interval.start for one, other in pairwise(plans))
    # The same case in dialect 3 records the ticks, without the fault.
    (twin,) = (each for each in SCHEDULES if each["id"] == row["id"].replace("-d2", "-d3"))
    assert [plan.logical_date for plan in plans] == [at(run[0]) for run in twin["runs"]]


@cases([row for row in SCHEDULES if is_fault(row) and not row["catchup"]])
def test_the_latest_due_run_is_created_just_after_a_clock_change(row):
    (created,), waiting = scheduled(row)
    assert timedelta() < at(row["now"]) - created.run_after < timedelta(days=1)
    assert waiting.run_after > at(row["now"])
    assert waiting.logical_date == timeline(row).following(created.logical_date)


def manual(row):
    return timeline(row).manual(at(row["given_logical_date"]), at(row["now"]), row["via"])


@cases([row for row in MANUAL if not is_fault(row)])
def test_manual_run(row):
    plan = manual(row)
    run_id = run_ids.generate(RunType.MANUAL, plan, row["dialect"])
    ours, theirs = described(plan, run_id, row["run"])
    assert ours == theirs


@cases([row for row in MANUAL if is_fault(row)])
def test_a_manual_run_at_a_clock_change_gets_the_last_whole_interval(row):
    interval = manual(row).interval
    assert timedelta(hours=23) <= interval.end - interval.start <= timedelta(hours=25)
    assert interval.end <= at(row["now"]) < timeline(row).following(interval.end)


@cases(rows("backfill_ranges"))
def test_backfill_range(row):
    start, end = dates.parse_as_typed(row["from"]), dates.parse(row["to"])
    plans = timeline(row).between(start, end, at(row["now"]))
    for plan, run in zip(plans, row["runs"], strict=True):
        run_id = run_ids.generate(RunType.BACKFILL, plan, row["dialect"], typed=start)
        ours, theirs = described(plan, run_id, run)
        assert ours == theirs


def counts(row):
    setups = Counter(row.get("setup_upstream", ()))
    states = Counter(row["upstream"]) + setups
    finished = ("success", "skipped", "failed", "upstream_failed", "removed")
    return UpstreamCounts(
        total=states.total(),
        **{state: states[state] for state in finished},
        setups=setups.total(),
        setups_succeeded=setups["success"],
        setups_skipped=setups["skipped"],
    )


@pytest.mark.parametrize("rule", sorted({row["rule"] for row in TRIGGER_RULES}))
def test_trigger_rule(rule):
    for row in (row for row in TRIGGER_RULES if row["rule"] == rule):
        verdict = judge(TriggerRule(rule), counts(row))
        recorded = set(row["verdict"].values()) - {"invalid"}
        if "waits although every upstream has finished" in row.get("note", ""):
            assert verdict is not Verdict.WAIT, row["id"]
            recorded.discard("wait")
        assert {VERDICTS[each] for each in recorded} <= {verdict}, row["id"]
