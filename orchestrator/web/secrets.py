"""Hides the secrets in Variables and Connections, and puts them back where a mask is sent back."""

import json
from typing import Any

from msgspec.structs import replace

from orchestrator.config import Config
from orchestrator.model.errors import Invalid
from orchestrator.model.records import Connection, Variable
from orchestrator.rules.sensitive import MASK, is_sensitive, redact


def shown_variable(variable: Variable, config: Config) -> Variable:
    if is_sensitive(variable.key, config.sensitive_var_conn_names):
        return replace(variable, value=MASK)
    return replace(variable, value=_hide(variable.value, config) or variable.value)


def shown_connection(connection: Connection, config: Config) -> Connection:
    """An extra that is not JSON has no names to judge by, and is hidden whole."""
    extra = connection.extra and (_hide(connection.extra, config) or MASK)
    return replace(connection, password=connection.password and MASK, extra=extra)


def restored_variable(sent: Variable, stored: Variable | None, config: Config) -> Variable:
    if not stored or shown_variable(stored, config) == stored:
        return sent
    return replace(sent, value=_restore_text(sent.value, stored.value))


def restored_connection(sent: Connection, stored: Connection | None) -> Connection:
    if not stored:
        return sent
    password = stored.password if sent.password == MASK else sent.password
    extra = _restore_text(sent.extra, stored.extra) if sent.extra and stored.extra else sent.extra
    return replace(sent, password=password, extra=extra)


def _document(text: str) -> Any:
    """The object or list that the text spells, or None."""
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _hide(text: str, config: Config) -> str | None:
    """None if the text is no JSON document. One without secrets keeps its layout."""
    if (document := _document(text)) is None:
        return None
    try:
        hidden = redact(document, config.sensitive_var_conn_names)
    except RecursionError:
        return MASK
    return text if hidden == document else json.dumps(hidden)


def _restore_text(sent: str, stored: str) -> str:
    if sent == MASK:
        return stored
    if MASK not in sent or (new := _document(sent)) is None:
        return sent
    old = _document(stored)
    restored = _restore(new, old)
    return stored if restored == old else sent if restored == new else json.dumps(restored)


def _restore(sent: Any, stored: Any) -> Any:
    if isinstance(sent, dict) and isinstance(stored, dict):
        return {key: _restore(value, stored.get(key)) for key, value in sent.items()}
    if isinstance(sent, list) and isinstance(stored, list):
        if len(sent) != len(stored) and MASK in json.dumps(sent[: len(stored)]):
            raise Invalid(
                "A list with hidden values has another length now, so it is unclear which "
                f"secret each {MASK} stands for. Send the secrets in that list again."
            )
        return [*map(_restore, sent, stored), *sent[len(stored) :]]
    return stored if sent == MASK and stored is not None else sent
