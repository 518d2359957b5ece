"""Claude Code's transcripts."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evolution.cases.history.steps import (
    Asked,
    Called,
    Failed,
    Loaded,
    Printed,
    Read,
    Said,
    Step,
    as_mapping,
    parts_of,
    text_of,
    without_line_numbers,
)
from evolution.cases.history.transcripts import Record, time_of

_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>")
_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_INJECTED = re.compile(r"<(system-reminder|ide_\w+)>.*?</\1>", re.DOTALL)
_EXIT = re.compile(r"Exit code (\d{1,3})\n?")
_NOT_TYPED = ("<local-command-", "<bash-", "<task-notification", "[Request interrupted")


def files() -> list[Path]:
    """Sub-agents' files lie deeper, and are left out."""
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    return sorted(home.glob("projects/*/*.jsonl"))


def steps(records: Iterable[Record]) -> Iterator[Step]:
    launched: dict[str, Called] = {}
    # A built-in command has the same tags as a skill's, but no skill text follows it.
    command: tuple[Step, ...] = ()
    for record in filter(_is_a_persons, records):
        content = as_mapping(record.get("message")).get("content")
        parts, text = parts_of(content), text_of(content)
        results = [part for part in parts if part.get("type") == "tool_result"]
        if record.get("type") == "assistant":
            command = ()
            if text and not record.get("isApiErrorMessage"):
                yield Said(text)
            yield from _calls(parts, launched)
        elif results:
            yield from _outcomes(results, launched)
        elif text.startswith(_NOT_TYPED):
            command = ()
        elif record.get("isMeta"):
            yield from command
            command = ()
        elif text.startswith("<command-") and (named := _COMMAND.search(text)):
            typed = _ARGUMENTS.search(text)
            asked = Asked(typed[1].strip() if typed else "", time_of(record))
            command = asked, Loaded(_without_plugin(named[1]))
        elif text := _INJECTED.sub("", text).strip():
            command = ()
            yield Asked(text, time_of(record))


def _is_a_persons(record: Record) -> bool:
    return (
        record.get("type") in ("user", "assistant")
        and not (record.get("isSidechain") or record.get("isCompactSummary"))
        and not str(record.get("entrypoint")).startswith("sdk")
    )


def _calls(parts: Iterable[Record], launched: dict[str, Called]) -> Iterator[Step]:
    for part in parts:
        if part.get("type") == "tool_use":
            called = Called(str(part.get("id")), str(part.get("name")), part.get("input"))
            launched[called.id] = called
            yield called


def _outcomes(results: Iterable[Record], launched: dict[str, Called]) -> Iterator[Step]:
    for result in results:
        call_id = str(result.get("tool_use_id"))
        called = launched.pop(call_id, Called(call_id, "", None))
        text, has_failed = text_of(result.get("content")), bool(result.get("is_error"))
        if called.name == "Bash":
            status = _EXIT.match(text) if has_failed else None
            if status or not has_failed:  # Any other failure is a refusal to run it.
                yield Printed(
                    call_id, text[status.end() if status else 0 :], int(status[1]) if status else 0
                )
        if has_failed:
            yield Failed(call_id, text or "failed")
        elif called.name == "Skill":
            yield Loaded(_without_plugin(str(as_mapping(called.arguments).get("skill"))), call_id)
        elif called.name == "Read":
            yield Read(call_id, without_line_numbers(_INJECTED.sub("", text)))


def _without_plugin(name: str) -> str:
    return name.rpartition(":")[2].lstrip("/")
