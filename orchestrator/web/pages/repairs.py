"""The forms that clear, mark and run tasks, write notes and delete runs.

Each function shows its form on GET and acts on POST, from the same values.
"""

from typing import Any

from msgspec.structs import replace
from starlette.datastructures import QueryParams
from starlette.responses import Response

from orchestrator.actions import repair
from orchestrator.actions.lookup import get_instance, get_run
from orchestrator.actions.selection import Affected, Selection
from orchestrator.actions.wording import counted
from orchestrator.model.errors import Invalid
from orchestrator.model.records import UNMAPPED, Force
from orchestrator.model.states import RunState
from orchestrator.web.pages.links import Links
from orchestrator.web.pages.outline import flat
from orchestrator.web.pages.paging import whole_number
from orchestrator.web.pages.render import done, page
from orchestrator.web.pages.subjects import dag_of
from orchestrator.web.routing import Call

_LISTED = 100


class _Form:
    """About a run, one of its tasks, or one mapped instance."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.is_sent = call.request.method == "POST"
        self.values: QueryParams = call.form if self.is_sent else call.query
        self.dag = dag_of(call)
        self.task_id = self.values.get("task") or None
        self.map_index = whole_number(self.values.get("map_index"), "The map index", UNMAPPED)
        with call.db.read() as c:
            self.run = get_run(c, self.dag.dag_id, self.values.get("run", ""))
        links = Links(call)
        self.back = links.run(self.run)
        if self.task_id:
            self.back = links.task(self.run, self.task_id, self.map_index)

    def selection(self, *, downstream_at_first: bool = False) -> Selection:
        values = self.values
        # A box that is not ticked sends nothing, so `seen` tells the form's first showing apart.
        is_first = not self.is_sent and "seen" not in values
        return Selection(
            dag_id=self.dag.dag_id,
            run_id=self.run.run_id,
            tasks=((self.task_id, self.map_index),) if self.task_id else None,
            downstream="downstream" in values or (is_first and downstream_at_first),
            upstream="upstream" in values,
            past="past" in values,
            future="future" in values,
            only_failed="only_failed" in values,
        )

    def in_order(self, affected: Affected) -> Affected:
        """Within each run, upstream first, as in the grid."""
        tasks = {item.id: at for at, item in enumerate(flat(self.dag.spec))}
        runs = list(dict.fromkeys(run.id for run, _ in affected.instances))
        listed = sorted(
            affected.instances,
            key=lambda pair: (runs.index(pair[0].id), tasks.get(pair[1].task_id, 0)),
        )
        return replace(affected, instances=listed)

    def show(self, template: str, **values: Any) -> Response:
        return page(self._call, template, self.dag, form=self, **values)

    def done(self, message: str) -> Response:
        return done(self._call, message, self.back)


def clear(call: Call) -> Response:
    form = _Form(call)
    selection = form.selection(downstream_at_first=bool(form.task_id))
    affected = repair.clear(call.db, call.actor, selection, dry_run=not form.is_sent, limit=_LISTED)
    if form.is_sent:
        paused = " They run once the DAG is unpaused." if form.dag.is_paused else ""
        return form.done(f"Cleared {counted(affected.total, 'task instance')}.{paused}")
    return form.show("forms/clear.html", selection=selection, affected=form.in_order(affected))


def mark(call: Call) -> Response:
    form = _Form(call)
    selection, dry_run = form.selection(), not form.is_sent
    choices = repair.MARKS if form.task_id else (RunState.SUCCESS, RunState.FAILED)
    state = form.values.get("state", "success")
    if state not in choices:
        raise Invalid(f"The state must be one of: {', '.join(choices)}.")
    if form.task_id:
        wanted = repair.MARKS[choices.index(state)]
        affected = repair.mark(
            call.db, call.actor, selection, wanted, dry_run=dry_run, limit=_LISTED
        )
    else:
        ids = form.dag.dag_id, form.run.run_id
        affected = repair.mark_run(
            call.db, call.actor, *ids, RunState(state), dry_run=dry_run, limit=_LISTED
        )
    if form.is_sent:
        what = counted(affected.total, "task instance") if form.task_id else "the run"
        return form.done(f"Marked {what} as {state}.")
    return form.show(
        "forms/mark.html",
        selection=selection,
        affected=form.in_order(affected),
        choices=choices,
        state=state,
    )


def run_task(call: Call) -> Response:
    form = _Form(call)
    if not form.task_id:
        raise Invalid("Name the task to run.")
    if not form.is_sent:
        return form.show("forms/run_task.html")
    force = Force("ignore_upstream" in form.values, "ignore_past" in form.values)
    ids = form.dag.dag_id, form.run.run_id, form.task_id, form.map_index
    repair.run_task(call.db, call.actor, *ids, force)
    return form.done(f"Asked {form.task_id} to run.")


def note(call: Call) -> Response:
    form = _Form(call)
    if form.is_sent:
        text = form.values.get("note", "").replace("\r\n", "\n").strip()
        ids = form.dag.dag_id, form.run.run_id
        repair.set_note(call.db, call.actor, *ids, text, form.task_id, form.map_index)
        return form.done("Saved the note." if text else "Removed the note.")
    with call.db.read() as c:
        owner = (
            get_instance(c, form.run, form.task_id, form.map_index) if form.task_id else form.run
        )
    return form.show("forms/note.html", note=owner.note or "")


def delete_run(call: Call) -> Response:
    form = _Form(call)
    if not form.is_sent:
        return form.show("forms/delete_run.html")
    repair.delete_run(call.db, call.actor, form.dag.dag_id, form.run.run_id)
    return done(call, f"Deleted the run {form.run.run_id}.", Links(call).dag(form.dag.dag_id), "go")
