"""Codex's rollout files."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evolution.cases.history.steps import (
    Asked,
    Called,
    Edited,
    Failed,
    Loaded,
    Printed,
    Said,
    Step,
    as_mapping,
    text_of,
)
from evolution.cases.history.transcripts import Record, time_of

_NAMED = re.compile(r"<skill>\s*<name>(?:[^<]*:)?([^<]*)</name>")
_INJECTED = re.compile(r"<(\w+)[ >].*</\1>\Z|# AGENTS\.md instructions", re.DOTALL)
# An editor's extension puts the open files, the selection and the attachments first.
_EDITOR_CONTEXT = re.compile(r"\A#+ .*^## My request(?: for Codex)?:\s*", re.DOTALL | re.MULTILINE)
_PRINTED = re.compile(
    r"(?:exited with code|Exit code:) (\d{1,3})\n.*?^Output:\n?", re.DOTALL | re.MULTILINE
)
_FILE = r"skills/(?:[\w.-]+/)*?([\w.-]+)/SKILL\.md"
_READ = re.compile(rf"\b(?:cat|sed|head|nl|less|bat|Get-Content)\b[^|;&>\n]*?{_FILE}")
_WRITE = re.compile(rf"(?:(?:Update|Add) File: |>\s*|\b(?:sed -i|tee)\b[^|;&\n]*?)\S*?{_FILE}")
_FAILURE = re.compile(r'(?:exited with code|^Exit code:|"exit_code":) ?-?[1-9]', re.MULTILINE)


def files() -> list[Path]:
    home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return sorted(
        path
        for folder in ("sessions", "archived_sessions")
        for path in (home / folder).rglob("rollout-*")
        if path.name.endswith((".jsonl", ".jsonl.zst"))
    )


def steps(records: Iterable[Record]) -> Iterator[Step]:
    """A request is stored as an event and as a message, so it waits for the agent's first step."""
    asked, is_event = None, False
    named: list[str] = []
    reading: dict[str, list[str]] = {}
    for record in records:
        payload = as_mapping(record.get("payload"))
        if record.get("type") == "session_meta" and not _is_a_persons(payload):
            return
        role, text = _message(payload)
        if role != "user":
            done = [Said(text)] if text else list(_tool_steps(payload, reading))
            if done:
                yield from _request(asked, named)
                asked, is_event, named = None, False, []
            yield from done
        elif skill := _NAMED.match(text):
            named.append(skill[1])
        elif record.get("type") == "event_msg":
            asked, is_event = Asked(text, time_of(record)), True
        elif text and not is_event and not _INJECTED.match(text):
            asked = Asked(text, time_of(record))
    yield from _request(asked, named)


def _is_a_persons(meta: Record) -> bool:
    source = meta.get("source")
    return not isinstance(source, dict) and not str(source).startswith(("exec", "mcp", "subagent"))


def _message(payload: Record) -> tuple[str, str]:
    """The role and the text, of the person's and the agent's messages only."""
    kind, item = payload.get("type"), as_mapping(payload.get("item"))
    if kind == "message" and payload.get("role") in ("user", "assistant"):
        return payload["role"], text_of(payload.get("content"))
    if kind in ("user_message", "agent_message"):
        return kind.removesuffix("_message"), text_of(payload.get("message"))
    if kind == "item_completed" and item.get("type") in ("UserMessage", "AgentMessage"):
        return item["type"].removesuffix("Message").lower(), text_of(item.get("content"))
    return "", ""


def _request(asked: Asked | None, named: list[str]) -> Iterator[Step]:
    if asked:
        text = _EDITOR_CONTEXT.sub("", asked.text)
        for name in named:
            mention = rf"\$({re.escape(name)})(?![\w-])"
            text = re.sub(mention, r"\1", re.sub(rf"^{mention}\s*", "", text))
        yield Asked(text, asked.at)
    yield from map(Loaded, named)


def _tool_steps(payload: Record, reading: dict[str, list[str]]) -> Iterator[Step]:
    kind, call_id = payload.get("type"), str(payload.get("call_id"))
    if kind in ("function_call", "custom_tool_call"):
        arguments = as_mapping(payload.get("arguments")) or {"input": payload.get("input")}
        yield Called(call_id, str(payload.get("name")), arguments)
        command = "\n".join(
            " ".join(map(str, value)) if isinstance(value, list) else str(value)
            for value in arguments.values()
        )
        if "SKILL.md" in command:
            reading[call_id] = _READ.findall(command)
            yield from map(Edited, _WRITE.findall(command))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        output, skills = text_of(payload.get("output")), reading.pop(call_id, [])
        yield from _printed(call_id, output)
        if _FAILURE.search(output[:300]) or (output[:1] == "{" and _FAILURE.search(output[-99:])):
            yield Failed(call_id, output)
        else:
            yield from (Loaded(skill, call_id) for skill in skills)


def _printed(call_id: str, output: str) -> Iterator[Step]:
    result = as_mapping(output)
    if isinstance(status := as_mapping(result.get("metadata")).get("exit_code"), int):
        yield Printed(call_id, str(result.get("output")), status)
    elif header := _PRINTED.search(output[:300]):
        yield Printed(call_id, output[header.end() :], int(header[1]))
