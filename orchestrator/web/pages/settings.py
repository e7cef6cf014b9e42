"""Variables, Connections and pools. A form edits the one that its `name` names, or adds one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from starlette.responses import Response

from orchestrator.actions import connections, pools, variables
from orchestrator.actions.inputs import parse_json
from orchestrator.model.errors import Invalid
from orchestrator.model.records import Connection, Pool, Variable
from orchestrator.store import connections as stored_connections
from orchestrator.store import pools as stored_pools
from orchestrator.store import variables as stored_variables
from orchestrator.store.database import Database
from orchestrator.web import secrets
from orchestrator.web.pages.paging import Paged, whole_number
from orchestrator.web.pages.render import done, page
from orchestrator.web.routing import Call

T = TypeVar("T")


def _found(call: Call, names: Sequence[str], read: Callable[[str], T | None]) -> dict[str, Any]:
    """Only the page that is shown is decrypted."""
    wanted = call.query.get("q", "").strip().casefold()
    paged = Paged.of(call, [name for name in names if wanted in name.casefold()], 50)
    return {"paged": paged, "records": list(filter(None, map(read, paged.items)))}


def _text(call: Call, name: str, stored: str | None = None) -> str:
    """Browsers rewrite a field's line ends, so text that differs in nothing else is kept."""
    text = call.form.get(name, "").replace("\r\n", "\n")
    return stored if stored and stored.replace("\r\n", "\n") == text else text


def list_variables(call: Call) -> Response:
    with call.db.read() as c:

        def read(key: str) -> Variable | None:
            stored = stored_variables.get(c, call.db.cipher, key)
            return stored and secrets.shown_variable(stored, call.config)

        found = _found(call, stored_variables.keys(c), read)
    return page(call, "variables.html", **found)


def variable_form(call: Call) -> Response:
    key = call.query.get("name")
    shown = secrets.shown_variable(variables.get(call.db, key), call.config) if key else None
    return page(call, "forms/variable.html", record=shown)


def save_variable(call: Call) -> Response:
    name = call.form.get("name")
    stored = variables.get(call.db, name) if name else None
    key = name or call.form.get("key", "").strip()
    value = _text(call, "value", stored.value if stored else None)
    sent = Variable(key, value, _text(call, "description") or None)
    restored = secrets.restored_variable(sent, stored, call.config)
    variables.save(call.db, call.actor, [restored], "overwrite" if stored else "fail")
    return done(call, f"Saved {key}.", call.url("variables"))


def list_connections(call: Call) -> Response:
    with call.db.read() as c:

        def read(conn_id: str) -> Connection | None:
            stored = stored_connections.get(c, call.db.cipher, conn_id)
            return stored and secrets.shown_connection(stored, call.config)

        found = _found(call, stored_connections.ids(c), read)
    return page(call, "connections.html", **found)


def connection_form(call: Call) -> Response:
    name = call.query.get("name")
    shown = secrets.shown_connection(connections.get(call.db, name), call.config) if name else None
    return page(call, "forms/connection.html", record=shown)


def save_connection(call: Call) -> Response:
    name, port = call.form.get("name"), call.form.get("port", "").strip()
    stored = connections.get(call.db, name) if name else None
    words = ("conn_type", "description", "host", "schema", "login")
    sent = Connection(
        conn_id=name or call.form.get("conn_id", "").strip(),
        port=whole_number(port, "The port", 0) if port else None,
        password=call.form.get("password") or None,
        extra=_text(call, "extra", stored.extra if stored else None) or None,
        **{each: call.form.get(each, "").strip() or None for each in words},
    )
    restored = secrets.restored_connection(sent, stored, call.config)
    extra = restored.extra if restored.extra != (stored and stored.extra) else None
    if extra and not isinstance(parse_json("The extra", extra), dict):
        raise Invalid('The extra must be a JSON object, such as {"sslmode": "require"}.')
    connections.save(call.db, call.actor, [restored], "overwrite" if stored else "fail")
    return done(call, f"Saved {sent.conn_id}.", call.url("connections"))


def list_pools(call: Call) -> Response:
    with call.db.read() as c:
        paged = Paged.of(call, stored_pools.everything(c), 100)
        listed = list(pools.usage(c, paged.items))
    return page(call, "pools.html", paged=paged, pools=listed)


def pool_form(call: Call) -> Response:
    with call.db.read() as c:
        pool = pools.get_pool(c, name) if (name := call.query.get("name")) else None
    return page(call, "forms/pool.html", record=pool)


def save_pool(call: Call) -> Response:
    form = call.form
    if not form.get("slots", "").strip():
        raise Invalid("Give the number of slots, or -1 for no limit.")
    pool = Pool(
        form.get("name") or form.get("pool", "").strip(),
        whole_number(form["slots"], "The number of slots", 0),
        form.get("description", "").strip() or None,
        "include_deferred" in form,
    )
    pools.save(call.db, call.actor, [pool], overwrite="name" in form)
    return done(call, f"Saved {pool.name}.", call.url("pools"))


def deletion(
    section: str, delete: Callable[[Database, str, str], object]
) -> Callable[[Call], Response]:
    """A handler that asks on GET and deletes on POST."""

    def handle(call: Call) -> Response:
        if call.request.method != "POST":
            return page(call, "forms/delete.html", section=section, name=call.query.get("name", ""))
        name = call.form.get("name", "")
        delete(call.db, call.actor, name)
        return done(call, f"Deleted {name}.", call.url(section))

    return handle
