"""Where a section's text lies: a constant, an entry of a dict, a function's literal, or SOUL.md."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from evolution.text.literals import Literal, NotLiteral, PythonSource

SOUL = "SOUL.md"
_SHORTEST_PASSAGE_CHARS = 20


@lru_cache(maxsize=16)
def parsed(data: bytes) -> PythonSource:
    return PythonSource(data)


@lru_cache(maxsize=256)
def literal_in(data: bytes, name: str) -> Literal:
    """For NAME, NAME.key or function.N. Raises ValueError, or its subclass NotLiteral."""
    source, (head, _, key) = parsed(data), name.partition(".")
    if head in functions_in(source):
        if found := dict(_numbered(source, head)).get(name):
            return found
        raise NotLiteral("is not one of that function's strings")
    return source.template(source.value_of(head, *([key] if key else [])))


def fillings(data: bytes, literal: Literal) -> dict[str, str]:
    """What stands in each field that merely names a plain constant of the module."""
    found = {}
    for field in literal.fields:
        with suppress(NotLiteral):
            found[field] = parsed(data).constant(field[1:-1]).value
    return found


def functions_in(source: PythonSource) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in source.tree.body if isinstance(node, ast.FunctionDef)}


def passages_of(source: PythonSource, function: str) -> list[str]:
    """The names of the function's literals that are prose."""
    return [
        name
        for name, literal in _numbered(source, function)
        if len(text := "".join(literal.passages)) >= _SHORTEST_PASSAGE_CHARS and " " in text.strip()
    ]


def builder_of(source: PythonSource, constant: str) -> str | None:
    """The function that makes the constant's value, or that is named as its successor."""
    value = source.resolved(ast.Name(constant))
    names = [f"build_{constant.lower()}"]
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Name):
        names.insert(0, value.func.id)
    return next((name for name in names if name in functions_in(source)), None)


def reads(source: PythonSource, name: str) -> bool:
    """Whether the module uses the name's value. To import it is not to use it."""
    return any(
        isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and (node.id if isinstance(node, ast.Name) else node.attr) == name
        for node in source.nodes
    )


def _numbered(source: PythonSource, function: str) -> Iterator[tuple[str, Literal]]:
    """Short strings are counted too, so that no edit can change a literal's number.

    The f-strings come after all the plain ones.
    """

    def strings(node: ast.AST) -> Iterator[Literal]:
        if isinstance(node, ast.JoinedStr | ast.Constant):
            with suppress(NotLiteral):
                yield source.template(node)
        else:
            for child in ast.iter_child_nodes(node):
                yield from strings(child)

    node = functions_in(source)[function]
    found = [s for line in node.body[ast.get_docstring(node) is not None :] for s in strings(line)]
    for number, literal in enumerate(sorted(found, key=lambda s: (bool(s.fields), s)), 1):
        yield f"{function}.{number}", literal
