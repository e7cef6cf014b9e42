from datetime import timedelta

import pytest

from orchestrator.model.spec import TaskSpec
from orchestrator.rules import retries


def seconds(try_number, max_tries=5, run_id="r", delay=10, **fields):
    task = TaskSpec("t", "Op", retries=5, retry_delay=timedelta(seconds=delay), **fields)
    return retries.delay(task, "d", run_id, try_number, max_tries, timedelta(1)).total_seconds()


@pytest.mark.parametrize(
    ("fields", "least", "most"),
    [
        pytest.param({"try_number": 4}, 10, 10, id="no-back-off"),
        pytest.param({"try_number": 1, "delay": 10**6}, 10**6, 10**6, id="unbounded-without"),
        pytest.param({"try_number": 1, "retry_backoff": 2}, 10, 19, id="first"),
        pytest.param({"try_number": 4, "retry_backoff": 2}, 80, 159, id="fourth"),
        pytest.param({"try_number": 3, "retry_backoff": 3}, 90, 179, id="factor"),
        pytest.param({"try_number": 1, "retry_backoff": 2, "delay": 0}, 1, 1, id="zero"),
        pytest.param({"try_number": 7, "max_tries": 11, "retry_backoff": 2}, 10, 19, id="cleared"),
        pytest.param({"try_number": 5000, "retry_backoff": 2.0}, 86400, 86400, id="overflow"),
        pytest.param(
            {"try_number": 4, "retry_backoff": 2, "max_retry_delay": timedelta(seconds=30)},
            30,
            30,
            id="max_retry_delay",
        ),
    ],
)
def test_delay(fields, least, most):
    assert least <= seconds(**fields) <= most


def test_jitter_differs_between_runs_and_is_repeatable():
    def delays():
        return [seconds(5, run_id=f"run{n}", retry_backoff=2) for n in range(20)]

    assert delays() == delays()
    assert len(set(delays())) > 10
