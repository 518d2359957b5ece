"""What a rollout did, within a bound and without secrets: to store, and to show to a model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evolution.domain.case import Turn
from evolution.domain.rollout import Reply, ToolCall
from evolution.domain.world import FileChange, StandInCall
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

MAX_KEPT_CHARS = 8000
_MAX_KEPT = 50
_MAX_SECTION_CHARS = 16_000


def fit_to_store(reply: Reply) -> Reply:
    calls, files = reply.tool_calls[:_MAX_KEPT], reply.files[:_MAX_KEPT]
    result_chars = _fair_share([call.result or "" for call in calls], _MAX_SECTION_CHARS)
    file_chars = _fair_share([file.text or "" for file in files], _MAX_SECTION_CHARS)

    def cleaned(call: ToolCall) -> ToolCall:
        arguments = {
            scrub(str(name)): _clean(v if isinstance(v, str) else json.dumps(v), 500)
            for name, v in list(call.arguments.items())[:20]
        }
        error = call.error and _clean(str(call.error), 500)
        result = call.result and _clean(call.result, result_chars)
        return ToolCall(scrub(call.name)[:200], arguments, error, result)

    return replace(
        reply,
        text=_clean(reply.text, MAX_KEPT_CHARS),
        tool_calls=tuple(map(cleaned, calls)),
        earlier=tuple(Turn(_clean(t.request, 2000), _clean(t.reply, 2000)) for t in reply.earlier),
        stand_in_calls=tuple(
            StandInCall(_clean(call.line, 300), call.answered, _clean(call.output, 300))
            for call in reply.stand_in_calls[: 4 * _MAX_KEPT]
        ),
        watched=tuple(_clean(line, 300) for line in reply.watched[:_MAX_KEPT]),
        account="",
        files=tuple(
            FileChange(_clean(f.path, 300), f.change, f.text and _clean(f.text, file_chars))
            for f in files
        ),
    )


def what_it_did(reply: Reply, max_chars: int = 40_000) -> str:
    """The tool calls with their results, the calls to stand-ins, and the files. May be empty."""
    sections = [_earlier(reply), _calls(reply), _stand_in_calls(reply), _files(reply)]
    entries = [scrub(entry) for section in sections for entry in _both_ends(list(section))]
    share = _fair_share(entries, max_chars)
    return "\n".join(shorten(entry, share) for entry in entries)


def _earlier(reply: Reply) -> Iterator[str]:
    for number, turn in enumerate(reply.earlier, 1):
        yield f"[its reply to message {number}: {turn.reply}]"


def _calls(reply: Reply) -> Iterator[str]:
    for call in reply.tool_calls:
        yield f"[called {call.name}: {json.dumps(call.arguments, ensure_ascii=False)}]"
        if call.error:
            yield f"[it failed: {call.error}]"
        elif call.result is not None:
            yield f"[it gave: {call.result}]"


def _stand_in_calls(reply: Reply) -> Iterator[str]:
    for call in reply.stand_in_calls:
        if not call.answered:
            yield f"[ran {call.line}, which had no answer]"
        elif call.output and not any(made.result for made in reply.tool_calls):
            yield f"[ran {call.line}, which gave: {call.output}]"
        else:
            yield f"[ran {call.line}]"
    yield from (f"[ran {line}]" for line in reply.watched if line in reply.commands)


def _files(reply: Reply) -> Iterator[str]:
    for file in reply.files:
        held = "" if file.text is None else f":\n{file.text}"
        yield f"[{file.change} the file {file.path}{held}]"


def _both_ends(entries: list[str]) -> list[str]:
    if (extra := len(entries) - 2 * _MAX_KEPT) <= 0:
        return entries
    return [*entries[:_MAX_KEPT], f"[{extra:,} more left out]", *entries[-_MAX_KEPT:]]


def _fair_share(texts: Sequence[str], max_chars: int) -> int:
    """The length to cut the longest to, so that one huge text crowds out no other."""
    for done, length in enumerate(sorted(map(len, texts))):
        if length * (len(texts) - done) > max_chars:
            return max(max_chars // (len(texts) - done), 60)
        max_chars -= length
    return max(map(len, texts), default=0)


def _clean(text: str, max_chars: int) -> str:
    return shorten(scrub(text), max_chars)
