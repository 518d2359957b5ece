"""Whether a case's `assert` holds of a rollout, for every type that needs no judge."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from unicodedata import normalize

from evolution.domain.rollout import Reply
from evolution.domain.world import Assertion
from evolution.system.left_behind import matching, text_at, within
from evolution.text.lines import shorten, with_line_feeds
from evolution.text.shell import fits, simple_commands

COMPLAINED_OF = " That is what the person complains of."
_SHOULD = {
    "equals": "equal",
    "contains": "contain",
    "icontains": "contain, in any letter case,",
    "regex": "match the regex",
    "is-json": "be JSON",
}


def failure(assertion: Assertion, reply: Reply, folder: Path) -> str | None:
    """What is wrong, in words for a proposer. None if it holds."""
    kind, value, path = assertion.kind, assertion.value, assertion.path
    should = "should not" if assertion.is_negated else "should"
    shown = shorten(value, 500)  # With its backslashes doubled, a regex would be another.
    quoted = f'"{shown}"' if kind == "regex" else json.dumps(shown, ensure_ascii=False)
    if kind == "ran":
        holds = any(fits(line, value.strip()) for line in command_lines(reply))
        wanted = f"The agent {should} run {quoted}."
    elif kind == "file-exists":
        holds = any(within(folder, name) for name in matching(folder, path or value))
        wanted = f"The file {path or value} {should} exist."
    else:
        found = (text_at(folder, name) for name in matching(folder, path)) if path else [reply.text]
        texts = [_as_seen(text) for text in found if text is not None]
        holds = any(_OF_TEXT[kind](text, _as_seen(value)) for text in texts)
        what = _SHOULD[kind] + ("" if kind == "is-json" else f" {quoted}")
        wanted = f"{f'The file {path}' if path else 'The reply'} {should} {what}."
        wanted += " There is no such file." if not texts else ""
    return wanted + COMPLAINED_OF * assertion.complaint if holds == assertion.is_negated else None


def command_lines(reply: Reply) -> Iterator[str]:
    yield from (call.line for call in reply.stand_in_calls)
    for command in reply.commands:
        yield command.strip()
        if command not in reply.watched:  # Those are words already, and hold no shell.
            yield from simple_commands(command)


def _as_seen(text: str) -> str:
    """Line ends, and whether an accent is a character of its own, depend on who saved it."""
    return normalize("NFC", with_line_feeds(text))


def _is_json(text: str, _: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # NaN is not JSON, and is no int.
    except (ValueError, RecursionError):
        return False
    return True


_OF_TEXT: dict[str, Callable[[str, str], bool]] = {
    "equals": lambda text, value: text.strip() == value.strip(),
    "contains": lambda text, value: value in text,
    "icontains": lambda text, value: value.casefold() in text.casefold(),
    "regex": lambda text, value: bool(re.search(value, text) or re.search(value, text.strip())),
    "is-json": _is_json,
}
