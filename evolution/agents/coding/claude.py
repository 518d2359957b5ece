"""Claude Code: `claude -p --output-format stream-json`. Written from its documentation."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from evolution.agents.coding.dialect import (
    Choice,
    Dialect,
    Json,
    Launch,
    Outcome,
    only,
    users_file,
    users_folder,
)
from evolution.domain.rollout import ToolCall, Usage

_SKILLS = ".claude/skills"
_OF_THE_MODEL = re.compile(r"ANTHROPIC_|CLAUDE_CODE_(?:OAUTH_TOKEN$|USE_)|AWS_|CLOUD_ML_REGION")
_OFF = ("NONESSENTIAL_TRAFFIC", "BUNDLED_SKILLS", "AUTO_MEMORY")
_WEB = "WebFetch,WebSearch"
_TOTALS_SINCE = [2, 1, 277]
"""From this version on, a resumed conversation reports its earlier turns' cost too."""


def _launch(choice: Choice, home: Path, conversation: str | None) -> Launch:
    live = users_folder("CLAUDE_CONFIG_DIR", ".claude")
    own = users_file(live / "settings.json")
    offered = {**os.environ, **own.get("env", {})}
    variables = {name: str(value) for name, value in offered.items() if _OF_THE_MODEL.match(name)}
    files = {}
    if choice.api_base:  # A subscription's login is for Anthropic alone.
        variables = only(variables, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
        variables = variables or {"ANTHROPIC_AUTH_TOKEN": "none"}
        variables["ANTHROPIC_BASE_URL"] = choice.api_base.rstrip("/").removesuffix("/v1")
    elif login := users_file(live / ".credentials.json").get("claudeAiOauth"):
        # A refresh token works once, so a copy that used it would log the user out.
        kept = {name: value for name, value in login.items() if name != "refreshToken"}
        files[".claude/.credentials.json"] = json.dumps({"claudeAiOauth": kept})
    variables |= {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _OFF}
    variables |= {
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    }
    model = choice.bare_model or variables.get("ANTHROPIC_MODEL") or own.get("model")
    options = {
        "--output-format": "stream-json",
        "--setting-sources": "user",  # A fixture's own hooks would run unasked.
        "--permission-mode": "acceptEdits",  # Its file tools stay in the folder, and the skills'.
        "--add-dir": home / _SKILLS,
        "--allowedTools": f"Bash,Skill,{_WEB}" if choice.network else "Bash,Skill",
        "--disallowedTools": None if choice.network else _WEB,
        "--max-turns": choice.max_turns,
        "--model": model,
        "--effort": choice.effort or own.get("effortLevel"),
        "--resume": conversation,
    }
    given = [word for pair in options.items() if pair[1] for word in map(str, pair)]
    return Launch(
        arguments=["-p", "--verbose", "--strict-mcp-config", *given],
        model=choice.model or (model and f"anthropic/{model}"),
        files=files,
        variables=variables,
    )


def _read(events: Sequence[Json]) -> Outcome:
    start = next((event for event in events if event.get("subtype") == "init"), {})
    end = next((event for event in reversed(events) if event["type"] == "result"), None)
    if end is None:
        return Outcome(failure="")
    contents = (e["message"]["content"] for e in events if e["type"] in ("assistant", "user"))
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
    calls = (_call(b, results.get(b.get("id"), {})) for b in blocks if b["type"] == "tool_use")
    # Running out of turns is the agent's own failing, so it is scored.
    has_failed = end.get("is_error") and end.get("subtype") != "error_max_turns"
    version = re.findall(r"\d+", start.get("claude_code_version", ""))
    return Outcome(
        text=end.get("result") or "",
        calls=tuple(calls),
        usage=_usage(end),
        is_running_total=list(map(int, version)) >= _TOTALS_SINCE,
        conversation=end.get("session_id") or start.get("session_id"),
        model=start.get("model") and f"anthropic/{start['model']}",
        failure=str(end.get("result") or end.get("errors") or "") if has_failed else None,
    )


def _call(use: Json, result: Json) -> ToolCall:
    text = result.get("content")
    if isinstance(text, list):
        text = "\n".join(part.get("text", "") for part in text)
    if result.get("is_error"):
        return ToolCall(use["name"], use.get("input") or {}, text or "it failed")
    return ToolCall(use["name"], use.get("input") or {}, result=text)


def _usage(end: Json) -> Usage:
    """`modelUsage` counts the sub-agents, which `usage` leaves out."""
    models = (end.get("modelUsage") or {}).values()
    if not models:
        return Usage(cost_usd=end.get("total_cost_usd"))
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    fresh, written, cached, stored = (sum(m.get(name, 0) for m in models) for name in names)
    return Usage(fresh + cached + stored, written, end.get("total_cost_usd"), cached, stored)


CLAUDE = Dialect(
    title="Claude Code",
    package="@anthropic-ai/claude-code",
    log_in="Log in to `claude`, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.",
    skills=_SKILLS,
    prompt_bytes=70_000,
    launch=_launch,
    read=_read,
)
