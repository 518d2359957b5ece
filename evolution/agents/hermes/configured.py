"""The model, server and key that the user's Hermes is set up with."""

import io
import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from dotenv import dotenv_values

from evolution.agents.hermes import source
from evolution.agents.hermes.install import Install
from evolution.domain.errors import CallError, InputError, RunError
from evolution.models.llm import Endpoint
from evolution.session import Session
from evolution.system import process
from evolution.system.folders import hermes_home, scratch_folder
from evolution.text import secrets

_SETTINGS_FILES = ("config.yaml", ".env", "auth.json")
# Under these names DSPy knows a model's price and its server's dialect.
_PROVIDERS = {"openrouter.ai": "openrouter", "api.deepseek.com": "deepseek", "api.x.ai": "xai"}
_KEEP_DOTS = ("alibaba", "minimax", "opencode", "zai", "bedrock", "xiaomi", "vertex")


def adopt_model(session: Session, install: Install) -> None:
    """Make Hermes's model the one for every role that no flag names. Call it before any is used."""
    try:
        session.models.default = configured_endpoint(install)
    except CallError as error:
        if not session.settings.eval_model:
            raise InputError(
                f"The model in {hermes_home() / 'config.yaml'} cannot be used: {error}\n"
                f"Hermes, run by {install.python}, reads that file. Mend whichever is at fault, or "
                "name a model with --eval-model, and for a server of your own add --api-base."
            ) from None


def configured_endpoint(install: Install) -> Endpoint | None:
    """Hermes works it out, from copies: it writes in its home even when it only reads."""
    if not (hermes_home() / "config.yaml").is_file():
        return None
    with scratch_folder() as scratch:
        home, answer = scratch / ".hermes", scratch / "answer.json"
        home.mkdir()
        copies = {hermes_home() / name: home / name for name in _SETTINGS_FILES}
        for original, copy in (copies | {install.source / ".env": scratch / "env"}).items():
            if original.is_file():
                shutil.copyfile(original, copy)
        source.copy_code(install.source, scratch / "code", ())
        script = [install.python, "-B", "-s", "-E", scratch / "code" / source.PROBE]
        env = process.user_environment(
            HOME=str(scratch), HERMES_HOME=str(home), HERMES_DISABLE_LAZY_INSTALLS="1"
        )
        command = [str(word) for word in (*script, answer, scratch / "env")]
        _remember_keys(home / ".env")
        done = process.run(command, cwd=scratch, env=env, timeout=120)
        if done.status:
            raise CallError(done.tail())
        found = json.loads(answer.read_bytes())
    if not found:
        return None
    endpoint = _endpoint(found)
    return replace(endpoint, current_key=partial(_current_key, install, endpoint.api_base))


def _current_key(install: Install, address: str | None) -> str | None:
    """A login's token lasts minutes, and Hermes renews it while it runs.

    To renew it here would end the user's own login, or else write in their home.
    """
    try:
        endpoint = configured_endpoint(install)
    except CallError as error:
        raise RunError(f"Hermes's key was refused, and it has no newer one: {error}") from None
    # The user may have moved to another provider since, whose key must not go to this one.
    return endpoint.api_key if endpoint and endpoint.api_base == address else None


def _endpoint(found: Mapping[str, str]) -> Endpoint:
    model, address, mode = found["model"], found["base_url"].rstrip("/"), found["api_mode"]
    host, key = urlsplit(address).hostname or "", found["api_key"]
    secrets.remember(key)
    if not key and (host in _PROVIDERS or host in ("api.openai.com", "api.anthropic.com")):
        raise CallError(f"Hermes has no key for {host}.")
    key = key or "unused"  # Or the key of another server would be taken from the environment.
    if host == "api.openai.com":
        return Endpoint(f"openai/{model.removeprefix('openai/')}", None, key)
    if mode == "anthropic_messages" and not key.startswith("sk-ant-oat"):
        name = model.removeprefix("anthropic/")
        if name.lower().startswith("claude-") and not found["provider"].startswith(_KEEP_DOTS):
            name = name.replace(".", "-")  # As Hermes does. Anthropic knows no claude-sonnet-4.5.
        return Endpoint(f"anthropic/{name}", address.removesuffix("/v1") + "/v1", key)
    if address.startswith("http") and (mode == "chat_completions" or host in _PROVIDERS):
        return Endpoint(f"{_PROVIDERS.get(host, 'openai')}/{model}", address, key)
    raise CallError(f"only Hermes itself can call {found['provider']} with that login.")


def _remember_keys(path: Path) -> None:
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    for name, value in dotenv_values(stream=io.StringIO(text)).items():
        if value and name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")):
            secrets.remember(value)
