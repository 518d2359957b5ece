"""Read one field of a case. Each reader raises ValueError with the cause and the fix."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from evolution.text.nested import AsTyped, bounded_json

# With the quotes of pandas or a word processor it is no JSON, but was still meant as a list.
_WRITTEN_OUT = re.compile(r"""\s*(?:\{|\[\s*["'“‘{\]])""")


def as_text(name: str, value: Any) -> str:
    if name == "expected_behavior" and isinstance(value, list) and value:
        return "\n".join(f"- {as_text(name, point)}" for point in value)
    if isinstance(value, list | dict):
        raise ValueError(f"`{name}` must be text, not a list or a mapping. Put it in quotes.")
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    if re.search("[\ud800-\udfff\0]", text):
        raise ValueError(f"`{name}` holds a NUL or half of a character. Remove it.")
    return text


def as_mapping(name: str, value: Any) -> Mapping[str, Any]:
    value = value or {}
    if isinstance(value, str):
        value = _in_a_cell(name, value, '{"a.txt": "text"}')
    if not isinstance(value, dict):
        raise ValueError(f'`{name}` must map names to values, like {{"a.txt": "text"}}.')
    return value


def as_list(name: str, value: Any, example: str) -> list[Any]:
    """One item may stand for a list of one."""
    if isinstance(value, str) and _WRITTEN_OUT.match(value):
        value = _in_a_cell(name, value, f"[{example}]")
    return list(value) if isinstance(value, list | tuple) else [value]


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return json.loads(value) if isinstance(value, AsTyped) else value


def as_inner_path(name: str, value: Any) -> str:
    path = PurePosixPath(as_text(name, value).replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"the file {value!r} is outside the case's folder. Use a relative path.")
    return path.as_posix()


def _in_a_cell(name: str, text: str, example: str) -> Any:
    try:
        return bounded_json(text)
    except ValueError as error:
        raise ValueError(
            f"`{name}` is not valid JSON ({error}). Write it like {example}."
        ) from None
