"""A case's world, from the tool results that a history recorded."""

import glob
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from evolution.cases.history.exchange import Exchange, Ran
from evolution.domain.world import Recorded, StandIn

# A stand-in takes the place of its program for every call, so these are left to run for real.
_LOCAL = frozenset(
    shlex.split(
        "alias awk basename bash cat cd chmod command cp cut date diff dirname du echo env eval "
        "exec exit export false file find for grep head if jq kill ln ls mkdir mv nl node printf "
        "pwd python python3 read rg rm sed set sh sleep sort source stat sudo tail tar tee test "
        "time timeout touch tr true type uniq unset wc which while xargs zsh"
    )
)
_WRITERS = ("write_file", "patch")
_NEVER_REPLAYED = (*_WRITERS, "read_file", "skill_view", "skills_list", "skill_manage")
_AROUND = re.compile(r"^\s*cd\s+\S+\s*&&|\s2>(?:&1|/dev/null)|\|\s*(?:cat|(?:head|tail)[-\w ]*)$")


def stand_ins(turns: Sequence[Exchange]) -> tuple[StandIn, ...]:
    """Each command as it was run, and then the same with any other flags."""
    exact: dict[str, StandIn] = {}
    loose: dict[str, StandIn] = {}
    for ran in (ran for turn in turns for ran in turn.ran):
        words = _one_command(ran.command)
        if not words or words[0] in _LOCAL:
            continue
        line = glob.escape(" ".join(words))
        exact.setdefault(line, _answer(line, ran))
        stem = list(takewhile(lambda word: not word.startswith("-"), words))
        if len(stem) > 1 and not ran.exit:
            for match in (start := glob.escape(" ".join(stem)), f"{start} *"):
                loose.setdefault(match, _answer(match, ran))
    longest_first = sorted(loose.keys() - exact.keys(), key=lambda match: (-len(match), match))
    return *exact.values(), *(loose[match] for match in longest_first)


def files(turns: Sequence[Exchange]) -> dict[str, str]:
    """Those that the agent read from its own folder, unless it also wrote them."""
    written = {
        str(call.arguments.get("path"))
        for turn in turns
        for call in turn.tool_calls
        if call.name in _WRITERS
    }
    found: dict[str, str] = {}
    for name, text in _contents(turns):
        path = PurePosixPath(name)
        is_inner = not path.is_absolute() and not {"..", ".git", "SKILL.md"} & set(path.parts)
        clashes = any(
            path.is_relative_to(o) or PurePosixPath(o).is_relative_to(path) for o in found
        )
        if is_inner and re.fullmatch(r"[\w./ -]*\w", name) and name not in written and not clashes:
            found[str(path)] = text
    return found


def recorded(turns: Sequence[Exchange]) -> tuple[Recorded, ...]:
    """The results that neither a stand-in nor a file gives."""

    def is_needed(call: Recorded) -> bool:
        if call.tool == "read_file":
            path = str(call.arguments.get("path"))
            return path.startswith(("/", "~")) and "/skills/" not in path
        words = _one_command(str(call.arguments.get("command", "")))
        return call.tool not in _NEVER_REPLAYED and not (words and words[0] not in _LOCAL)

    return tuple(call for turn in turns for call in turn.recorded if is_needed(call))


def _contents(turns: Sequence[Exchange]) -> Iterator[tuple[str, str]]:
    for turn in turns:
        yield from turn.read.items()
        for ran in turn.ran:
            words = _one_command(ran.command)
            if len(words) == 2 and words[0] == "cat" and not ran.exit:
                yield words[1], ran.output


def _answer(match: str, ran: Ran) -> StandIn:
    text = ran.output and ran.output.removesuffix("\n") + "\n"
    return StandIn(match, stderr=text, exit=ran.exit % 256) if ran.exit else StandIn(match, text)


def _one_command(line: str) -> list[str]:
    """Its words. None for a line of several, whose output cannot be shared out among them."""
    line = _AROUND.sub("", line.strip()).strip()
    if re.search(r"[;&|<>()\n]", re.sub(r"'[^']*'|\"[^\"]*\"", "", line)) or re.search(
        "[$`]", line
    ):
        return []
    try:
        words = shlex.split(line)
    except ValueError:
        return []
    return words if words and re.fullmatch(r"\w[\w.+-]*", words[0]) else []
