"""YAML as text, lists and mappings that know their lines."""

import re
from typing import Any

import yaml

from evolution.text.nested import AsTyped, TextLoader, bounded_yaml, unique

_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
# A comment has a space after its mark. `PR #12` was meant as text.
_CUT_TEXT = re.compile(r" #\w")


class YamlDocuments:
    """Built from the parser's events: a tree of nodes would take several times the memory."""

    def __init__(self, text: str) -> None:
        """Raises yaml.YAMLError."""
        self._events = yaml.parse(bounded_yaml(text), TextLoader)
        self._anchors: dict[str | None, Any] = {}
        self._lines: dict[int, int] = {}
        self._rows = text.split("\n") if _CUT_TEXT.search(text) else []
        self.cut_lines: list[int] = []
        """Those on which a value without quotes lost its end to a ` #`."""
        self.values = [self._value(e) for e in self._events if isinstance(e, yaml.NodeEvent)]

    def line_of(self, mapping: dict[str, Any]) -> int:
        return self._lines[id(mapping)]

    def _value(self, event: Any) -> Any:
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(f"*{event.anchor} names no anchor", event)
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else self._plain(event.value, event.end_mark)
        else:
            value = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                value.append(self._value(inner))
            if isinstance(event, yaml.MappingStartEvent):
                value = self._mapping(value, event)
        self._anchors[event.anchor] = value
        return value

    def _plain(self, text: str, end: Any) -> str | None:
        if end.line < len(self._rows) and _CUT_TEXT.match(self._rows[end.line], end.column):
            self.cut_lines.append(end.line + 1)
        if text in ("", "~", "null"):
            return None
        return AsTyped(text) if _JSON_LITERAL.fullmatch(text) else text

    def _mapping(self, items: list[Any], start: Any) -> dict[str, Any]:
        try:
            own = unique(list(zip(map(str, items[::2]), items[1::2], strict=True)))
        except ValueError as error:
            raise _fault(str(error), start) from None
        merged = own.pop("<<", None) or []
        for defaults in merged if isinstance(merged, list) else [merged]:
            own = defaults | own if isinstance(defaults, dict) else own
        self._lines[id(own)] = start.start_mark.line + 1
        return own


def _fault(problem: str, event: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
