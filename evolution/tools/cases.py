"""Cases for tool choice: written around confusable pairs, or taken from history."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from evolution.cases import sessiondb
from evolution.cases.history.exchange import Exchange
from evolution.cases.history.stream import exchanges
from evolution.cases.spec import CaseSpec
from evolution.domain.case import Case
from evolution.domain.progress import Note, Progress
from evolution.domain.rollout import ToolCall
from evolution.text.lines import shorten, words
from evolution.tools.guards import NONE
from evolution.tools.schema import Tool
from evolution.tools.target import ToolsTarget

_MOST_PAIRS = 12
"""Spread over more, no tool would have enough held-out cases to be guarded."""
_SUBJECT_CHARS = 50_000
_NO_TOOL_SHARE = 0.25
# Hermes's own descriptions tell the model to leave these programs to these tools.
_BETTER_THAN_SHELL = dict.fromkeys(("grep", "rg", "find"), "search_files") | dict.fromkeys(
    ("cat", "head", "tail"), "read_file"
)


def case_spec(target: ToolsTarget) -> CaseSpec:
    tools = target.tools(target.base)
    each = max(100, _SUBJECT_CHARS // len(tools) - 150)
    angles = [
        f"four requests for {first} and four for {second}, worded so that the two are easy to "
        "confuse, and two on the same subject that need no tool"
        for first, second in confusable_pairs(target)
    ]
    return CaseSpec(
        subject="\n\n".join(f"{tool.signature}: {shorten(tool.text, each)}" for tool in tools),
        goal="The agent is offered all these tools at once. Write requests for which exactly one "
        "of them is the right first call, or none is needed. No request names its tool.",
        scored_by="expected_tool",
        angles=tuple(angles) or ("requests that need the tool, and near misses that do not",),
        tools=tuple(tool.name for tool in tools),
    )


def confusable_pairs(target: ToolsTarget) -> list[tuple[str, str]]:
    """Tools that warn against one another come first, then those with the most alike words."""
    tools = {tool.name: tool for tool in target.tools(target.base) if tool.text}
    tools = tools or {tool.name: tool for tool in target.tools(target.base)}
    vectors = _word_vectors(list(tools.values()))

    def likeness(pair: tuple[str, str]) -> float:
        first, second = (vectors[name] for name in pair)
        warnings = sum(_warns_of(tools[one], other) for one, other in (pair, pair[::-1]))
        return warnings + sum(weight * second.get(word, 0) for word, weight in first.items())

    wanted = set(target.only or tools)
    ranked = sorted((p for p in combinations(tools, 2) if wanted & set(p)), key=likeness)[::-1]
    # Each tool with its nearest neighbour; a tool that was asked for, with its nearest three.
    most, seen, chosen = (3 if target.only else 1), Counter[str](), []
    for pair in ranked:
        if any(name in wanted and seen[name] < most for name in pair):
            seen.update(pair)
            chosen.append(pair)
    return chosen[:_MOST_PAIRS]


def mined_cases(target: ToolsTarget, progress: Progress, note: Note) -> list[Case]:
    """Only requests that open a conversation, since later ones may not stand alone."""
    progress.stage("Reading the history")

    def called(exchange: Exchange) -> str | None:
        return _right_tool(exchange, target.homes) if exchange.turn == 0 else None

    with_tool = sessiondb.newest(exchanges(note, keep=lambda e: called(e) not in (None, NONE)))
    without = sessiondb.newest(
        exchanges(lambda _: None, keep=lambda e: called(e) == NONE),
        math.ceil(_NO_TOOL_SHARE * len(with_tool)),
    )
    if with_tool:
        note(
            "A case from history expects the tool that worked then, or the one that you asked "
            "for instead. A poor choice that went unnoticed is taken as right."
        )
    # Redaction may have changed what the label rests on.
    labelled = ((exchange, called(exchange)) for exchange in with_tool + without)
    return [sessiondb.case_of(exchange, expected_tool=tool) for exchange, tool in labelled if tool]


def _right_tool(exchange: Exchange, known: Collection[str]) -> str | None:
    """None where history does not tell."""
    calls = exchange.tool_calls
    if exchange.corrected:
        named = set(re.findall(r"[\w-]+", exchange.follow_up)).intersection(known)
        named -= {_plain_name(call, known) for call in calls[:1]}
        return named.pop() if len(named) == 1 else None
    if not calls:
        return NONE if exchange.reply and not exchange.skills else None
    worked = next((call for call in calls if not call.error), None)
    if worked is None:
        return None
    name = _plain_name(worked, known)
    simple = re.fullmatch(r"(\w+) [^|;&<>]*", str(worked.arguments.get("command", "")))
    if name == "terminal" and simple and _BETTER_THAN_SHELL.get(simple[1]) in known:
        return _BETTER_THAN_SHELL[simple[1]]
    return name


def _plain_name(call: ToolCall, known: Collection[str]) -> str | None:
    """Agents put `mcp` and the server's name before an MCP tool's."""
    if call.name in known:
        return call.name
    ends = (
        name for name in known if call.name.startswith("mcp_") and call.name.endswith(f"_{name}")
    )
    return max(ends, key=len, default=None)


def _warns_of(tool: Tool, other: str) -> bool:
    name = rf"\b{re.escape(other)}\b"
    either_way = rf"\b(?:instead of|rather than|prefer)\b[^.\n]*{name}|{name}[^.\n]* instead"
    return bool(re.search(either_way, tool.text, re.IGNORECASE))


def _word_vectors(tools: Sequence[Tool]) -> dict[str, Mapping[str, float]]:
    """Of unit length. A word that few tools have weighs more."""
    held = {
        tool.name: sorted(set(words(f"{tool.name} {tool.text}".replace("_", " "))))
        for tool in tools
    }
    spread = Counter(word for own in held.values() for word in own)
    vectors: dict[str, Mapping[str, float]] = {}
    for name, own in held.items():
        weights = [math.log(1 + len(tools) / spread[word]) for word in own]
        length = math.hypot(*weights)
        vectors[name] = {word: weight / length for word, weight in zip(own, weights, strict=True)}
    return vectors
