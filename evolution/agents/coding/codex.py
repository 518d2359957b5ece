"""Codex: `codex exec --json`."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evolution.agents.coding.dialect import (
    Choice,
    Dialect,
    Json,
    Launch,
    Outcome,
    only,
    users_file,
    users_folder,
    users_variables,
)
from evolution.domain.rollout import ToolCall, Usage

_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY", "OPENAI_BASE_URL", "CODEX_CA_CERTIFICATE")
_OF_THE_MODEL = re.compile(r"model(?!\w*_(?:file|json)$)|(?:openai|chatgpt)_base_url|service_tier")
_ALONE: dict[str, Any] = {
    "approval_policy": "never",
    "sandbox_mode": "danger-full-access",  # It is inside ours.
    "cli_auth_credentials_store": "file",
    "check_for_update_on_startup": False,
    "skills": {"bundled": {"enabled": False}},
    **{name: {"enabled": False} for name in ("analytics", "feedback")},
}
_OFF = ("apps", "plugins", "hooks", "shell_snapshot", "unbounded_connection_retries")
_NO_CALLS = ("agent_message", "reasoning", "error")


def _launch(choice: Choice, home: Path, conversation: str | None) -> Launch:
    live = users_folder("CODEX_HOME", ".codex")
    own = users_file(live / "config.toml", tomllib.loads)
    own |= own.get("profiles", {}).get(own.get("profile"), {})
    config = only(own, filter(_OF_THE_MODEL.match, own)) | _ALONE
    config["features"] = only(own.get("features", {}), ["omit_skill_descriptions"])
    config["features"] |= dict.fromkeys(_OFF, False)
    if choice.shows_descriptions:
        config["features"]["omit_skill_descriptions"] = False
    asked = {
        "model": choice.bare_model,
        "model_reasoning_effort": choice.effort,
        "web_search": own.get("web_search") if choice.network else "disabled",
    }
    config |= {name: value for name, value in asked.items() if value}
    files = {}
    if choice.api_base:
        server = {"name": "evolve", "base_url": choice.api_base, "wire_api": "responses"}
        server |= {"env_key": "OPENAI_API_KEY"} if os.environ.get("OPENAI_API_KEY") else {}
        config |= {"model_provider": "evolve", "model_providers": {"evolve": server}}
    elif login := users_file(live / "auth.json"):
        files[".codex/auth.json"] = json.dumps(_without_refresh(login))
    files[".codex/config.toml"] = "".join(_toml(config))
    provider = config.get("model_providers", {}).get(config.get("model_provider"), {})
    named = [provider.get("env_key", ""), *provider.get("env_http_headers", {}).values()]
    resuming = ["resume", conversation] if conversation else []
    return Launch(
        arguments=["exec", "--json", "--skip-git-repo-check", *resuming, "-"],
        model=choice.model or (f"openai/{config['model']}" if "model" in config else None),
        files=files,
        variables=users_variables([*_KEYS, *named]) | {"CODEX_HOME": str(home / ".codex")},
    )


def _without_refresh(login: Json) -> Json:
    """A refresh token works once, so a copy that used it would log the user out."""
    if not (login.get("tokens") or {}).get("refresh_token"):
        return login
    tokens = login["tokens"] | {"refresh_token": ""}
    return {**login, "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}


def _toml(table: Json, above: str = "") -> Iterator[str]:
    for name, value in table.items():
        key = above + (name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name))
        if isinstance(value, dict):
            yield from _toml(value, f"{key}.")
        else:
            yield f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}\n"


def _read(events: Sequence[Json]) -> Outcome:
    last = {event["type"]: event for event in events}
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    said = [item["text"] for item in items if item["type"] == "agent_message"]
    used = last.get("turn.completed", {}).get("usage") or {}
    failure = None
    if "turn.completed" not in last:
        error = last.get("turn.failed", {}).get("error") or last.get("error", {})
        failure = error.get("message", "")
    return Outcome(
        text=said[-1] if said else "",
        calls=tuple(_call(item) for item in items if item["type"] not in _NO_CALLS),
        usage=Usage(
            used.get("input_tokens"),
            used.get("output_tokens"),
            cached_tokens=used.get("cached_input_tokens"),
            cache_write_tokens=used.get("cache_write_input_tokens"),
            reasoning_tokens=used.get("reasoning_output_tokens"),
        ),
        is_running_total=True,
        conversation=last.get("thread.started", {}).get("thread_id"),
        failure=failure,
    )


def _call(item: Json) -> ToolCall:
    if item["type"] == "command_execution":
        output, status = item.get("aggregated_output", ""), item.get("exit_code")
        error = f"exit status {status}: {output}" if status else None
        return ToolCall(
            "shell", {"command": _typed(item["command"])}, error, None if error else output
        )
    name = "apply_patch" if item["type"] == "file_change" else item.get("tool", item["type"])
    given = {key: value for key, value in item.items() if key not in ("id", "type", "status")}
    error = "it failed" if item.get("status") in ("failed", "declined") else None
    return ToolCall(name, given, error)


def _typed(command: str) -> str:
    """What the model wrote, without the shell that Codex puts round it."""
    if not re.match(r"\S*sh -l?c ", command):
        return command
    try:
        return " ".join(shlex.split(command)[2:])
    except ValueError:
        return command


CODEX = Dialect(
    title="Codex",
    package="@openai/codex",
    log_in='Run `codex login`, with cli_auth_credentials_store = "file", or set CODEX_API_KEY.',
    skills=".agents/skills",
    prompt_bytes=38_000,
    launch=_launch,
    read=_read,
)
