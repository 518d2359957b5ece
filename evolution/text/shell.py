"""The simple commands in a line of shell. This reads text, and runs nothing."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile
from posixpath import basename

_MAX_CHARS = 20_000
_HEREDOC = re.compile(r"""<<-?[ \t]*(['"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$""", re.DOTALL | re.MULTILINE)
_WORD = re.compile(
    r"""(?P<comment>\#.*)|(?P<redirect>\d*(?:&?>+|<+)&?)|(?P<end>[;&|()`\n])"""
    r"""|(?:[^\s;&|()`<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\[\s\S])*")+"""
)
_SUBSTITUTED = re.compile(r"\$\(([^()]*)\)")
_LEADING = re.compile(r"if|then|else|elif|do|while|until|time|sudo|env|exec|[!{}]|\w+=[\s\S]*")
_NOT_FOUND = re.compile(
    r"([\w.+-]+): (?:command )?not found$|command not found: ([\w.+-]+)"
    # Dash says this of a missing program if a folder on the PATH is closed to the user.
    r"|sh: \d+: ([\w.+-]+): Permission denied$",
    re.MULTILINE,
)
_WRAPPERS, _OF_A_WRAPPER = ("timeout", "xargs", "nice", "nohup"), re.compile(r"[-\d{]")


def simple_commands(line: str) -> Iterator[str]:
    """Each as its words, unquoted and joined by spaces, starting with the program's bare name."""
    line = _HEREDOC.sub(r"\3", line[:_MAX_CHARS]).replace("\\\n", " ")
    words: list[str] = []
    is_a_target = False
    for token in _WORD.finditer(line + "\n"):
        if token["end"]:
            yield from _commands_in(words)
            words = []
        elif not (token.lastgroup or is_a_target):
            if '"' in token[0]:
                for inner in _SUBSTITUTED.findall(token[0]):
                    yield from simple_commands(inner)
            word = "".join(shlex.split(token[0])) if set("'\"\\") & set(token[0]) else token[0]
            if words or not _LEADING.fullmatch(word):
                words.append(word)
        is_a_target = bool(token["redirect"])


def program_of(command: str) -> str:
    return command.strip().partition(" ")[0]


def fits(command: str, pattern: str) -> bool:
    """The pattern may be written as one types it: with quotes, or with its program's folder."""
    words = pattern
    with suppress(ValueError):
        words = re.sub(r"^[\w./~-]*/(?=\w)", "", " ".join(shlex.split(pattern)))
    return fnmatchcase(command, pattern) or fnmatchcase(command, words)


def programs_not_found(said: str) -> set[str]:
    return {"".join(names) for names in _NOT_FOUND.findall(said[-20_000:])}


def _commands_in(words: list[str]) -> Iterator[str]:
    if not words:
        return
    program = basename(words[0])
    yield " ".join([program, *words[1:]])
    if program in ("sh", "bash", "zsh") and len(words) > 2 and words[1] in ("-c", "-lc"):
        yield from simple_commands(words[2])
    elif program in _WRAPPERS:
        yield from _commands_in(list(dropwhile(_OF_A_WRAPPER.match, words[1:])))
