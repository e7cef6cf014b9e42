"""The web UI: every page's address, and the role that it needs."""

from collections.abc import Callable

from starlette.responses import Response

from orchestrator.actions import connections, pools, variables
from orchestrator.web.pages import (
    about,
    backfills,
    calendar,
    history,
    home,
    repairs,
    run,
    settings,
    task,
    trigger,
)
from orchestrator.web.pages.live import Pacer
from orchestrator.web.pages.render import error_page, login_page, static_file
from orchestrator.web.routing import Call, Guarded, Role

__all__ = ["error_page", "login_page", "routes"]

Handler = Callable[[Call], Response]
_DAG = "/dags/{dag_id}"
_RUN = _DAG + "/runs/{run_id}"
_TASK = _RUN + "/tasks/{task_id}"

_PAGES: list[tuple[str, Role, Handler]] = [
    ("/", Role.Viewer, home.home),
    ("/runs", Role.Viewer, history.runs),
    ("/assets", Role.Viewer, about.assets),
    ("/assets/events", Role.Viewer, about.asset_events),
    ("/pools", Role.Viewer, settings.list_pools),
    ("/variables", Role.Op, settings.list_variables),
    ("/connections", Role.Op, settings.list_connections),
    ("/audit", Role.Op, about.audit),
    (_DAG, Role.Viewer, history.grid),
    (_DAG + "/grid", Role.Viewer, history.grid),  # Where bookmarks of Airflow 2 lead.
    (_DAG + "/graph", Role.Viewer, run.graph),
    (_DAG + "/gantt", Role.Viewer, run.gantt),
    (_DAG + "/runs", Role.Viewer, history.runs),
    (_DAG + "/durations", Role.Viewer, history.durations),
    (_DAG + "/calendar", Role.Viewer, calendar.calendar),
    (_DAG + "/backfills", Role.Viewer, backfills.listing),
    (_DAG + "/code", Role.Viewer, about.code),
    (_DAG + "/docs", Role.Viewer, about.docs),
    (_DAG + "/audit", Role.Op, about.audit),
    (_RUN, Role.Viewer, run.graph),
    (_TASK, Role.Viewer, task.task),
]
# What shows the form, and what acts on it.
_FORMS: list[tuple[str, Role, Handler | None, Handler]] = [
    (_DAG + "/pause", Role.User, None, trigger.pause),
    (_DAG + "/unpause", Role.User, trigger.unpause_form, trigger.unpause),
    (_DAG + "/trigger", Role.User, trigger.trigger_form, trigger.trigger),
    (_DAG + "/backfill", Role.User, backfills.form, backfills.start),
    (_DAG + "/backfill/cancel", Role.User, None, backfills.cancel),
    (_DAG + "/clear", Role.User, repairs.clear, repairs.clear),
    (_DAG + "/mark", Role.User, repairs.mark, repairs.mark),
    (_DAG + "/run-task", Role.User, repairs.run_task, repairs.run_task),
    (_DAG + "/note", Role.User, repairs.note, repairs.note),
    (_DAG + "/delete-run", Role.User, repairs.delete_run, repairs.delete_run),
    ("/variables/edit", Role.Op, settings.variable_form, settings.save_variable),
    ("/connections/edit", Role.Op, settings.connection_form, settings.save_connection),
    ("/pools/edit", Role.Op, settings.pool_form, settings.save_pool),
]
_DELETIONS = {
    "variables": variables.delete,
    "connections": connections.delete,
    "pools": pools.delete,
}


def routes() -> list[Guarded]:
    pacer = Pacer()
    listed = [
        Guarded("GET", "/static/{digest}/{name}", Role.Public, static_file),
        Guarded("GET", "/home", Role.Viewer, lambda call: call.redirect()),
        Guarded("GET", _TASK + "/log", Role.Viewer, task.download_log),
        *(Guarded("GET", path, role, pacer.paced(show)) for path, role, show in _PAGES),
    ]
    for path, role, show_form, act in _FORMS:
        listed += [Guarded("GET", path, role, show_form)] if show_form else []
        listed.append(Guarded("POST", path, role, act))
    for section, delete in _DELETIONS.items():
        handler = settings.deletion(section, delete)
        listed += [Guarded(m, f"/{section}/delete", Role.Op, handler) for m in ("GET", "POST")]
    return listed
