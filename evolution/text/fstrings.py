"""Read and rewrite a run of literals with f-strings in it, as text that holds its `{fields}`."""

import ast
import re
import warnings
from dataclasses import dataclass
from itertools import count

from evolution.text.quoting import TOKEN, requoted

_BRACED = re.compile(r"\{\{|\}\}|\\\\|\\N\{[\w -]+\}|(?P<field>\{(?:[^{}]|\{[^{}]*\})+\})")
_FIRST_STAND_IN = 0x20000
"""Rare characters that quoting leaves as they are. While it works, one stands for each field."""


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    fields: tuple[str, ...]
    """As the source writes them, with their braces."""


def template_of(source: str) -> Template:
    """Raises ValueError where a field cannot be told from the text around it."""
    plain = _Plain(source, "")
    try:
        with warnings.catch_warnings(action="ignore"):
            value: str = ast.literal_eval(f"({plain.source}\n)")
    except SyntaxError:
        raise ValueError("a field holds the string's own quotes") from None
    if any(field in value for field in plain.marks):
        raise ValueError("its text also spells out one of its fields")
    fields = {mark: field for field, mark in plain.marks.items()}
    return Template(
        value.translate(str.maketrans(fields)), tuple(fields[c] for c in value if c in fields)
    )


def refilled(source: str, text: str, line_ending: str) -> str:
    """Like `requoted`. Only the fields that `source` has are fields: other braces stay text."""
    plain = _Plain(source, text)
    if plain.marks:
        text = re.sub("|".join(map(re.escape, plain.marks)), lambda f: plain.marks[f[0]], text)
    fields = str.maketrans({mark: field for field, mark in plain.marks.items()})

    def formatted(token: re.Match[str]) -> str:
        if token[0] in plain.originals:
            return plain.originals[token[0]]
        if not any(mark in token[0] for mark in plain.marks.values()):
            return token[0]
        return "f" + token[0].replace("{", "{{").replace("}", "}}").translate(fields)

    return TOKEN.sub(formatted, requoted(plain.source, text, line_ending))


class _Plain:
    """The same run with no f-string in it."""

    def __init__(self, source: str, text: str) -> None:
        self.marks: dict[str, str] = {}
        self.originals: dict[str, str] = {}
        self._unused = (c for c in map(chr, count(_FIRST_STAND_IN)) if c not in source + text)
        self.source = TOKEN.sub(self._token, source)

    def _token(self, token: re.Match[str]) -> str:
        prefix = token["prefix"] or ""
        if "f" not in prefix.lower():
            return token[0]
        plain = prefix.strip("fF") + _BRACED.sub(self._unbraced, token[0].removeprefix(prefix))
        self.originals[plain] = token[0]
        return plain

    def _unbraced(self, found: re.Match[str]) -> str:
        if not (field := found["field"]):
            return {"{{": "{", "}}": "}"}.get(found[0], found[0])
        if field not in self.marks:
            self.marks[field] = next(self._unused)
        return self.marks[field]
