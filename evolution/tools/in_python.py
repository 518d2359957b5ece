"""The tools that a Python module defines, found without importing it."""

import ast
from collections.abc import Iterator
from typing import Any

from evolution.text.json_strings import JsonPath
from evolution.text.literals import NotLiteral, PythonSource
from evolution.tools.in_mcp import constructed_tools, decorated_tools, with_model
from evolution.tools.schema import PARAMETER_KEYS, Description, Tool, described

_UNKNOWN = object()
_REPLACED = "is replaced at run time, through dynamic_schema_overrides"
_NO_PARAMETERS = {"type": "object", "properties": {}}


def tools_in_python(data: bytes) -> list[Tool]:
    """Dicts with a name, a description and parameters, `registry.register` calls, MCP tools."""
    source = PythonSource(data)
    registered = dict(_registrations(source))
    schemas: dict[str, ast.expr] = {}
    for node in sorted((n for n in source.nodes if isinstance(n, ast.Dict)), key=_position):
        match entries := source.entries(node):
            case {"name": ast.Constant(value=str(name)), "description": _} if _key_in(entries):
                schemas.setdefault(name, node)
    for name, call in registered.items():
        if "description" in source.entries(call["schema"]):
            # Hermes sends the registered name, whatever the dict says.
            given = source.resolved(call["schema"])
            schemas = {k: v for k, v in schemas.items() if v is not given or k in registered}
            schemas[name] = given
    tools = [_tool(source, name, node, registered.get(name)) for name, node in schemas.items()]
    tools += [_unseen(name) for name in registered if name not in schemas]
    tools += [
        with_model(source, _tool(source, name, node, None), source.entries(node))
        for name, node in constructed_tools(source)
    ]
    return [*tools, *decorated_tools(source)]


def stripped_sentences(data: bytes) -> list[str]:
    """Passages that this module takes out of descriptions by exact match."""
    found = []
    for node in PythonSource(data).nodes:
        match node:
            case ast.Call(
                func=ast.Attribute(attr="replace"), args=[ast.Constant(value=str(text)), _]
            ) if len(text.split()) > 3:
                found.append(text)
    return found


def _position(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _key_in(entries: dict[str, ast.expr]) -> str | None:
    return next((key for key in PARAMETER_KEYS if key in entries), None)


def _registrations(source: PythonSource) -> Iterator[tuple[str, dict[str, ast.expr]]]:
    for node in source.nodes:
        match node:
            case ast.Call(func=ast.Attribute(attr="register" | "register_tool")):
                given = dict(zip(("name", "toolset", "schema"), node.args, strict=False))
                given |= {word.arg: word.value for word in node.keywords if word.arg}
                if "name" in given and "schema" in given:
                    name = _value(source, given["name"])
                    if isinstance(name, str):
                        yield name, given


def _unseen(name: str) -> Tool:
    reason = "is part of a schema that is built at run time"
    own = Description(name=name, tool=name, literal=None, reason=reason)
    return Tool(
        name=name, text="", parameters=_NO_PARAMETERS, descriptions=(own,), is_registered=True
    )


def _tool(
    source: PythonSource, name: str, node: ast.expr, call: dict[str, ast.expr] | None
) -> Tool:
    override = call.get("dynamic_schema_overrides") if call else None
    entries = source.entries(node)
    key = _key_in(entries)
    parameters = _value(source, entries[key]) if key else None
    if not isinstance(parameters, dict):
        parameters = _NO_PARAMETERS
    places: dict[str, JsonPath] = {name: ("description",)}
    places |= {part: (key or "", *path) for part, path in described(name, parameters)}
    descriptions = []
    for part, path in places.items():
        try:
            if override and _overrides(source, override, path):
                raise NotLiteral(_REPLACED)
            literal = source.literal(_at(source, node, path))
            descriptions.append(Description(name=part, tool=name, literal=literal))
        except NotLiteral as why:
            descriptions.append(Description(name=part, tool=name, literal=None, reason=str(why)))
    text = _value(source, entries["description"])
    return Tool(
        name=name,
        text=text if isinstance(text, str) else "",
        parameters=parameters,
        descriptions=tuple(descriptions),
        is_registered=call is not None,
    )


def _overrides(source: PythonSource, override: ast.expr, path: JsonPath) -> bool:
    """Always the tool's own text. A parameter's, if the function names it or cannot be read."""
    for function in source.tree.body:
        if isinstance(function, ast.FunctionDef) and function.name == ast.unparse(override):
            named = {n.value for n in ast.walk(function) if isinstance(n, ast.Constant)}
            return len(path) == 1 or {path[0], *path[2:]} <= named
    return True


def _at(source: PythonSource, node: ast.expr, path: JsonPath) -> ast.expr:
    for step in path:
        node = _returned(source, node)
        if isinstance(step, str):
            node = source.entries(node)[step]
        else:
            assert isinstance(node, ast.List | ast.Tuple)
            node = node.elts[step]
    return node


def _returned(source: PythonSource, node: ast.expr) -> ast.expr:
    """Sees through a helper that takes nothing and only returns a dict."""
    node = source.resolved(node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        for function in source.tree.body:
            match function:
                case ast.FunctionDef(
                    body=[ast.Return(value=ast.Dict() as value)]
                    | [ast.Expr(value=ast.Constant()), ast.Return(value=ast.Dict() as value)]
                ) if function.name == node.func.id and not (node.args or node.keywords):
                    return value
    return node


def _value(source: PythonSource, node: ast.expr) -> Any:
    """As much as can be known without running anything. A blank in a text reads as an ellipsis."""
    match node := _returned(source, node):
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            values = [_value(source, item) for item in items]
            return _UNKNOWN if _UNKNOWN in values else values
        case ast.Dict():
            known = {key: _value(source, item) for key, item in source.entries(node).items()}
            if known.get("description") is _UNKNOWN:
                known["description"] = ""
            return {key: item for key, item in known.items() if item is not _UNKNOWN}
        case ast.JoinedStr(values=pieces):
            filled = (
                _value(source, p.value if isinstance(p, ast.FormattedValue) else p) for p in pieces
            )
            return "".join("…" if piece is _UNKNOWN else str(piece) for piece in filled)
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = [_value(source, side) for side in (left, right)]
            if any(isinstance(side, str) for side in sides):
                return "".join(side if isinstance(side, str) else "…" for side in sides)
    return _UNKNOWN
