"""What both databases can hold. One DAG's odd value would otherwise fail every turn."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec import DecodeError, json

from orchestrator.model.codec import to_json
from orchestrator.model.errors import Invalid, TooLarge
from orchestrator.model.jobs import Outcome
from orchestrator.model.spec import AssetRef, DagSpec
from orchestrator.rules.coverage import assets_in

# An entry in an index of PostgreSQL's has 2,704 bytes, and may hold two names.
NAME_BYTES = 1300
END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


def text(given: str) -> str:
    """Neither database takes a lone surrogate, and PostgreSQL takes no NUL."""
    return given.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def later(moment: datetime, delay: timedelta) -> datetime:
    """Authors write `timedelta.max` for never."""
    return moment + max(timedelta(0), min(delay, END_OF_TIME - moment))


def check_names(what: str, names: Iterable[str | None]) -> None:
    for name in filter(None, names):
        if text(name) != name:
            raise Invalid(f"The {what} {name!r:.80} holds a NUL or is not UTF-8. Rename it.")
        if len(name.encode()) > NAME_BYTES:
            raise TooLarge(
                f"The {what} {name[:40]!r}... is longer than {NAME_BYTES:,} bytes. Shorten it."
            )


def check_outcome(outcome: Outcome) -> None:
    check_names("XCom key", (each.key for each in outcome.xcoms))
    check_names("asset", (name for event in outcome.asset_events for _, name in event.keys))


def check_spec(spec: DagSpec) -> None:
    tasks = spec.tasks
    check_names("pool", {task.pool for task in tasks})
    check_names("queue", {task.queue for task in tasks})
    check_names("operator name", {task.operator for task in tasks})
    for ref in {*assets_in(spec.assets), *(ref for task in tasks for ref in task.outlets)}:
        check_names("asset", (ref.name, ref.uri if isinstance(ref, AssetRef) else None))
    try:
        json.decode(to_json(spec), type=DagSpec)
    except DecodeError as error:  # An infinite number, say.
        raise Invalid(f"DAG {spec.dag_id!r} has a value that cannot be stored: {error}") from None
