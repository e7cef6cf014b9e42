"""A form made from a DAG's params, and the conf that its answers mean."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import QueryParams

from orchestrator.actions.inputs import parse_json
from orchestrator.config import Config
from orchestrator.model.errors import Invalid
from orchestrator.model.spec import ParamSpec
from orchestrator.rules.sensitive import MASK
from orchestrator.web.secrets import masked

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}


def _as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


@dataclass
class Field:
    name: str
    param: ParamSpec
    shown: Any  # Its default, with secrets masked.

    def __post_init__(self) -> None:
        self.schema = schema = self.param.schema
        self.key = f"param.{self.name}"
        self.section = str(schema.get("section") or "")
        declared = schema.get("type") or _TYPES.get(type(self.param.default), [])
        types = [declared] if isinstance(declared, str) else list(declared)
        self.is_optional = "null" in types or not types
        kinds = [each for each in types if each != "null"]
        self.kind = kinds[0] if len(kinds) == 1 else "json"
        options = [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(options, list):
            self.kind = "choice"
        elif self.kind == "array" and isinstance(items := schema.get("items"), dict):
            options = items.get("enum")
            self.kind = "choices" if isinstance(options, list) else "json"
        elif self.kind == "boolean" and self.is_optional:
            self.kind, options = "choice", [True, False, None]
        if self.shown != self.param.default and self.kind != "string":
            self.kind = "json"  # Only text can hold a mask.
        self._options = options if isinstance(options, list) else []

    @property
    def options(self) -> list[tuple[str, str, bool]]:
        """Each as JSON, with its label and whether it is chosen at first."""
        labels = self.schema.get("values_display")
        labels = labels if isinstance(labels, dict) else {}
        chosen = (
            self.shown if self.kind == "choices" and isinstance(self.shown, list) else [self.shown]
        )
        texts = [each if isinstance(each, str) else _as_json(each) for each in self._options]
        return [
            (_as_json(each), str(labels.get(text, text)), each in chosen)
            for each, text in zip(self._options, texts, strict=True)
        ]

    @property
    def text(self) -> str:
        if self.shown is None:
            return ""
        return str(self.shown) if self.kind == "string" else _as_json(self.shown, indent=2)

    def read(self, form: QueryParams) -> Any:
        text, what = form.get(self.key, "").replace("\r\n", "\n"), f"The param {self.name!r}"
        if self.kind == "boolean":
            return self.key in form
        if self.kind == "choices":
            return [parse_json(what, each) for each in form.getlist(self.key)]
        if self.kind == "string":
            return text if text or not self.is_optional else None
        if not text.strip():
            if self.is_optional:
                return None
            raise Invalid(f"{what} needs a value.")
        if self.kind in ("integer", "number"):
            for convert in (int, float):
                with suppress(ValueError):
                    return convert(text)
            raise Invalid(f"{what} must be a number, such as 3 or 0.5.")
        try:
            return parse_json(what, text)
        except Invalid:
            if "type" in self.schema or self.param.default is not None:
                raise
            return text  # Nothing says what it is, so it may be plain text.


class ParamForm:
    def __init__(self, params: Mapping[str, ParamSpec], config: Config) -> None:
        self._defaults = {name: param.default for name, param in params.items()}
        self._shown = masked(self._defaults, config)
        self.fields = [Field(name, param, self._shown[name]) for name, param in params.items()]

    @property
    def sections(self) -> dict[str, list[Field]]:
        sections: dict[str, list[Field]] = {"": []}
        for field in self.fields:
            sections.setdefault(field.section, []).append(field)
        return sections

    @property
    def json(self) -> str:
        return _as_json(self._shown, indent=2)

    def read(self, form: QueryParams) -> dict[str, Any]:
        return {field.name: field.read(form) for field in self.fields}

    def without_masks(self, conf: dict[str, Any]) -> dict[str, Any]:
        """A secret default that was left as shown stays out of the conf, and so applies."""
        secret = {name for name in conf if self._shown.get(name) != self._defaults.get(name)}
        for name in secret:
            if conf[name] != self._shown[name] and f'"{MASK}"' in _as_json(conf[name]):
                raise Invalid(
                    f"You changed the param {name!r}, so type its secrets in place of {MASK}."
                )
        return {k: v for k, v in conf.items() if k not in secret or v != self._shown[k]}
