"""Find a string literal in Python source, and give it a new value without moving another byte."""

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from evolution.text.fstrings import refilled, template_of
from evolution.text.lines import line_ending
from evolution.text.quoting import comments_in


class NotLiteral(ValueError):
    """There is no plain string to rewrite. The message completes "it ..."."""


@dataclass(frozen=True, slots=True, order=True)
class Literal:
    """A run of adjacent string literals. Offsets are in bytes."""

    start: int
    end: int
    value: str
    margin: str | None = field(default=None, compare=False)
    """A docstring's indentation, which is no part of its `value`."""
    fields: tuple[str, ...] = ()
    """Of an f-string. They stand in `value` as the source writes them."""

    @property
    def passages(self) -> list[str]:
        """The text between the fields."""
        if not self.fields:
            return [self.value]
        return re.split("|".join(map(re.escape, self.fields)), self.value)


class PythonSource:
    """A module that is read and never run. Raises ValueError if it is not UTF-8 Python."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            if not codecs.lookup(encoding).name.startswith("utf-8"):
                raise ValueError(f"it is declared as {encoding}, not UTF-8")
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(data.decode("utf-8-sig"))
        except SyntaxError as error:
            where = f"line {error.lineno}: " if error.lineno else ""
            raise ValueError(f"{where}{error.msg}") from None
        except (RecursionError, MemoryError):  # The parser's stack overflows as either.
            raise ValueError("it is nested too deeply") from None

    def constant(self, name: str, *keys: str) -> Literal:
        """The text of a top-level constant, or of the entry that `keys` lead to in a dict."""
        return self.literal(self.value_of(name, *keys))

    def value_of(self, name: str, *keys: str) -> ast.expr:
        node = self.resolved(ast.Name(name))
        for key in keys:
            if key not in (entries := self.entries(node)):
                raise NotLiteral(f"has no entry {key!r}")
            node = entries[key]
        return node

    def template(self, node: ast.expr) -> Literal:
        """The plain string or f-string that `node` is, or names."""
        if not isinstance(node := self.resolved(node), ast.JoinedStr):
            return self.literal(node)
        start, end = self._span(node)
        try:
            read = template_of(self.data[start:end].decode())
        except ValueError as error:
            raise NotLiteral(f"is an f-string in which {error}") from None
        if len(read.fields) != sum(isinstance(part, ast.FormattedValue) for part in node.values):
            raise NotLiteral("is an f-string whose fields cannot be told from its text")
        return Literal(start, end, read.text, fields=read.fields)

    def literal(self, node: ast.expr) -> Literal:
        """The plain string that `node` is, or names."""
        node = self.resolved(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return Literal(*self._span(node), node.value)
        if isinstance(node, ast.JoinedStr):
            raise NotLiteral("is an f-string, filled in at run time")
        if isinstance(node, ast.Name):
            raise NotLiteral(f"is the variable {node.id}, which is set at run time or elsewhere")
        if isinstance(node, ast.Call):
            raise NotLiteral(f"is built at run time by {ast.unparse(node.func)[-60:]}()")
        raise NotLiteral("is computed at run time")

    def docstring(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Literal:
        """Its text as a reader sees it, without the indentation and the space at either end."""
        first = function.body[0]
        if not (isinstance(first, ast.Expr) and ast.get_docstring(function)):
            raise NotLiteral("has no docstring")
        found = self.literal(first.value)
        before = self.data[self._line_starts[first.lineno - 1] : found.start].decode()
        margin = before if before.isspace() else ""
        lines = (line.removeprefix(margin) for line in found.value.strip().split("\n"))
        return Literal(found.start, found.end, "\n".join(lines), margin)

    def resolved(self, node: ast.expr) -> ast.expr:
        """Follows names that are bound once in the whole module, at its top level."""
        seen = set()
        while isinstance(node, ast.Name) and node.id in self.constants and node.id not in seen:
            seen.add(node.id)
            node = self.constants[node.id]
        return node

    def entries(self, node: ast.expr) -> dict[str, ast.expr]:
        """Of a dict with string keys. Empty for anything else."""
        node, found = self.resolved(node), dict[str, ast.expr]()
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key is None:
                    found |= self.entries(value)
                elif isinstance(key, ast.Constant) and isinstance(key.value, str):
                    found[key.value] = value
        return found

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        bound = Counter(
            node.arg if isinstance(node, ast.arg) else node.id
            for node in self.nodes
            if isinstance(node, ast.arg)
            or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
        )
        found = {}
        for statement in self.tree.body:
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ) if bound[name] == 1:
                    found[name] = value
        return found

    def _span(self, node: ast.expr) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        first, last = self._line_starts[node.lineno - 1], self._line_starts[node.end_lineno - 1]
        return first + node.col_offset, last + node.end_col_offset

    @cached_property
    def _line_starts(self) -> list[int]:
        starts = [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]
        starts[0] = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0
        return starts


def rewritten(data: bytes, changes: Mapping[Literal, str]) -> bytes:
    """Python source with new values in these literals, each written in its old style."""
    ending = line_ending(data.decode())
    return spliced(
        data,
        {
            literal: _written(data[literal.start : literal.end].decode(), literal, text, ending)
            for literal, text in changes.items()
            if text != literal.value
        },
    )


def _written(source: str, literal: Literal, text: str, ending: str) -> str:
    if literal.margin is not None:
        with warnings.catch_warnings(action="ignore"):
            old: str = ast.literal_eval(f"({source})")
        opening, body, closing = old.partition(old.strip())
        # Lines that stay keep their own indentation, however uneven.
        kept = {line.removeprefix(literal.margin): line for line in body.split("\n")[1:]}
        first, *rest = text.strip().split("\n")
        lines = [first, *(kept.get(line, line and literal.margin + line) for line in rest)]
        text = opening + "\n".join(lines) + closing
    return refilled(source, text, ending)


def spliced(data: bytes, replacements: Mapping[Literal, str]) -> bytes:
    pieces, done = [], 0
    for literal in sorted(replacements):
        pieces += [data[done : literal.start], replacements[literal].encode()]
        done = literal.end
    return b"".join([*pieces, data[done:]])


def surroundings(data: bytes, literals: Mapping[str, Literal]) -> bytes:
    """All that must not change: every byte outside the named literals, and comments inside."""
    marks = {
        literal: f"\0{name}{comments_in(data[literal.start : literal.end].decode())}\0"
        for name, literal in literals.items()
    }
    return spliced(data, marks)


def same_but_for_layout(first: bytes, second: bytes) -> bool:
    """For two `surroundings`: whether only line endings or brackets round a literal differ."""

    def plain(data: bytes) -> bytes:
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").rstrip(b"\n")
        return re.sub(rb"\(\s*(\0[^\0]*\0)\s*\)", rb"\1", data)

    return plain(first) == plain(second)
