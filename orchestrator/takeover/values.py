"""Airflow's stored values as JSON text. A pickle may hold plain data only, so none can run code."""

import json
import pickle
from io import BytesIO
from typing import Any, NoReturn

_SEQUENCES = {f"builtins.{kind.__name__}" for kind in (tuple, set, frozenset)}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"it holds a {module}.{name}")


def as_json(stored: Any, *, keep_types: bool = False) -> str:
    """Raises ValueError. With `keep_types`, pickled tuples and sets get an XCom's envelope."""
    if isinstance(stored, str):
        return stored
    if not isinstance(stored, bytes | memoryview):
        return json.dumps(stored)  # NULL, or a bare number, which SQLite does not keep as text.
    data = bytes(stored)
    if not data.startswith(pickle.PROTO):
        return data.decode()
    try:
        value = _PlainUnpickler(BytesIO(data)).load()
        return json.dumps(_enveloped(value) if keep_types else value)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(str(error)) from None


def as_dict(stored: Any) -> dict[str, Any]:
    """A run's conf or an event's extra. Raises ValueError."""
    value = json.loads(as_json(stored)) or {}
    if not isinstance(value, dict):
        raise ValueError(f"it is a {type(value).__name__}, not a dict")
    return value


def length(text: str) -> int | None:
    """Of an XCom that can be mapped over. Raises ValueError."""
    value = json.loads(text) if text.startswith(("[", "{")) else None
    if isinstance(value, dict) and "__classname__" in value:
        value = value.get("__data__") if str(value["__classname__"]) in _SEQUENCES else None
    return None if value is None else len(value)


def _enveloped(value: Any) -> Any:
    if isinstance(value, dict):
        if "__classname__" in value:
            raise ValueError("it would pose as an object")
        return {key: _enveloped(item) for key, item in value.items()}
    if not isinstance(value, list | tuple | set | frozenset):
        return value
    items = [_enveloped(item) for item in value]
    if isinstance(value, list):
        return items
    name = f"builtins.{type(value).__name__}"
    return {"__classname__": name, "__version__": 1, "__data__": items}
