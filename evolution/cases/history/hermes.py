"""Hermes's state.db. Its own SessionDB class would migrate the file, so plain SQL reads it."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from evolution.cases.history.steps import (
    Asked,
    Called,
    Failed,
    Loaded,
    Printed,
    Read,
    Returned,
    Said,
    Step,
    as_mapping,
    parts_of,
    text_of,
    without_line_numbers,
)

_AUTOMATED = (
    "cron",
    "subagent",
    "tool",
    "kanban",
    "oneshot",
    "curator",
    "webhook",
    "msgraph_webhook",
    "homeassistant",
)
"""The sources of sessions that a program began."""
_MULTIPART = "\0json:"
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[PRIOR CONTEXT")
# What the agent does about these is no person's use either.
_HERMES_OWN_WORK = re.compile(
    r"Review the conversation above and (?:consider saving|update)|work kanban task \S+$"
    r"|You are running as Hermes' background skill CURATOR"
)
_NOT_TYPED = (
    "[Continuing toward your standing goal",
    "[System",
    "[SYSTEM",
    "[IMPORTANT:",
    "[ASYNC DELEGATION",
    "[Your active task list",
)
_TURN_CAP = "You've reached the maximum number of tool-calling iterations"
_INVOKED = re.compile(
    r'\[(?:IMPORTANT|SYSTEM): [^\n]*?invoked the "([^"]+)" ((?:stacked )?skill bundle)?'
)
_AFTER_SKILL = "alongside the skill invocation: "
_IN_BUNDLE = re.compile(r"\nUser instruction: (.*?)(?:\n\n\[Loaded as part of|\Z)", re.DOTALL)

# Older releases give a sub-agent its parent's source. It is known by starting while its parent
# runs, whereas a continuation starts when its parent ends. Only ids are sorted, so no text of a
# message can spill into a temporary file.
_IN_ORDER = """
WITH RECURSIVE
  human AS (SELECT * FROM sessions WHERE coalesce(source, '') NOT IN {automated}),
  talk(id, root, began, ended_at, end_reason) AS (
    SELECT id, id, started_at, ended_at, end_reason FROM human
    WHERE parent_session_id IS NULL OR parent_session_id NOT IN (SELECT id FROM sessions)
    UNION ALL
    SELECT child.id, talk.root, talk.began, child.ended_at, child.end_reason
    FROM talk JOIN sessions AS child ON child.parent_session_id = talk.id
    WHERE coalesce(child.source, '') NOT IN {automated} AND (
      child.started_at >= talk.ended_at OR instr({model_config}, '_branched_from')
      OR talk.end_reason = 'compression' AND child.started_at >= coalesce(talk.ended_at, 0) - 1))
SELECT talk.root, messages.id FROM talk JOIN messages ON messages.session_id = talk.id
WHERE {kept} AND talk.root IN (
  SELECT root FROM talk WHERE id IN (SELECT session_id FROM messages WHERE timestamp > ?))
ORDER BY talk.began, talk.root, messages.id
"""
_MESSAGE = "SELECT role, content, tool_call_id, tool_calls, timestamp FROM messages WHERE id = ?"


def conversations(path: Path, since: float) -> Iterator[tuple[str, Iterator[Step]]]:
    """Those of people that went on after `since`. Raises sqlite3.Error or OSError."""
    with contextlib.ExitStack() as cleanup:
        changed_at = path.stat().st_mtime_ns
        db, is_frozen = _connect(path)
        cleanup.callback(db.close)
        order = db.execute(_IN_ORDER.format(**_fitted_to(db)), (since,))
        for root, ids in groupby(order, itemgetter(0)):
            if is_frozen and path.stat().st_mtime_ns != changed_at:  # Hermes has started since.
                db, is_frozen = _open(path, "mode=ro"), False
                cleanup.callback(db.close)
            rows = (row for _, number in ids for row in db.execute(_MESSAGE, (number,)).fetchall())
            yield root, _steps(rows)


def _connect(path: Path) -> tuple[sqlite3.Connection, bool]:
    """Even a read-only connection makes -wal and -shm files, unless it is told otherwise."""
    if not Path(f"{path.resolve()}-wal").exists():
        with path.open("rb") as file:
            if file.read(19)[18:] == b"\2":  # In WAL mode with no log: nothing has it open.
                return _open(path, "immutable=1"), True
    try:
        return _open(path, "mode=ro&readonly_shm=1"), False
    except sqlite3.OperationalError:  # A log that has lost its index.
        return _open(path, "mode=ro"), False


def _open(path: Path, options: str) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.resolve().as_uri()}?{options}", uri=True, timeout=30)
    db.text_factory = lambda data: data.decode(errors="replace")
    try:
        db.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    except sqlite3.Error:
        db.close()
        raise
    return db


def _fitted_to(db: sqlite3.Connection) -> dict[str, str]:
    sessions, messages = (
        {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
        for table in ("sessions", "messages")
    )
    model_config = "child.model_config" if "model_config" in sessions else "NULL"
    return {
        "kept": _kept_rows(messages),
        "model_config": model_config,
        "automated": str(_AUTOMATED),
    }


def _kept_rows(columns: set[str]) -> str:
    """An inactive row was either summarised, or taken back by the person."""
    if "active" not in columns:
        return "1"
    return "(active IS NOT 0 OR compacted = 1)" if "compacted" in columns else "active IS NOT 0"


def _steps(rows: Iterable[tuple[Any, ...]]) -> Iterator[Step]:
    views: dict[str, str] = {}
    is_own_work = False
    for role, content, call_id, calls, at in rows:
        is_multipart = isinstance(content, str) and content.startswith(_MULTIPART)
        text = text_of(_parsed(content.removeprefix(_MULTIPART)) if is_multipart else content)
        if text.startswith(_SUMMARIES):
            text = ""
        if role == "user" and text and not text.startswith(_NOT_TYPED):
            is_own_work = bool(_HERMES_OWN_WORK.match(text))
        if is_own_work:
            continue
        if role == "user" and text:
            yield from _request(text, at if isinstance(at, int | float) else 0.0)
        elif role == "assistant":
            if text:
                yield Said(text)
            for call in parts_of(_parsed(calls)):
                function = as_mapping(call.get("function")) or call
                arguments = as_mapping(function.get("arguments"))
                called = Called(str(call.get("id")), str(function.get("name")), arguments)
                if called.name == "skill_view" and not arguments.get("file_path"):
                    views[called.id] = str(arguments.get("name"))
                yield called
        elif role == "tool":
            result, viewed = as_mapping(text), views.pop(str(call_id), None)
            if isinstance(status := result.get("exit_code"), int) and status >= 0:
                yield Printed(str(call_id), str(result.get("output") or ""), status)
            elif "total_lines" in result and not (result.get("truncated") or result.get("error")):
                yield Read(str(call_id), without_line_numbers(str(result.get("content") or "")))
            if not viewed:
                yield Returned(str(call_id), text)
            if result.get("error") or result.get("success") is False or result.get("exit_code"):
                yield Failed(str(call_id), str(result.get("error") or result.get("output") or text))
            # A large skill's result is stored as a preview, which is no longer valid JSON.
            elif viewed and (result.get("success") or '{"success": true' in text[:1000]):
                yield Loaded(str(result.get("name") or viewed).rpartition("/")[2], str(call_id))


def _request(text: str, at: float) -> Iterator[Step]:
    invoked = _INVOKED.match(text)
    if invoked and invoked[2]:
        typed = _IN_BUNDLE.search(text)
        yield Asked(typed[1].strip() if typed else "", at)
        if names := re.search(r"^Skills loaded: (.+)$", text, re.MULTILINE):
            yield from (Loaded(name.strip()) for name in names[1].split(","))
    elif invoked:
        _, found, typed_text = text.rpartition(_AFTER_SKILL)
        yield Asked(typed_text.partition("\n\n[Runtime note:")[0].strip() if found else "", at)
        yield Loaded(invoked[1])
    elif not text.startswith((*_NOT_TYPED, _TURN_CAP)):
        yield Asked(text, at)


def _parsed(text: Any) -> Any:
    try:
        return json.loads(text) if text else None
    except (ValueError, TypeError, RecursionError):
        return None
