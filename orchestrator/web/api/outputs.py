"""What a task leaves behind: its logs and its XComs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Annotated, Any

from msgspec import UNSET, Meta
from msgspec.structs import replace
from starlette.responses import Response, StreamingResponse

from orchestrator.actions import logs
from orchestrator.actions.lookup import get_run
from orchestrator.actions.selection import runs_by_pk
from orchestrator.model.errors import NotFound
from orchestrator.model.messages import PullXComs
from orchestrator.model.records import Run, XCom
from orchestrator.model.states import TaskState
from orchestrator.store import listings, xcoms
from orchestrator.web.api.endpoint import Answer, Int, version_of
from orchestrator.web.api.instances import InstanceKey, Names, TryKey, check_path, find
from orchestrator.web.api.paging import Paging, patterns, query_of, ranges
from orchestrator.web.routing import Call, Role
from orchestrator.web.secrets import xcom_mask

_LINE = re.compile(
    r"\[(?P<timestamp>[\dT:.+-]{20,35})\] \{(?P<logger>[^}]{0,200})\} (?P<level>\w+) - "
)
_NDJSON = "application/x-ndjson"
_WRITING = {TaskState.QUEUED, TaskState.RUNNING, TaskState.RESTARTING}
_WRITING |= {TaskState.DEFERRED, TaskState.UP_FOR_RESCHEDULE}


class LogKey(TryKey, kw_only=True):
    token: Annotated[str, Meta(pattern=r"^[0-9]{0,18}$")] = ""  # The bytes that were read already.
    full_content: bool = False  # It always is.


def get_log(call: Call, params: LogKey) -> Response:
    """Streams the log from the token on, as text, JSON or NDJSON, by the Accept header."""
    with call.db.read() as c:
        run, ti = find(c, params)
    if params.try_number > ti.try_number:
        raise NotFound(f"Task {ti.task_id!r} has had no try {params.try_number} in this run.")
    is_open = params.try_number == ti.try_number and (ti.state in _WRITING or bool(ti.attempt))
    log = logs.Log(run, ti.task_id, ti.map_index, params.try_number)
    start = end = int(params.token.strip() or 0)
    try:
        tail = logs.read(call.db, log, most=4096)
        end = max(start, tail.size)
        if is_open and "\n" in tail.text:  # A line that is half written waits for the next call.
            end = max(start, end - len(tail.text.rpartition("\n")[2].encode()))
        pieces = _pieces(call, log, start, end)
    except NotFound as error:
        pieces = iter([] if is_open or params.token else [f"{error}\n"])
    token = str(end) if is_open or version_of(call) == 1 else None
    accepted = call.request.headers.get("accept", "")
    headers = {"Airflow-Continuation-Token": token} if token else None
    if "json" not in accepted and "text/plain" in accepted:
        return StreamingResponse(pieces, 200, headers, "text/plain")
    if _NDJSON in accepted and "application/json" not in accepted:
        lines = ("".join(f"{event}\n" for event in _events(piece)) for piece in pieces)
        return StreamingResponse(lines, 200, headers, _NDJSON)
    content = _as_repr(pieces, ti.hostname) if version_of(call) == 1 else _as_list(pieces)
    document = chain([f'{{"continuation_token":{json.dumps(token)},"content":'], content, ["}"])
    return StreamingResponse(document, 200, headers, "application/json")


def _pieces(call: Call, log: logs.Log, start: int, end: int) -> Iterator[str]:
    while start < end:
        window = logs.read(call.db, log, after=start, most=min(logs.WINDOW, end - start))
        if not window.text:
            return  # The file has shrunk.
        yield window.text
        start = window.end


def _as_repr(pieces: Iterator[str], hostname: str | None) -> Iterator[str]:
    """Version 1's content is a JSON string that holds Python's `[(host, text)]`."""
    yield json.dumps(f"[({hostname or ''!r}, '")[:-1]
    for piece in pieces:
        yield json.dumps(repr(f'"{piece}')[2:-1])[1:-1]  # With a " in it, repr quotes with '.
    yield "')]\""


def _as_list(pieces: Iterator[str]) -> Iterator[str]:
    yield "["
    for number, piece in enumerate(pieces):
        yield "," * bool(number) + ",".join(_events(piece))
    yield "]"


def _events(piece: str) -> Iterator[str]:
    for line in piece.removesuffix("\n").split("\n"):
        yield json.dumps(_event(line))


def _event(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        if head := _LINE.match(line):
            return {
                "timestamp": datetime.fromisoformat(head["timestamp"]).isoformat(),
                "level": head["level"].lower(),
                "logger": head["logger"],
                "event": line[head.end() :],
            }
        if line.startswith('{"timestamp":'):  # From a log that Airflow 3 wrote.
            written = json.loads(line, parse_constant=str)
            datetime.fromisoformat(str(written["timestamp"]))
            if isinstance(written.get("event"), str):
                return written
    return {"event": line}


class XComAnswer(Answer, kw_only=True):
    key: str
    timestamp: datetime
    dag_id: str
    dag_display_name: str
    run_id: str
    task_id: str
    task_display_name: str
    map_index: int
    logical_date: datetime | None
    execution_date: datetime
    run_after: datetime
    value: Any = UNSET  # Not in lists.


class XComEntries(Answer, kw_only=True):
    xcom_entries: list[XComAnswer]
    total_entries: int


def _answer(names: Names, run: Run, xcom: XCom) -> XComAnswer:
    return XComAnswer(
        key=xcom.key,
        timestamp=xcom.created_at,
        dag_id=run.dag_id,
        dag_display_name=names.of(run.dag_id),
        run_id=run.run_id,
        task_id=xcom.task_id,
        task_display_name=names.of(run.dag_id, xcom.task_id),
        map_index=xcom.map_index,
        logical_date=run.logical_date,
        execution_date=run.position,
        run_after=run.run_after,
    )


@ranges(datetime, "logical_date run_after")
@patterns("xcom_key run_id task_id")
class XComFilters(Paging, kw_only=True):
    dag_id: str
    dag_run_id: str
    task_id: str
    map_index: Int | None = None
    xcom_key: str | None = None


def get_xcom_entries(call: Call, params: XComFilters) -> XComEntries:
    with call.db.read() as c:
        found, total = listings.of_xcoms(c, query_of(call, params))
        if not total:
            check_path(c, call)
        names, by_pk = Names(c), runs_by_pk(c, {each.run_pk for each in found})
        listed = [_answer(names, by_pk[x.run_pk], x) for x in found if x.run_pk in by_pk]
    return XComEntries(xcom_entries=listed, total_entries=total)


def xcom_values(call: Call, found: list[XCom]) -> list[Any]:
    """Whole for an Op, as `secrets.for_api` has it."""
    mask = (lambda key, value: value) if call.may(Role.Op) else xcom_mask(call)
    return [mask(each.key, json.loads(each.value, parse_constant=str)) for each in found]


class XComKey(InstanceKey, kw_only=True):
    xcom_key: str
    stringify: bool | None = None
    deserialize: bool = False  # Only user code can, so the value is always as it was stored.


def get_xcom_entry(call: Call, params: XComKey) -> XComAnswer:
    """Unless told otherwise, the value is Python text in version 1, and JSON in version 2."""
    with call.db.read() as c:
        run = get_run(c, params.dag_id, params.dag_run_id)
        which = (params.task_id,), params.xcom_key, (params.map_index,)
        for xcom in xcoms.pull(c, PullXComs(run.dag_id, run.run_id, *which)):
            [value] = xcom_values(call, [xcom])
            as_text = version_of(call) == 1 if params.stringify is None else params.stringify
            return replace(_answer(Names(c), run, xcom), value=str(value) if as_text else value)
    raise NotFound(f"Task {params.task_id!r} has no XCom {params.xcom_key!r} in this run.")
