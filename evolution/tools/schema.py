"""A tool as a model is offered it, and where each of its descriptions is written."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evolution.text.json_strings import JsonPath
from evolution.text.literals import Literal

MAX_TOOL_CHARS, MAX_PARAMETER_CHARS = 500, 200
PARAMETER_KEYS = ("parameters", "inputSchema", "input_schema")


@dataclass(frozen=True, slots=True, kw_only=True)
class Description:
    name: str
    """The tool's, or like `read_file.path` for a parameter."""
    tool: str
    literal: Literal | None
    reason: str | None = None
    """Why there is no literal to evolve."""

    @property
    def max_chars(self) -> int:
        return MAX_TOOL_CHARS if self.name == self.tool else MAX_PARAMETER_CHARS


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    text: str
    parameters: Mapping[str, Any]
    """Its JSON Schema."""
    descriptions: tuple[Description, ...]
    is_registered: bool = False

    @property
    def signature(self) -> str:
        names = self.parameters.get("properties")
        return f"{self.name}({', '.join(names if isinstance(names, dict) else ())})"

    @property
    def definition(self) -> str:
        parameters = json.dumps(self.parameters, ensure_ascii=False)
        return f"{self.name}: {self.text}\nParameters: {parameters}"


def described(name: str, schema: Any, path: JsonPath = ()) -> Iterator[tuple[str, JsonPath]]:
    """The name and path of each description below a tool's JSON Schema."""
    if not isinstance(schema, dict):
        return
    if path and "description" in schema:
        yield name, (*path, "description")
    for key in ("properties", "$defs", "definitions"):
        prefix = name if key == "properties" else f"{name}.{key}"
        for child, below in schema[key].items() if isinstance(schema.get(key), dict) else ():
            yield from described(f"{prefix}.{child}", below, (*path, key, child))
    yield from described(f"{name}[]", schema.get("items"), (*path, "items"))
    for key in ("anyOf", "oneOf", "allOf"):
        for number, below in enumerate(schema[key] if isinstance(schema.get(key), list) else ()):
            yield from described(f"{name}.{key}[{number}]", below, (*path, key, number))
