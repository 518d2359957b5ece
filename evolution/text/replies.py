"""Read what a model wrote. Where the meaning is in doubt, raise rather than guess."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from evolution.text.nested import MAX_NESTING, shallow

MAX_REPLY_CHARS = 1_000_000


class Unreadable(ValueError):
    """The reply does not hold what was asked for."""


_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>(?:.*?</\1>|(?P<open>.*))", re.DOTALL)
# Some chat templates open the thinking themselves, so the reply holds only its end.
_THINKING_END = re.compile(r"^</think>[ \t\r]*$", re.MULTILINE)
_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_SCORE = re.compile(
    rf"\bscore\b[\"'*\s]*+[:=>][\"'*\s]*+(?P<value>{_NUMBER})(?P<more>[,.–-]\d)?"
    rf"[* \t]*+(?:(?P<percent>%)|\(?(?:/|(?:out )?of)\s*(?P<scale>{_NUMBER}))?",
    re.IGNORECASE,
)
_OBJECT_START = re.compile(r"""\{\s*["']""")
_PIECE = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[{}]""", re.DOTALL)


def without_thinking(reply: str) -> str:
    """Drop thinking from the start only: other tags may be the reply's subject."""
    thinking = _THINKING.match(reply)
    if not thinking:
        end = _THINKING_END.search(reply)
        before = reply[: end.start()] if end else ""
        is_subject = "<think>" in before or before.count("```") % 2
        return reply[end.end() :].lstrip() if end and not is_subject else reply
    if thinking["open"] is not None:
        raise Unreadable("the model was still thinking when its reply ended")
    return reply[thinking.end() :].lstrip()


def read_score(reply: str) -> tuple[float, str]:
    """A judge's score from 0 to 1, and its feedback."""
    feedback, rest = bounded(reply).strip(), reply
    if field := re.search(r'"feedback"\s*:\s*(?=")', reply):
        with contextlib.suppress(ValueError):
            feedback, end = json.JSONDecoder(strict=False).raw_decode(reply, field.end())
            rest = reply[: field.start()] + reply[end:]  # Feedback may quote a score.
    scores = {_as_fraction(found) for found in _SCORE.finditer(rest)}
    if not scores and re.fullmatch(_NUMBER, reply.strip()):
        scores = {float(reply)}
    if len(scores) != 1:
        raise Unreadable("it holds several scores" if scores else "it holds no score")
    score = scores.pop()
    if not 0 <= score <= 1:
        raise Unreadable(f"its score of {score:g} is not between 0 and 1")
    return score, feedback


def bounded(reply: str) -> str:
    if len(reply) > MAX_REPLY_CHARS:
        raise Unreadable(f"it is over the limit of {MAX_REPLY_CHARS:,} characters")
    return reply


def _as_fraction(found: re.Match[str]) -> float:
    if found["more"]:
        raise Unreadable("its score is not one plain number")
    scale = 100.0 if found["percent"] else float(found["scale"] or 1)
    if scale <= 0:
        raise Unreadable("its score has no usable scale")
    return float(found["value"]) / scale


def read_objects(reply: str, key: str) -> list[dict[str, Any]]:
    """Every whole object that has `key`, however it is wrapped. One that is cut off is left out."""
    found, position, reply = list[dict[str, Any]](), 0, reply[:MAX_REPLY_CHARS]
    while start := _OBJECT_START.search(reply, position):
        value, end = _object_at(reply, start.start())
        found += _holding(value, key)
        position = start.end() if value is None else end
    return found


def _object_at(reply: str, start: int) -> tuple[Any, int]:
    """Its end is found first, as a repair would also close an object that was cut off."""
    depth = 0
    for piece in _PIECE.finditer(reply, start):
        depth += {"{": 1, "}": -1}.get(piece[0], 0)
        if depth > MAX_NESTING:  # A model in a loop, whose every brace would be read to the end.
            return None, start
        if depth == 0:
            break
    else:
        return None, start
    text = reply[start : piece.end()]
    for parse in (partial(json.loads, strict=False), ast.literal_eval, _repaired):
        with (
            contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return shallow(parse(text)), piece.end()
    return None, start


def _repaired(text: str) -> Any:
    import json_repair

    return json_repair.loads(text, skip_json_loads=True)


def _holding(value: Any, key: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and key in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _holding(item, key)
