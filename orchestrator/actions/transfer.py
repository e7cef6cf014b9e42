"""The files that Variables, connections and pools are imported from and exported to, in Airflow's
formats. Reading one checks all of it, so that an import is never half done."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from msgspec import ValidationError, convert
from msgspec.structs import asdict

from orchestrator.actions.inputs import parse_json, unique_keys
from orchestrator.model.errors import Invalid
from orchestrator.model.records import Connection, Pool, Variable
from orchestrator.rules import connection_uri

Format = Literal["json", "yaml", "env"]


def format_of(name: str) -> Format | None:
    formats: dict[str, Format] = {"json": "json", "yaml": "yaml", "yml": "yaml", "env": "env"}
    return formats.get(name.rpartition(".")[2].lower())


def read_variables(name: str, content: bytes) -> list[Variable]:
    found = []
    for key, value in _read(name, content).items():
        description = None
        if isinstance(value, dict) and value.keys() == {"value", "description"}:  # Airflow 3's.
            value, description = value["value"], value["description"] and str(value["description"])
        text = value if isinstance(value, str) else json.dumps(value, indent=2)
        found.append(Variable(key, text, description))
    return found


def write_variables(variables: Iterable[Variable]) -> str:
    return json.dumps({each.key: _unpacked(each.value) for each in variables}, indent=4) + "\n"


def _unpacked(text: str) -> Any:
    """As in Airflow, JSON is unpacked; but not where importing it again would change the value."""
    try:
        value = json.loads(text)
        again = json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, dict | list):
        return (
            text if isinstance(value, dict) and value.keys() == {"value", "description"} else value
        )
    return value if again == text and not isinstance(value, str) else text


def read_connections(name: str, content: bytes, dialect: int = 2) -> list[Connection]:
    found = []
    for conn_id, value in _read(name, content).items():
        if isinstance(value, str):
            found.append(connection_uri.parse(conn_id, value, dialect))
        elif isinstance(value, dict) and value.get("conn_id", conn_id) == conn_id:
            if "extra" not in value and "extra_dejson" in value:
                value["extra"] = value.pop("extra_dejson")
            found.append(connection_uri.from_fields(conn_id, value, dialect))
        else:
            raise Invalid(
                f"In {name}, {conn_id!r} must be a URI, or the fields of that connection."
            )
    return found


def write_connections(
    connections: Iterable[Connection], form: Format = "json", *, as_uri: bool = True
) -> str:
    """Passwords included, in clear. `as_uri` is for the env format, which otherwise holds JSON."""
    by_id = {each.conn_id: each for each in connections}
    fields = {key: _without(each, "conn_id") for key, each in by_id.items()}
    if form == "env":
        return "".join(
            f"{key}={connection_uri.to_uri(each) if as_uri else json.dumps(fields[key])}\n"
            for key, each in by_id.items()
        )
    if form == "yaml":
        import yaml

        return yaml.safe_dump(fields)
    return json.dumps(fields, indent=2) + "\n"


def read_pools(name: str, content: bytes) -> list[Pool]:
    found = []
    for key, value in _read(name, content).items():
        fields = {**value, "name": key} if isinstance(value, dict) else {}
        unknown = fields.keys() - {*Pool.__struct_fields__, "team_name"}
        try:
            if unknown:
                raise ValidationError(f"Unknown field {min(map(str, unknown))!r}")
            found.append(convert(fields, Pool, strict=False))
        except ValidationError as error:
            raise Invalid(
                f"In {name}, pool {key!r} is not valid: {error if fields else 'it has no fields'}. "
                'Write it as {"slots": 4, "description": "", "include_deferred": false}.'
            ) from None
    return found


def write_pools(pools: Iterable[Pool]) -> str:
    return json.dumps({each.name: _without(each, "name") for each in pools}, indent=4) + "\n"


def _without(record: Connection | Pool, key: str) -> dict[str, Any]:
    return {name: value for name, value in asdict(record).items() if name != key}


def _read(name: str, content: bytes) -> dict[str, Any]:
    """By the name's ending; JSON if that is none of ours. No message quotes the content."""
    form = format_of(name)
    if form == "env":
        entries: Any = _read_env(name, content)
    elif form == "yaml":
        entries = _read_yaml(name, content)
    else:
        entries = parse_json(name, content)
    if not isinstance(entries, dict):
        raise Invalid(f'{name} must hold one object, such as {{"name": ...}}, as an export does.')
    return entries


def _read_yaml(name: str, content: bytes) -> Any:
    """A bare word is what it is in JSON, or else text. YAML's own rules would turn the password
    0123 into 83, and 12:30 into 750."""
    import yaml

    def value_of(node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            pairs = [(str(key.value), value_of(value)) for key, value in node.value]
            merged = {k: v for key, base in pairs if key == "<<" for k, v in dict(base).items()}
            return merged | unique_keys(name, [pair for pair in pairs if pair[0] != "<<"])
        if isinstance(node, yaml.SequenceNode):
            return [value_of(each) for each in node.value]
        if node.tag.endswith((":null", ":bool", ":int", ":float")):
            with suppress(ValueError):
                value = None if node.tag.endswith(":null") else json.loads(node.value.lower())
                if not isinstance(value, float) or str(value) == node.value:
                    return value
        return node.value

    try:
        return (top := yaml.compose(content, yaml.SafeLoader)) and value_of(top)
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"at line {mark.line + 1}. Look for a tab or a stray sign" if mark else "in UTF-8"
        raise Invalid(f"{name} is not valid YAML {where}.") from None


def _read_env(name: str, content: bytes) -> dict[str, str]:
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeError:
        raise Invalid(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None
    entries = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        key, equals, value = map(str.strip, line.removeprefix("export ").partition("="))
        if not (key and equals):
            raise Invalid(f"{name}, line {number}: expected NAME=VALUE or a # comment.")
        if quoted := re.fullmatch(r"""(['"])(.*?)\1(\s+#.*)?""", value):
            value = quoted[2]
        elif not value.startswith(("{", "[")):  # In JSON, a # is part of a string.
            value = re.split(r"\s+#", value)[0]
        entries.append((key, value))
    return unique_keys(name, entries)
