"""What holds for any schedule. The cases are random, from a fixed seed."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pendulum
import pytest
from croniter import croniter

from orchestrator.model.errors import Invalid
from orchestrator.model.schedule import (
    Continuous,
    Cron,
    Custom,
    Events,
    Every,
    Interval,
    Never,
    Once,
    RelativeDelta,
)
from orchestrator.model.spec import AssetRef, DagSpec
from orchestrator.rules import schedules
from orchestrator.rules.cron import CronTicks
from tests.rules.recorded import SEMANTICS, at

CLOCK_CHANGES = [
    ("America/New_York", "2024-03-10T07:00Z"),
    ("America/New_York", "2024-11-03T06:00Z"),
    ("America/Santiago", "2024-04-07T03:00Z"),  # At midnight.
    ("America/Santiago", "2024-09-08T04:00Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),  # By half an hour.
    ("Australia/Lord_Howe", "2024-10-05T15:30Z"),
    ("Antarctica/Troll", "2024-03-31T01:00Z"),  # By two hours.
    ("Antarctica/Troll", "2024-10-27T01:00Z"),
    ("Europe/Dublin", "2024-10-27T01:00Z"),  # Winter is the exception there.
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # A whole day is skipped.
]
FIELDS = (
    "0 30 15 45 */20 5,35 10-50/20 *",
    "* * 0 1 2 3 23 */2 1-3 22-1 0,12",
    "* * * * * 1-10 L 15W */3",
    "* * * * * 3,4,9-12",
    "* * * * * 0 1-5 sat,sun",
)
NOW = at("2024-06-01T12:00Z")


def random_cron(chance):
    expression = " ".join(chance.choice(field.split()) for field in FIELDS)
    # The weekday nearest the 15th is never at a weekend.
    return expression.rpartition(" ")[0] + " *" if "W" in expression else expression


def timeline(schedule, dialect=2, **fields):
    return schedules.Timeline(DagSpec("d", schedule=schedule, **fields), SEMANTICS[dialect])


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_ticks_are_one_set_from_wherever_one_looks(zone, change):
    chance = random.Random(zone + change)
    for _ in range(60):
        expression = random_cron(chance)
        ticks = CronTicks(expression, zone)
        found = [ticks.before(ticks.before(at(change) - timedelta(minutes=chance.randrange(90))))]
        for _ in range(12):
            found.append(ticks.after(found[-1]))
        for one, other in pairwise(found):
            inside = one + (other - one) * chance.uniform(0.01, 0.99)
            assert one < other, expression
            assert ticks.before(other) == ticks.at_or_before(inside) == one, expression
            assert ticks.at_or_after(other) == ticks.after(inside) == other, expression


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_intervals_join_and_the_latest_is_never_missed(zone, change):
    chance = random.Random(zone + change)
    for _ in range(30):
        cron = Cron((random_cron(chance),), zone)
        start = at(change) - timedelta(minutes=chance.randrange(300))
        plans = list(islice(timeline(cron, start_date=start).upcoming(None, NOW), 10))
        latest_only = timeline(cron, start_date=start, catchup=False)
        for one, other in pairwise(plans):
            assert one.interval.start < one.interval.end == other.interval.start, cron
            now = one.run_after + (other.run_after - one.run_after) * chance.random()
            assert latest_only.next(None, now) == one, cron
            assert latest_only.infer_interval(now) == one.interval, cron


def test_ticks_agree_with_croniter_where_no_clock_changes():
    chance = random.Random(1)
    for _ in range(200):
        expression = random_cron(chance) + chance.choice(["", "", " */20"])
        moment = NOW + timedelta(seconds=chance.randrange(10**8))
        ticks, local = CronTicks(expression, 19800), moment.astimezone(ZoneInfo("Asia/Kolkata"))
        assert ticks.after(moment) == croniter(expression, local).get_next(datetime), expression
        assert ticks.before(moment) == croniter(expression, local).get_prev(datetime), expression


def test_no_edit_brings_back_a_logical_date():
    chance = random.Random(2)

    def random_timeline():
        delta = chance.choice([timedelta(hours=5), timedelta(3), RelativeDelta({"months": 1})])
        crons = (random_cron(chance), random_cron(chance))
        schedule = chance.choice(
            [
                Cron(crons[:1], "Europe/Berlin"),
                Cron(crons, "UTC", "trigger", delta),
                Every(delta),
                Every(timedelta(hours=7), "trigger", delta),
                Events(tuple(NOW + timedelta(days) for days in range(-50, 50, 7))),
                Continuous(),
                Once(),
            ]
        )
        start = NOW + timedelta(minutes=chance.randrange(-90_000, 9_000))
        catchup = chance.random() < 0.5
        return timeline(schedule, chance.choice([2, 3]), start_date=start, catchup=catchup)

    for _ in range(150):
        cursor = None
        for _ in range(4):
            for plan in islice(random_timeline().upcoming(cursor, NOW), 3):
                assert cursor is None or plan.logical_date > cursor.start
                assert plan.interval.start <= plan.interval.end == plan.run_after
                cursor = plan.interval


@pytest.mark.parametrize("dialect", [2, 3])
def test_nine_in_seoul(dialect):
    start = pendulum.datetime(2024, 1, 1, tz="Asia/Seoul")
    line = timeline(Cron(("0 9 * * *",), "Asia/Seoul"), dialect, start_date=start, catchup=True)
    plans = list(islice(line.upcoming(None, NOW), 400))
    assert {f"{plan.run_after.astimezone(start.tz):%H:%M}" for plan in plans} == {"09:00"}
    assert type(plans[0].logical_date) is datetime
    assert plans[0].logical_date.tzinfo is UTC


def test_hourly_on_weekdays_keeps_to_the_clock_after_a_change_at_the_weekend():
    ticks = CronTicks("0 * * * MON-FRI", "Europe/Berlin")
    assert ticks.after(at("2024-03-29T23:00+01:00")) == at("2024-04-01T00:00+02:00")
    assert ticks.after(at("2024-10-25T23:00+02:00")) == at("2024-10-28T00:00+01:00")


def test_a_pause_without_catchup_leaves_one_run():
    line = timeline(Cron(("* * * * *",), "UTC"), start_date=NOW, catchup=False)
    now = at("2024-06-01T12:05:30Z")
    first, second = islice(line.upcoming(Interval(NOW, at("2024-06-01T12:01Z")), now), 2)
    assert first.interval == Interval(at("2024-06-01T12:04Z"), at("2024-06-01T12:05Z"))
    assert second.run_after > now


def test_continuous_goes_on_after_an_empty_first_interval():
    line, later = timeline(Continuous(), 3), NOW + timedelta(seconds=5)
    (first,) = line.upcoming(None, NOW)
    second = line.next(first.interval, later)
    assert first.logical_date < second.logical_date < second.run_after == later


@pytest.mark.parametrize("schedule", [Cron(("@daily",), "Asia/Seoul"), Every(timedelta(1))])
def test_the_calendar_ends_without_an_error(schedule):
    line = timeline(schedule, start_date=at("9999-12-25T00:00Z"))
    assert 1 <= len(list(line.upcoming(None, NOW))) <= 6


def test_a_custom_timetable_is_left_to_its_job():
    line = timeline(Custom("workdays"), start_date=NOW)
    assert line.next(None, NOW) is None
    assert line.manual(None, NOW, "cli").interval is None


def test_neighbours():
    line = timeline(Cron(("0 12 * * MON-FRI",), "UTC"), end_date=NOW)
    assert line.following(at("2024-05-31T12:00Z")) == at("2024-06-03T12:00Z")
    assert line.previous(at("2024-06-03T12:00Z")) == at("2024-05-31T12:00Z")
    assert timeline(Once()).following(NOW) is timeline(Once()).previous(NOW) is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"schedule": Every(timedelta()), "start_date": NOW}, "must be positive"),
        ({"schedule": Cron((), "UTC"), "start_date": NOW}, "at least one"),
        ({"schedule": Cron(("@daily",), "Mars/Base")}, "not a time zone"),
        ({"schedule": Cron(("@daily",), "UTC"), "catchup": True}, "catchup but no start_date"),
        ({"schedule": Continuous()}, "max_active_runs=1"),
    ],
)
def test_invalid(fields, message):
    with pytest.raises(Invalid, match=message):
        schedules.validate(DagSpec("d", **fields), SEMANTICS[3])


@pytest.mark.parametrize(
    ("schedule", "summary", "words"),
    [
        (Never(), "None", "Only when triggered"),
        (Cron(("@daily",), "UTC"), "0 0 * * *", "Daily at 00:00"),
        (Cron(("@hourly",), "UTC"), "0 * * * *", "Every hour"),
        (
            Cron(("30 9 * * 1-5",), "Asia/Seoul"),
            "30 9 * * 1-5",
            "At 09:30, Monday through Friday (Asia/Seoul)",
        ),
        (
            Cron(("0 0 13 * 5",), "UTC"),
            "0 0 13 * 5",
            "At 00:00, on day 13 of the month, or at 00:00, only on Friday",
        ),
        (Cron(("0 0 * * * 30",), "UTC"), "0 0 * * * 30", "0 0 * * * 30"),
        (Every(timedelta(1)), "1 day, 0:00:00", "Every day"),
        (Every(timedelta(minutes=90)), "1:30:00", "Every 1 hour 30 minutes"),
        (Every(RelativeDelta({"months": 2})), "relativedelta(months=+2)", "Every 2 months"),
        (Events((NOW,)), "1 events", "On 1 given date"),
    ],
)
def test_description(schedule, summary, words):
    spec = DagSpec("d", schedule=schedule)
    assert (schedules.summary(spec), schedules.in_words(spec)) == (summary, words)


def test_description_with_assets():
    spec = DagSpec("d", schedule=Every(timedelta(hours=1)), assets=AssetRef("s3://a"))
    assert schedules.in_words(spec) == "Every hour, and when its assets are updated"
