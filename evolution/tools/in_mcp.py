"""The tools of an MCP server written in Python: decorated functions, and `Tool(...)` calls."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evolution.text.literals import NotLiteral, PythonSource
from evolution.tools.schema import Description, Tool

Function = ast.FunctionDef | ast.AsyncFunctionDef

_JSON_TYPES = {
    **{"str": "string", "int": "integer", "float": "number", "bool": "boolean", "None": "null"},
    **dict.fromkeys(("list", "List", "Sequence", "set", "tuple"), "array"),
    **dict.fromkeys(("dict", "Dict", "Mapping"), "object"),
}


@dataclass(frozen=True, slots=True)
class _Parameter:
    name: str
    annotation: ast.expr | None
    default: ast.expr | None


def decorated_tools(source: PythonSource) -> Iterator[Tool]:
    """`@mcp.tool(...)`, `mcp.tool(...)(function)` and `mcp.add_tool(function, ...)`."""
    functions = [node for node in source.nodes if isinstance(node, Function)]
    named = {function.name: function for function in functions}
    for function in sorted(functions, key=lambda node: node.lineno):
        for decorator in function.decorator_list:
            if _last_name(decorator) == "tool":
                yield from _tool(source, function, _options(decorator))
    for node in source.nodes:
        match node:
            case ast.Call(
                func=func, args=[ast.Name(id=name) | ast.Attribute(attr=name), *rest]
            ) if name in named:
                if _last_name(func) in ("tool", "add_tool"):
                    call = ast.Call(func, rest, node.keywords)
                    options = _options(func if isinstance(func, ast.Call) else call)
                    yield from _tool(source, named[name], options)


def constructed_tools(source: PythonSource) -> Iterator[tuple[str, ast.Dict]]:
    """Each `Tool(name=..., description=..., inputSchema=...)`, as the dict that it stands for."""
    for node in source.nodes:
        if isinstance(node, ast.Call) and _last_name(node) == "Tool":
            given = {word.arg: word.value for word in node.keywords if word.arg}
            if "description" in given and (name := _name(source, given.get("name"))):
                yield name, ast.Dict([ast.Constant(key) for key in given], list(given.values()))


def with_model(source: PythonSource, tool: Tool, entries: Mapping[str, ast.expr]) -> Tool:
    """Adds the parameters of a schema that is written `Model.model_json_schema()`."""
    match entries.get("inputSchema") or entries.get("input_schema"):
        case ast.Call(func=ast.Attribute(value=ast.Name(id=model), attr="model_json_schema")):
            schema, described = _schema(source, tool.name, _fields(source, model))
            own = (*tool.descriptions, *described)
            return Tool(name=tool.name, text=tool.text, parameters=schema, descriptions=own)
    return tool


def _last_name(node: ast.expr | None) -> str | None:
    match node:
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _last_name(inner)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Constant(value=str() | None as value):
            return str(value)
    return None


def _options(decorator: ast.expr) -> dict[str, ast.expr]:
    if not isinstance(decorator, ast.Call):
        return {}
    is_method = isinstance(decorator.func, ast.Attribute)
    order = ("name", "title", "description") if is_method else ("name", "description")
    given = dict(zip(order, decorator.args, strict=False))
    given |= {word.arg: word.value for word in decorator.keywords if word.arg}
    return {k: v for k, v in given.items() if not isinstance(v, ast.Constant) or v.value}


def _name(source: PythonSource, node: ast.expr | None) -> str | None:
    """A string, a constant, or a member of an enum of this module."""
    match node and source.resolved(node):
        case ast.Constant(value=str(name)):
            return name
        case ast.Attribute(value=ast.Attribute() as member, attr="value"):
            return _name(source, member)
        case ast.Attribute(value=ast.Name(id=owner), attr=member):
            for statement in _body_of(source, owner):
                match statement:
                    case ast.Assign(targets=[ast.Name(id=key)], value=ast.Constant() as value):
                        if key == member:
                            return _name(source, value)
    return None


def _body_of(source: PythonSource, name: str) -> list[ast.stmt]:
    classes = (n for n in source.tree.body if isinstance(n, ast.ClassDef) and n.name == name)
    return next((found.body for found in classes), [])


def _fields(source: PythonSource, model: str) -> list[_Parameter]:
    return [
        _Parameter(node.target.id, node.annotation, node.value)
        for node in _body_of(source, model)
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
    ]


def _tool(source: PythonSource, function: Function, given: dict[str, ast.expr]) -> Iterator[Tool]:
    name = _name(source, given["name"]) if "name" in given else function.name
    if name is None:
        own = Description(
            name=function.name, tool=function.name, literal=None, reason="is named at run time"
        )
        yield Tool(name=function.name, text="", parameters={"type": "object"}, descriptions=(own,))
        return
    own = _description(source, name, name, given.get("description", function))
    schema, described = _schema(source, name, _parameters(function.args))
    text = own.literal.value if own.literal else ""
    yield Tool(
        name=name, text=text, parameters=schema, descriptions=(own, *described), is_registered=True
    )


def _description(
    source: PythonSource, name: str, tool: str, node: ast.expr | Function
) -> Description:
    try:
        literal = source.literal(node) if isinstance(node, ast.expr) else source.docstring(node)
    except NotLiteral as why:
        return Description(name=name, tool=tool, literal=None, reason=str(why))
    return Description(name=name, tool=tool, literal=literal)


def _parameters(arguments: ast.arguments) -> list[_Parameter]:
    plain = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(plain) - len(arguments.defaults)), *arguments.defaults]
    pairs = zip([*plain, *arguments.kwonlyargs], [*defaults, *arguments.kw_defaults], strict=True)
    return [
        _Parameter(item.arg, item.annotation, default)
        for item, default in pairs
        # The server fills these in, and the model never sees them.
        if item.arg not in ("self", "cls")
        and "Context" not in map(_last_name, _members(item.annotation))
    ]


def _schema(
    source: PythonSource, tool: str, parameters: list[_Parameter]
) -> tuple[dict[str, Any], list[Description]]:
    properties, required, described = {}, [], []
    for parameter in parameters:
        annotation, extras = parameter.annotation and source.resolved(parameter.annotation), []
        match annotation:
            case ast.Subscript(slice=ast.Tuple(elts=[inner, *more])):
                if _last_name(annotation) == "Annotated":
                    annotation, extras = inner, more
        schema, default, text = _type(annotation), parameter.default, None
        for extra in (*extras, default):
            if isinstance(extra, ast.Call) and _last_name(extra) == "Field":
                given = dict(zip(("default",), extra.args, strict=False))
                given |= {word.arg: word.value for word in extra.keywords if word.arg}
                text = given.get("description", text)
                if extra is default or default is None:
                    default = given.get("default") or given.get("default_factory")
        if text:
            described.append(_description(source, f"{tool}.{parameter.name}", tool, text))
            schema["description"] = literal.value if (literal := described[-1].literal) else ""
        properties[parameter.name] = schema
        if default is None or ast.unparse(default) == "...":
            required.append(parameter.name)
    return {"type": "object", "properties": properties, "required": required}, described


def _members(annotation: ast.expr | None) -> list[ast.expr]:
    """Of a union. Any other type is its own one member."""
    match annotation:
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            return _members(left) + _members(right)
        case ast.Subscript(slice=inner) if _last_name(annotation) == "Optional":
            return [*_members(inner), ast.Constant(None)]
    return [annotation] if annotation else []


def _type(annotation: ast.expr | None) -> dict[str, Any]:
    """As much of its JSON Schema as the words show. An unknown type allows any value."""
    if len(members := _members(annotation)) > 1:
        return {"anyOf": [_type(member) for member in members]}
    name, inner = _last_name(annotation), getattr(annotation, "slice", None)
    if name == "Literal" and inner:
        choices = inner.elts if isinstance(inner, ast.Tuple) else [inner]
        return {"enum": [choice.value for choice in choices if isinstance(choice, ast.Constant)]}
    if (kind := _JSON_TYPES.get(name or "")) == "array":
        return {"type": kind, "items": _type(inner)}
    return {"type": kind} if kind else {}
