"""Programs that a skill runs and this machine lacks."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from evolution.check.edition import Edition
from evolution.check.finding import Finding, listed
from evolution.skills.find import FILE_NAME

_BLOCK = re.compile(r"(?ms)^[ \t]*(```|~~~)(\w*)[^\n]*\n(.*?)^[ \t]*\1")
_SHELLS = ("bash", "sh", "shell", "zsh")
_TOLD_TO_RUN = re.compile(
    r"\b(?:(?:[Rr]un|[Ee]xecute):? |(?:[Uu]se|[Cc]all) (?=`[\w-]+ --?\w))`([^`\n]+)`"
)
_NOT_COMMANDS = re.compile(
    r"""(?s)<<-?\s*['"]?(\w+)['"]?.*?(?:\n\s*\1\b|\Z)|\\\n|(?<!\S)#[^\n]*"""
    r"""|"(?:[^"\\]|\\.)*"|'[^']*'|<[^<>\n]*>|\[[^\[\]\n]*\]|\{[^{}\n]*\}"""
)
_COMMAND = re.compile(
    r"(?m)(?:^|&&|\s\|\s|;\s|\$\()[ \t]*(?:\$ |sudo |\w+=[^\s(`]* +)*"
    r"([a-z][a-z0-9_-]+)(?=[ \t]|$)(?! *=)"
)
_OF_THE_SHELL = (
    "alias break case cd command continue declare do done elif else esac eval exec exit export fi "
    "for function if local popd pushd read return set shift source sudo then time trap type ulimit "
    "umask unset until wait while"
)
# A skill offers several ways to install or open something, of which one will do.
_ALTERNATIVES = "apt apt-get brew choco dnf open pacman pip pipx scoop snap winget xdg-open yum"
_IGNORED = frozenset(f"{_OF_THE_SHELL} {_ALTERNATIVES}".split())
_PLATFORM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


def program_findings(skill: Edition) -> Iterator[Finding]:
    """Always a warning: the agent may run on another machine than this check."""
    header = skill.document.table()
    platforms = _names(header.get("platforms"))
    if platforms and _PLATFORM not in platforms:
        return
    text, path = skill.text(FILE_NAME), os.environ.get("PATH", "")
    own = {name.rpartition("/")[2].partition(".")[0] for name in skill.content.files}
    run = [name for name in _run_in(text) if name not in own and f"{name}()" not in text]
    wanted = dict.fromkeys([*_declared(header), *run])
    if missing := [name for name in wanted if not _is_installed(name, path)]:
        yield skill.found(
            "missing_program",
            "warning",
            f"It runs {listed(missing, 8)}, which this machine does not have on PATH. Install "
            "what the agent needs, or correct the skill.",
            at=next(
                (at for n in missing for at in (f"\n{n} ", f"`{n} ") if at in text), missing[0]
            ).strip("`"),
            marks=missing,
        )


def programs_in(script: str) -> list[str]:
    bare = _NOT_COMMANDS.sub(" _ ", script)
    return [name for name in _COMMAND.findall(bare) if name not in _IGNORED]


def _run_in(text: str) -> Iterator[str]:
    for _, language, script in _BLOCK.findall(text):
        prompted = re.findall(r"(?m)^[ \t]*\$ .*", script)  # The other lines are output.
        yield from programs_in("\n".join(prompted) or (script if language in _SHELLS else ""))
    for command in _TOLD_TO_RUN.findall(text):
        if " " in command:
            yield from programs_in(command)


def _declared(table: Mapping[str, Any]) -> Iterator[str]:
    """Hermes's `prerequisites.commands`, and others' `metadata.*.requires.bins`."""
    for key, value in table.items():
        if key in ("prerequisites", "requires") and isinstance(value, dict):
            yield from _names(value.get("commands") or value.get("bins"))
        elif isinstance(value, dict):
            yield from _declared(value)


def _names(value: object) -> list[str]:
    return [v for v in (value if isinstance(value, list) else [value]) if v and isinstance(v, str)]


@lru_cache(maxsize=4096)
def _is_installed(name: str, path: str) -> bool:
    return "\0" not in name and shutil.which(name, path=path) is not None
