"""The tools in an MCP `tools/list` reply, or in an OpenAI or Anthropic tools array."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from evolution.text.json_strings import JsonPath, json_strings
from evolution.text.literals import Literal
from evolution.text.nested import bounded_json
from evolution.text.saved import hint, line_of
from evolution.tools.schema import PARAMETER_KEYS, Description, Tool, described


def tools_in_json(data: bytes) -> list[Tool]:
    """Raises ValueError for a file that is not such JSON."""
    try:
        text = data.decode("utf-8-sig")
        if "\0" in text:
            raise ValueError("it holds NUL bytes, so it is not UTF-8 text")
        listed = bounded_json(text)
    except UnicodeDecodeError as error:
        raise ValueError(f"line {line_of(error)} is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{error}{hint(text, error.lineno)}") from None
    path: JsonPath = ()
    for key in ("result", "tools", "functions"):
        _require_spelling(listed, [key])
        if isinstance(listed, dict) and key in listed:
            listed, path = listed[key], (*path, key)
    if not isinstance(listed, list):
        raise ValueError('it holds neither a list of tools nor {"tools": [...]}')
    strings = json_strings(data)
    return [
        _tool(entry, (*path, number), strings)
        for number, entry in enumerate(listed)
        if not _is_hosted(entry)
    ]


def _is_hosted(entry: Any) -> bool:
    """A provider's own tool, such as {"type": "web_search"}, has no text of the user's."""
    return (
        isinstance(entry, dict)
        and entry.get("type", "function") != "function"
        and not {*map(_bare, entry)} & {*map(_bare, ("description", "function", *PARAMETER_KEYS))}
    )


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _require_spelling(entry: Any, keys: Sequence[str]) -> None:
    """No agent reads `Description`, so a change to it could never reach one."""
    meant = {_bare(key): key for key in keys}
    for key in entry if isinstance(entry, dict) else ():
        if key not in keys and _bare(key) in meant:
            raise ValueError(f"the key {key!r} must be written {meant[_bare(key)]!r}")


def _tool(entry: Any, path: JsonPath, strings: Mapping[JsonPath, Literal]) -> Tool:
    position = int(path[-1]) + 1
    _require_spelling(entry, ["function"])
    if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
        entry, path = entry["function"], (*path, "function")
    _require_spelling(entry, ["name", "description", *PARAMETER_KEYS])
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"tool number {position} has no `name`")
    key = next((key for key in PARAMETER_KEYS if entry.get(key)), "")
    parameters = entry[key] if key else {"type": "object", "properties": {}}
    if not isinstance(parameters, dict):
        raise ValueError(f"`{key}` of {name} is not a JSON object")
    _require_spelling(parameters, ["properties"])
    properties = parameters.get("properties") or {}
    if not isinstance(properties, dict):
        raise ValueError(f"`properties` of {name} is not a JSON object")
    for parameter in properties.values():
        _require_spelling(parameter, ["description"])
    places = {name: (*path, "description")}
    places |= {part: (*path, key, *below) for part, below in described(name, parameters)}
    descriptions = tuple(
        Description(
            name=part,
            tool=name,
            literal=strings.get(place),
            reason=None if place in strings else 'is missing: add "description": "" to have one',
        )
        for part, place in places.items()
    )
    own = descriptions[0].literal
    return Tool(
        name=name, text=own.value if own else "", parameters=parameters, descriptions=descriptions
    )
