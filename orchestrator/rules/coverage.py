"""Whether a new run is called for: by an interval that has none, or by asset events."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from orchestrator.model.records import AssetEvent, Run, TaskInstance
from orchestrator.model.schedule import RunPlan
from orchestrator.model.spec import AliasRef, AssetCondition, AssetLogic, AssetRef
from orchestrator.model.states import RunType


def stands_in(
    run: Run, plan: RunPlan, instances_of: Callable[[Run], Iterable[TaskInstance]], now: datetime
) -> bool:
    """Whether the schedule may count this run as the one that it has planned."""
    if run.logical_date != plan.logical_date:
        return False
    if run.run_type is RunType.SCHEDULED:
        return True
    if run.run_type is RunType.ASSET_TRIGGERED or run.options.only_tasks is not None:
        return False
    # A clear restarts the run's clock, but not that of the tasks that it spared.
    starts = [each.start_date for each in instances_of(run)]
    if run.run_type is RunType.MANUAL and not starts:
        return False  # It lay outside the DAG's dates, which have been widened since.
    starts.append(run.start_date or run.end_date)
    return all((start or now) >= plan.run_after for start in starts)


def assets_in(condition: AssetCondition | None) -> Iterator[AssetRef | AliasRef]:
    if isinstance(condition, AssetLogic):
        for part in condition.parts:
            yield from assets_in(part)
    elif condition:
        yield condition


def unmet(condition: AssetCondition, events: Iterable[AssetEvent]) -> list[str]:
    """The assets that are still awaited; none once the condition is met."""
    return _unmet(condition, {key for event in events for key in event.keys})


def _unmet(condition: AssetCondition, updated: set[tuple[str, str]]) -> list[str]:
    if not isinstance(condition, AssetLogic):
        return [] if condition.key in updated else [condition.key[1]]
    parts = [_unmet(part, updated) for part in condition.parts]
    return [] if condition.how == "any" and not all(parts) else [n for part in parts for n in part]
