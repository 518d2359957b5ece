"""Limits on JSON and YAML, which a few bytes can make endlessly deep or wide."""

import json
import math
from typing import Any, AnyStr

import yaml

from evolution.text.saved import hint

MAX_NESTING = 50
MAX_ALIAS_GROWTH = 100
TOO_DEEP = f"it is nested too deeply, past the limit of {MAX_NESTING} levels"

TextLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
"""Leaves every value as text. Give it only what `bounded_yaml` has passed, or it may crash."""


class AsTyped(str):
    """A number, true or false as it was typed, so that 1.10 stays 1.10. It is valid JSON."""


def bounded_yaml(text: AnyStr) -> AnyStr:
    """`text`, once it is known to be safe to load and to walk. Raises yaml.YAMLError."""
    anchors: dict[str | None, tuple[float, int]] = {}  # Each one's size written out, and height.
    opened: list[tuple[str | None, float]] = []
    heights, size = [0], 0.0
    event: Any
    for event in yaml.parse(text, TextLoader):
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            heights.append(0)
            anchors[event.anchor] = math.inf, 0  # An alias inside its own anchor never ends.
            size += 10
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, size_before), height = opened.pop(), heights.pop() + 1
            anchors[anchor] = size - size_before, height
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1 + len(event.value), 0
            size += 1 + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            repeated, height = anchors.get(event.anchor, (0, 0))
            size += repeated
        heights[-1] = max(heights[-1], height)
        if len(opened) + height > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem=TOO_DEEP, problem_mark=event.start_mark)
        if size > MAX_ALIAS_GROWTH * len(text):
            problem = f"its aliases expand too far, past {MAX_ALIAS_GROWTH} times its size"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
    return text


def yaml_fault(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    """The line, counted from 1, and the cause."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line = error.problem_mark.line + 1
        # A key that lacks its plain space is noticed only on the next line.
        return line, f"{error.problem}{hint(text, line) or hint(text, max(1, line - 1))}"
    position = max(0, text.find(chr(max(0, getattr(error, "character", 0)))))
    return text.count("\n", 0, position) + 1, "it holds a control character"


def bounded_json(text: str | bytes) -> Any:
    """Raises ValueError, also for a key that is given twice."""
    try:
        return shallow(json.loads(text, object_pairs_hook=unique))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def shallow(value: Any) -> Any:
    """`value`, if it is within the limit on nesting. Raises ValueError."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (held := [item for item in level if isinstance(item, dict | list)]):
            return value
        level = [v for item in held for v in (item.values() if isinstance(item, dict) else item)]
    raise ValueError(TOO_DEEP)


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers keep the last of two values without a word. This raises ValueError."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{name!r} is given twice")
        found[name] = value
    return found
