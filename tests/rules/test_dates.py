from datetime import UTC

import pytest

from orchestrator.model.errors import Invalid
from orchestrator.rules import dates
from tests.rules.recorded import at


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, "2024-01-05T00:00Z")
            for text in (
                *("2024-01-05", " 20240105 ", "2024-1-5", "2024/1/5", "2024.01.05", "2024-W01-5"),
                *("5 Jan 2024", "January 5th, 2024", "05-JAN-2024", "Fri, 05 Jan 2024 00:00 GMT"),
                *("2024-005", "2024-01-04T24:00", "2024 Jan 5"),
            )
        ],
        *[
            (text, "2024-01-05T09:30Z")
            for text in (
                *("2024-01-05T09:30", "2024-01-05 09:30:00", "2024-01-05t09:30z", "20240105T0930Z"),
                *("2024-01-05T18:30+09", "2024-01-05 18:30:00 +0900", "2024-01-05T18:30:00 09:00"),
                *("2024-01-05 9:30am", "2024-01-05 09:30 UTC", "2024-01-05 18:30 UTC+9"),
            )
        ],
        ("2024-01-05T09:30:00.123456789Z", "2024-01-05T09:30:00.123456Z"),
        ("13/01/2024", "2024-01-13T00:00Z"),
        ("01/13/2024", "2024-01-13T00:00Z"),
        ("02/02/2024", "2024-02-02T00:00Z"),
    ],
)
def test_spelling(text, expected):
    assert dates.parse(text) == at(expected)
    assert dates.parse(text).tzinfo is UTC


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "2024-06-02T02:00Z"),
        ("Today", "2024-06-01T04:00Z"),
        ("yesterday", "2024-05-31T04:00Z"),
        ("2024-01-05", "2024-01-05T05:00Z"),
        ("2024-01-05T00:00Z", "2024-01-05T00:00Z"),
        ("2024-03-10 02:30", "2024-03-10T07:30Z"),
        ("2024-11-03 01:30", "2024-11-03T06:30Z"),
    ],
)
def test_in_a_zone(text, expected):
    assert dates.parse(text, "America/New_York", now=at("2024-06-02T02:00Z")) == at(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024", "Write 2024-01-02 or 2024-02-01"),
        ("1.2.2024 09:00", "Write 2024-01-02 or 2024-02-01"),
        ("2024-01-05 09:30 CST", "zone CST"),
        ("Jan 2024", "lacks a year, month or day"),
        ("2024-01", "lacks a year, month or day"),
        ("2024", "lacks a year, month or day"),
        *[
            (text, "is not a date. Write it as 2024-01-31")
            for text in (
                *("", "soon", "5 Jan", "01/02/03", "2024-02-30", "2024-13-01", "2024/13/01"),
                *("1704412800", "9" * 5000, "0001-01-01T00:00+09:00", "manual__2024-01-05"),
            )
        ],
    ],
    ids=lambda text: text[:30],
)
def test_refused(text, message):
    with pytest.raises(Invalid, match=message):
        dates.parse(text)


def test_the_systems_zone():
    moment = at("2024-06-01T00:00Z")
    assert (
        moment.astimezone(dates.time_zone("system")).utcoffset() == moment.astimezone().utcoffset()
    )
