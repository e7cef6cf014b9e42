"""How long a failed task waits before its next try."""

import math
from datetime import timedelta
from zlib import crc32

from orchestrator.model.spec import TaskSpec


def delay(
    task: TaskSpec, dag_id: str, run_id: str, try_number: int, max_tries: int, ceiling: timedelta
) -> timedelta:
    """The wait after try `try_number`. `ceiling` and `max_retry_delay` bound only a back-off."""
    if task.retry_backoff <= 0 or task.retry_backoff == 1:
        return task.retry_delay
    longest = min(ceiling, task.max_retry_delay or ceiling)
    # A clear grants a new round of retries, whose back-off starts over.
    failures_before = max(0, try_number - 1 - max(0, max_tries - task.retries))
    try:
        growth = task.retry_backoff**failures_before
        least = max(1, math.ceil(task.retry_delay.total_seconds() * growth))
    except OverflowError:
        return longest
    # Up to twice as long, so that tasks that failed together don't retry together. It is a hash
    # so that whoever asks, and however often, gets the same answer.
    jitter = crc32(f"{dag_id}#{task.task_id}#{run_id}#{try_number}".encode()) % least
    return timedelta(seconds=min(least + jitter, longest.total_seconds()))
