"""Split a SKILL.md into its frontmatter and its body, and read the frontmatter leniently."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from evolution.text.nested import TextLoader, bounded_yaml, yaml_fault

BOM = "\ufeff"
_FRONTMATTER = re.compile(r"---[ \t]*\r?\n(?P<yaml>(?:.*\n)*?)---[ \t]*(?:\r?\n|\Z)")
_BREAKS = "\r\n\x85\u2028\u2029"
_REST, _INDENT = rf"[^{_BREAKS}]*", rf"[{_BREAKS}][{_BREAKS} \t]*+(?<=[ \t])"
# The rest of the line and the indented lines after it, less any comments at their end.
# The group is atomic because Python before 3.11.5 mismatches a possessive one.
_VALUE = rf"{_REST}(?:(?>(?:{_INDENT}#{_REST})*){_INDENT}[^#]{_REST})*"
_FIELD = re.compile(rf"^([\w-]+)[ \t]*:({_VALUE})", re.MULTILINE)
_KNOWN = ("name", "description")
_COMMENTED = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^"'|>\n][^\n]*?(?<![ \t]))[ \t]+#[^\n]*"""
)


@dataclass(frozen=True, slots=True)
class Document:
    head: str
    """The byte-order mark and the frontmatter with its dashes, where the file has them."""
    body: str

    @classmethod
    def of(cls, text: str) -> "Document":
        start = len(BOM) if text.startswith(BOM) else 0
        found = _FRONTMATTER.match(text, start)
        end = found.end() if found else start
        return cls(text[:end], text[end:])

    def fields(self) -> tuple[dict[str, str], str | None]:
        """The top-level text fields, and a warning if an agent would not read them as meant."""
        found = _FRONTMATTER.match(self.head.removeprefix(BOM))
        if not found:
            return {}, _why_none(self.body)
        text = found["yaml"]
        try:
            loaded = _loaded(text)
        except yaml.YAMLError as error:
            line, cause = yaml_fault(error, text)
            return _one_by_one(text), (
                f"has frontmatter that is not valid YAML (line {line + 1}: {cause}), so it was "
                "read field by field"
            )
        texts = {name: value.strip() for name, value in loaded.items() if isinstance(value, str)}
        return texts, _doubt([name for name, _ in _FIELD.findall(text)], texts)

    def table(self) -> Mapping[str, Any]:
        """Every field, nested ones too. Empty unless the frontmatter is valid YAML."""
        return _valid_fields(self.head) or {}

    def around(self, name: str) -> tuple[str, str] | None:
        """The whole text before and after one top-level value. None if it cannot be told apart."""
        pattern = rf"^{re.escape(name)}[ \t]*:[ \t]*(?P<value>{_VALUE})"
        *_, found = None, *re.finditer(pattern, self.head, re.MULTILINE)  # YAML keeps the last.
        if not found:
            return None
        start, end = found.span("value")
        if commented := _COMMENTED.fullmatch(found["value"]):
            end = start + commented.end(1)
        before, after = self.head[:start], self.head[end:]
        # YAML has more layouts than the pattern knows, so the parser checks the cut.
        old = _valid_fields(self.head)
        if old is not None and _valid_fields(f"{before} x{after}") != old | {name: "x"}:
            return None
        return before, after + self.body

    def with_field(self, name: str, value: str) -> str:
        """The whole text, with the value of a field that it has replaced."""
        around = self.around(name)
        assert around
        before, after = around
        gap = "" if before[-1] in " \t" else " "
        return before + gap + _scalar(value, self.head[len(before)]) + after


@lru_cache(maxsize=4096)
def _loaded(text: str) -> dict[str, Any]:
    loaded = yaml.load(bounded_yaml(text), TextLoader) or {}
    if not isinstance(loaded, dict):
        start = yaml.Mark("", 0, 0, 0, None, 0)
        raise yaml.MarkedYAMLError(problem="it is not `name: value`", problem_mark=start)
    return loaded


def _valid_fields(head: str) -> dict[str, Any] | None:
    found = _FRONTMATTER.match(head.removeprefix(BOM))
    try:
        return _loaded(found["yaml"]) if found else None
    except yaml.YAMLError:
        return None


def _one_by_one(text: str) -> dict[str, str]:
    """A field that is sound is read as YAML, and any other as the words that it holds."""
    fields = {}
    for field in _FIELD.finditer(text):
        try:
            value = _loaded(field[0]).get(field[1])
        except yaml.YAMLError:
            value = re.sub(r"""^(["'])(.*)\1$""", r"\2", " ".join(field[2].split()))
        if isinstance(value, str):
            fields[field[1]] = value.strip()
    return fields


def _doubt(names: list[str], texts: dict[str, str]) -> str | None:
    for known in _KNOWN:
        if names.count(known) > 1:
            return f"gives `{known}` twice, and only the last counts"
        for name in names if known not in texts else ():
            if name == known:
                return f"has a `{known}` that is not text. Put it in quotes"
            if name.lower() == known:
                return f"has `{name}`, which agents do not read. Write `{known}`"
    return None


def _why_none(text: str) -> str:
    """Agents would miss it too, so it is named and not looked for."""
    start = text[:2000]
    if re.match(r"---[ \t]*\r(?!\n)", start):
        return "ends its lines with CR alone, which hides its frontmatter. Save it with LF or CRLF"
    if not re.search(rf"^[ \t]*(?:{'|'.join(_KNOWN)})[ \t]*:", start, re.MULTILINE | re.I):
        return "has no frontmatter"
    if re.match(r"---[ \t]*\r?\n", start):
        return "has frontmatter that is never closed. End it with a line of `---` alone"
    return "has no frontmatter, because its very first line is not `---`"


def _scalar(value: str, quote: str) -> str:
    """One line of YAML, in the old quotes where they can hold the value."""

    def dumped(style: str | None) -> str:
        text = yaml.dump(value, default_style=style, allow_unicode=True, width=sys.maxsize)
        return text.removesuffix("\n...\n").strip("\n")

    written = dumped(quote if quote in ("'", '"') else None)
    return written if written.isprintable() else dumped('"')
