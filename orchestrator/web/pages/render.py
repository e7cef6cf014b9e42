"""Turns a template into a response, and answers the polls that keep a page live."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)

from orchestrator import __version__
from orchestrator.actions.explain import scheduler_is_alive
from orchestrator.model.errors import Invalid, NotFound
from orchestrator.model.records import Dag
from orchestrator.rules import schedules
from orchestrator.web import secrets
from orchestrator.web.pages import values, wording
from orchestrator.web.pages.links import Links
from orchestrator.web.routing import Call, Role

if TYPE_CHECKING:
    from jinja2 import Environment

T = TypeVar("T")
_WEB = Path(__file__).parent.parent


@cache
def _templates() -> "Environment":
    import jinja2  # Not before the first visitor: most daemons idle without one.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(STATES=wording.STATES, Role=Role, version=__version__)
    environment.filters.update(
        overall=wording.overall,
        tally=wording.tally_in_words,
        counted=wording.counted,
        duration=wording.duration,
        schedule=schedules.in_words,
        markdown=values.markdown,
        pretty=values.pretty,
        masked=secrets.masked,
    )
    return environment


@cache
def _static_files() -> tuple[str, dict[str, Path]]:
    """With a digest of them all. It is part of their addresses, so browsers may keep them."""
    files = {path.name: path for path in sorted((_WEB / "static").iterdir())}
    digest = blake2b(b"".join(path.read_bytes() for path in files.values()), digest_size=5)
    return digest.hexdigest(), files


def static_file(call: Call) -> Response:
    if path := _static_files()[1].get(call.path["name"]):
        return FileResponse(path, headers={"cache-control": "max-age=31536000, immutable"})
    raise NotFound("There is no such file.")


def clock_for(call: Call, dag: Dag | None = None) -> wording.Clock:
    return wording.Clock(call.request.cookies, dag.spec.timezone if dag else "UTC")


def page(
    call: Call, template: str, dag: Dag | None = None, *, status: int = 200, **given: object
) -> Response:
    html = (
        _templates()
        .get_template(template)
        .render(
            call=call,
            dag=dag,
            clock=clock_for(call, dag),
            links=Links(call),
            static=call.url("static", _static_files()[0]),
            # An error page must not need the database.
            is_alive=scheduler_is_alive(call.db) if call.user and status == 200 else None,
            **given,
        )
    )
    return HTMLResponse(html, status)


def _is_fetch(call: Call) -> bool:
    return "x-requested-with" in call.request.headers


def done(
    call: Call, message: str, address: str, then: Literal["stay", "go", "ask"] = "stay"
) -> Response:
    """Ends a form. Our script stays where it is, goes to the address, or opens it as a dialog."""
    if _is_fetch(call):
        return JSONResponse({"message": message, "address": address, "next": then})
    return RedirectResponse(address, 303)


def login_page(call: Call, problem: str | None) -> Response:
    return page(call, "login.html", problem=problem)


def error_page(call: Call, status: int, message: str) -> Response:
    if _is_fetch(call):
        return PlainTextResponse(message, status)
    return page(call, "error.html", status=status, code=status, message=message)


def whole_number(text: str | None, name: str, default: int, most: int = 2**31 - 1) -> int:
    try:
        number = int(text) if text and text.strip() else default
    except ValueError:
        raise Invalid(f"{name} must be a whole number, not {text!r:.40}.") from None
    if abs(number) > most:
        raise Invalid(f"{name} is too large.")
    return number


class Paged(Generic[T]):
    """One page of a list. Read `limit` items from `offset`, and `fill` it with them."""

    def __init__(self, call: Call, size: int) -> None:
        self.number = max(whole_number(call.query.get("page"), "The page", 1), 1)
        self.size, self.limit, self.offset = size, size + 1, (self.number - 1) * size
        self.items: Sequence[T] = ()
        self.has_more = False
        self.total: int | None = None

    def fill(self, found: Sequence[T]) -> "Paged[T]":
        self.items, self.has_more = found[: self.size], len(found) > self.size
        return self

    @classmethod
    def of(cls, call: Call, everything: Sequence[T], size: int) -> "Paged[T]":
        paged = cls(call, size)
        paged.total = len(everything)
        paged.number = min(paged.number, max(-(-paged.total // size), 1))
        paged.offset = (paged.number - 1) * size
        return paged.fill(everything[paged.offset : paged.offset + paged.limit])
