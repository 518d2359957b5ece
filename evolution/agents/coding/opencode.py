"""OpenCode: `opencode run --format json`."""

import json
import os
import re
from collections.abc import Sequence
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
from evolution.domain.errors import InputError
from evolution.domain.rollout import ToolCall, Usage

_SKILLS = ".agents/skills"
_OF_THE_MODEL = ("model", "small_model", "provider", "enabled_providers", "disabled_providers")
_OFF = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "PROJECT_CONFIG")
_CLOUDS = ("AWS_", "AZURE_", "GOOGLE_")
_JSONC_EXTRAS = re.compile(r"""("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_LAST_COMMAS = re.compile(r"""("(?:\\.|[^"\\])*")|,(?=\s*[\]}])""")
# Without these, every start asks the npm registry for its plugin library.
_INSTALLED = {
    ".config/opencode/node_modules/.keep": "",
    ".config/opencode/package-lock.json": json.dumps(
        {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    ),
}


def _launch(choice: Choice, home: Path, conversation: str | None) -> Launch:
    config, files, model = _users_config(), dict(_INSTALLED), choice.model
    if choice.api_base:
        if not choice.bare_model:
            raise InputError("OpenCode needs a model for that server. Name one: openai/NAME.")
        options = {"baseURL": choice.api_base, "apiKey": os.environ.get("OPENAI_API_KEY", "none")}
        server = {"npm": "@ai-sdk/openai-compatible", "models": {choice.bare_model: {}}}
        config = {"provider": {"evolve": server | {"options": options}}}
        model = f"evolve/{choice.bare_model}"
    else:
        login = users_file(users_folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
        recent = users_file(users_folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json")
        files[".local/share/opencode/auth.json"] = json.dumps(_without_refresh(login))
        files[".local/state/opencode/model.json"] = json.dumps(recent)
    skills = home / _SKILLS
    config |= {"snapshot": False, "share": "disabled", "lsp": False, "formatter": False}
    config["agent"] = {"build": {"steps": choice.max_turns}}
    config["permission"] = {
        "skill": {"*": "deny"} | {path.name: "allow" for path in skills.glob("*")},
        "external_directory": {"*": "allow", f"{home}/.local/*": "deny", "/proc/*": "deny"},
        **dict.fromkeys(("webfetch", "websearch"), "allow" if choice.network else "deny"),
    }
    keys = [n for n in os.environ if n.endswith("_API_KEY") or n.startswith(_CLOUDS)]
    variables = {} if choice.api_base else users_variables(keys)
    variables |= {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}
    optional = {"--model": model, "--variant": choice.effort, "--session": conversation}
    given = [word for pair in optional.items() if pair[1] for word in map(str, pair)]
    return Launch(
        arguments=["run", "--format", "json", "--pure", "--title", "evolve", *given],
        model=choice.model or config.get("model"),
        files=files,
        variables=variables | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)},
    )


def _users_config() -> dict[str, Any]:
    folder = users_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    paths = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    paths += map(Path, users_variables(["OPENCODE_CONFIG"]).values())
    layers = [(users_file(path, _jsonc), path.parent) for path in paths]
    try:
        layers.append((_jsonc(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"), folder))
    except ValueError:
        raise InputError("OPENCODE_CONFIG_CONTENT is not JSON. Mend it, or unset it.") from None
    config: dict[str, Any] = {}
    for layer, place in layers:
        own = _filled(only(layer, _OF_THE_MODEL), place)
        config |= own | {"provider": config.get("provider", {}) | own.get("provider", {})}
    return config


def _jsonc(text: str) -> Any:
    for extras in (_JSONC_EXTRAS, _LAST_COMMAS):
        text = extras.sub(lambda found: found[1] or "", text)
    return json.loads(text)


def _filled(config: Json, folder: Path) -> dict[str, Any]:
    """{env:NAME} and {file:PATH} name things that the sandbox does not show."""

    def value(found: re.Match[str]) -> str:
        path = folder / Path(found[2]).expanduser()
        is_read = found[1] == "file" and path.is_file()
        return json.dumps(path.read_text().strip() if is_read else os.getenv(found[2], ""))[1:-1]

    return dict(json.loads(re.sub(r"\{(env|file):([^}]+)\}", value, json.dumps(config))))


def _without_refresh(logins: Json) -> Json:
    """A refresh token works once. Copilot's `refresh` is no such token, but the key itself."""
    return {
        name: login | {"refresh": ""} if "refresh" in login and "copilot" not in name else login
        for name, login in logins.items()
    }


def _read(events: Sequence[Json]) -> Outcome:
    said: list[str] = []
    calls, steps, failure = [], [], None
    for event in events:
        part = event.get("part", {})
        match event["type"]:
            case "step_start":
                said = []
            case "text":
                said.append(part["text"])
            case "tool_use":
                calls.append(_call(part["tool"], part["state"]))
            case "step_finish":
                steps.append(_usage(part))
            case "error":
                data = event["error"].get("data") or {}
                failure = f"{data.get('statusCode', '')} {data.get('message', event['error'])}"
    return Outcome(
        text="\n".join(said),
        calls=tuple(calls),
        usage=sum(steps[1:], steps[0]) if steps else Usage(),
        conversation=next((event.get("sessionID") for event in events), None),
        failure=failure or (None if steps else ""),
    )


def _call(tool: str, state: Json) -> ToolCall:
    output, error = state.get("output"), state.get("error")
    if tool == "skill" and re.search(r"(?i)ripgrep|\brg\b", error or ""):
        raise InputError("OpenCode cannot load a skill without `rg`. Install ripgrep.")
    if status := (state.get("metadata") or {}).get("exit"):
        output, error = None, f"exit status {status}: {output}"
    return ToolCall(tool, state.get("input") or {}, error, output)


def _usage(step: Json) -> Usage:
    """Its `input` leaves out the cache, and its `output` the reasoning. It has 0 for no price."""
    tokens = step["tokens"]
    cached, stored = (tokens.get("cache", {}).get(name, 0) for name in ("read", "write"))
    thought = tokens.get("reasoning", 0)
    read, written = tokens["input"] + cached + stored, tokens["output"] + thought
    return Usage(read, written, step.get("cost") or None, cached, stored, thought)


OPENCODE = Dialect(
    title="OpenCode",
    package="opencode-ai",
    log_in="Run `opencode auth login`.",
    skills=_SKILLS,
    prompt_bytes=31_000,
    launch=_launch,
    read=_read,
)
