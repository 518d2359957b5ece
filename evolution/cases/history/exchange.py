"""One request from a history, and what came of it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evolution.cases.history.steps import as_mapping
from evolution.domain.rollout import ToolCall
from evolution.domain.world import Recorded
from evolution.text.lines import shorten
from evolution.text.personal import redactor

_MAX_REPLY_CHARS, _MAX_DETAIL_CHARS = 8000, 300
# Far more is searched than is kept, so that the cut cannot leave the start of a key behind.
_SEARCHED_CHARS = 4000
_MAX_DEPTH = 20


@dataclass(frozen=True, slots=True)
class Ran:
    """A shell command, and what it printed."""

    command: str
    output: str
    exit: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    agent: str
    """hermes, claude or codex."""
    conversation: str
    """An opaque name, the same before and after the conversation was compressed."""
    turn: int
    """From 0, for the request that opens the conversation."""
    at: float
    """When it was asked, in seconds since 1970."""
    request: str
    """Empty where the person named a skill and said no more."""
    reply: str
    skills: tuple[str, ...]
    """Those that were loaded for this request."""
    tool_calls: tuple[ToolCall, ...]
    ran: tuple[Ran, ...] = ()
    read: Mapping[str, str] = field(default_factory=dict)
    """The files that the agent read, as they were."""
    recorded: tuple[Recorded, ...] = ()
    follow_up: str = ""
    """What the person said next."""
    corrected: bool = False
    """Whether the follow-up is worded like a correction. Only English is recognised."""
    later: tuple["Exchange", ...] = ()
    """Where a skill was loaded: the turns that follow, until another skill or subject comes up."""

    @property
    def turns(self) -> tuple["Exchange", ...]:
        return self, *self.later

    @property
    def corrected_at(self) -> int | None:
        """The first of the turns whose reply was corrected."""
        return next((n for n, turn in enumerate(self.turns) if turn.corrected), None)

    @property
    def correction(self) -> str:
        return "" if self.corrected_at is None else self.turns[self.corrected_at].follow_up

    def without_results(self) -> "Exchange":
        later = tuple(turn.without_results() for turn in self.later)
        return replace(self, ran=(), read={}, recorded=(), later=later)

    def redacted(self) -> "Exchange":
        """Without secrets and personal details, and with long replies and arguments cut."""
        return self._through(redactor(text for turn in self.turns for text in turn._texts()))

    def _texts(self) -> Iterator[str]:
        yield from (self.request, self.reply, self.follow_up, *self.read, *self.read.values())
        for call in self.tool_calls:
            for value in (*call.arguments.values(), call.error or ""):
                yield _as_text(value)[:_SEARCHED_CHARS]
        for ran in self.ran:
            yield from (ran.command, ran.output)
        for call_made in self.recorded:
            # Decoded too, as a password between escaped quotes would not be recognised.
            yield from (
                call_made.result,
                *_strings_in([call_made.arguments, as_mapping(call_made.result)]),
            )

    def _through(self, redact: Callable[[str], str]) -> "Exchange":
        def brief(value: Any) -> str:
            return redact(_as_text(value)[:_SEARCHED_CHARS])[:_MAX_DETAIL_CHARS]

        calls = tuple(
            ToolCall(
                brief(call.name),
                {brief(name): brief(value) for name, value in call.arguments.items()},
                call.error and brief(call.error),
            )
            for call in self.tool_calls
        )
        return replace(
            self,
            request=redact(self.request),
            reply=shorten(redact(self.reply), _MAX_REPLY_CHARS),
            follow_up=redact(self.follow_up),
            tool_calls=calls,
            ran=tuple(Ran(redact(ran.command), redact(ran.output), ran.exit) for ran in self.ran),
            read={redact(path): redact(text) for path, text in self.read.items()},
            recorded=tuple(
                Recorded(
                    redact(call.tool), _within(call.arguments, redact), _result(call.result, redact)
                )
                for call in self.recorded
            ),
            later=tuple(turn._through(redact) for turn in self.later),
        )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _strings_in(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, Mapping | list) and depth < _MAX_DEPTH:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(item, depth + 1)
    else:
        yield _as_text(value)


def _within(value: Any, redact: Callable[[str], str], depth: int = 0) -> Any:
    if isinstance(value, Mapping) and depth < _MAX_DEPTH:
        return {redact(name): _within(item, redact, depth + 1) for name, item in value.items()}
    if isinstance(value, list) and depth < _MAX_DEPTH:
        return [_within(item, redact, depth + 1) for item in value]
    text = _as_text(value)
    return value if (redacted := redact(text)) == text else redacted


def _result(text: str, redact: Callable[[str], str]) -> str:
    held = as_mapping(text)
    return _as_text(_within(held, redact)) if held else redact(text)
