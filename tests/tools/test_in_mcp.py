"""Descriptions in an MCP server's Python source, against what the real SDK serves."""

import asyncio
import inspect

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolution.domain.candidate import Candidate, Origin
from evolution.tools.find import load
from evolution.tools.target import ToolsTarget

SERVER = '''\
from typing import Annotated, Literal

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

mcp = MCPServer("yard")
WEIGH = "Weigh a parcel."


@mcp.tool()
async def route(
    item: Annotated[str, Field(description="What is sent.")],
    ctx: Context,
    speed: Literal["slow", "fast"] = Field("slow", description='How soon.'),
    tags: list[str] | None = None,
) -> str:
    """
    Find the dock (é).

      Never for returns.
    """  # the yard's own
    return item


@mcp.tool(name="weigh", description=WEIGH)
def _weigh(grams: int):
    """Not what the model sees."""


def cancel(order: int):
    \'\'\'Cancel an order.\'\'\'


class Desk:
    def hold(self, order: int):
        """Hold an order."""


mcp.add_tool(cancel)
mcp.add_tool(Desk().hold)


@mcp.tool()
def bare(): ...


@mcp.prompt()
def greeting():
    """No tool."""
'''
LOW_LEVEL = """\
from mcp import types

class Names(str, Enum):
    STATUS = "status"

class Status(BaseModel):
    path: str = Field(..., description="The repository.")

def list_tools():
    return [
        types.Tool(name=Names.STATUS, description="Show it.",
            inputSchema=Status.model_json_schema()),
        types.Tool(name="log", description="List commits.", inputSchema={
            "type": "object", "properties": {"n": {"description": "How many."}}}),
    ]
"""


def target_of(source, tmp_path):
    (tmp_path / "server.py").write_bytes(source.encode())
    return load(str(tmp_path / "server.py"), None, (), lambda _: None)


def served(source):
    exec(source, names := {"__name__": "server"})
    return {tool.name: tool for tool in asyncio.run(names["mcp"].list_tools())}


def test_every_text_is_the_one_that_the_sdk_serves_before_and_after_an_edit(tmp_path):
    pytest.importorskip("mcp")
    target = target_of(SERVER, tmp_path)
    assert set(target.evolvable) == {
        "route",
        "route.item",
        "route.speed",
        "weigh",
        "cancel",
        "hold",
    }
    edits = {name: f'New "{name}".\nC:\\dock' for name in target.evolvable}

    for version in (target.base, target.with_parts(target.base, edits)):
        real, parts = served(version.files["server.py"].decode()), target.parts(version)
        assert not list(target.refusals(version))
        for name, text in parts.items():
            tool, _, parameter = name.partition(".")
            if parameter:
                assert real[tool].input_schema["properties"][parameter]["description"] == text
            else:
                assert inspect.cleandoc(real[tool].description) == text
        for tool in target.tools(version):
            schema = real[tool.name].input_schema
            assert list(tool.parameters["properties"]) == list(schema["properties"])
            assert tool.parameters["required"] == schema.get("required", [])
    assert parts == edits


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_docstring_keeps_its_layout_and_no_other_byte_moves(tmp_path, ending):
    target = target_of(SERVER.replace("\n", ending), tmp_path)
    text = target.parts(target.base)["route"].replace("(é).", "(é).\nFor glass too.")

    edited = target.with_parts(target.base, {"route": text})

    wanted = SERVER.replace("(é).\n", "(é).\n    For glass too.\n").replace("\n", ending)
    assert edited.files["server.py"] == wanted.encode()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text("a \t\n\"'\\{é", min_size=1).map(str.strip).filter(bool))
def test_any_text_comes_back_from_a_docstring(text):
    base = Candidate({"s.py": SERVER.encode()})
    target = ToolsTarget("s", Origin("."), base, dict.fromkeys(("route", "cancel"), "s.py"))
    edited = target.with_parts(base, {"route": text, "cancel": text})
    assert target.parts(edited)["route"] == target.parts(edited)["cancel"] == text
    assert not list(target.refusals(edited))


def test_a_repository_is_searched_for_its_server_but_not_its_tests(project):
    project.commit({"src/yard/git.py": LOW_LEVEL, "tests/test_yard.py": SERVER})

    target = load(None, project.repo, (), lambda _: None)

    assert target.parts(target.base) == {
        "status": "Show it.",
        "status.path": "The repository.",
        "log": "List commits.",
        "log.n": "How many.",
    }
