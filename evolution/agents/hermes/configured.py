"""The model, server and key that the user's Hermes is set up with."""

import io
import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from dotenv import dotenv_values

from evolution.agents.hermes import source
from evolution.agents.hermes.install import Install
from evolution.domain.errors import CallError, InputError, RunError
from evolution.domain.progress import Note
from evolution.models.llm import Endpoint
from evolution.session import Session
from evolution.system import process
from evolution.system.folders import hermes_home, hermes_root, scratch_folder
from evolution.text import secrets
from evolution.text.nested import bounded_yaml, yaml_fault

_SETTINGS_FILES = ("config.yaml", ".env", "auth.json")
RENEWAL_WAIT_SECONDS = 60.0
# Under these names DSPy knows a model's price and its server's dialect.
_PROVIDERS = {"openrouter.ai": "openrouter", "api.deepseek.com": "deepseek", "api.x.ai": "xai"}
_KEEP_DOTS = ("alibaba", "minimax", "opencode", "zai", "bedrock", "xiaomi", "vertex")


def adopt_model(session: Session, install: Install) -> None:
    """Make Hermes's model the one for every role that no flag names. Call it before any is used."""
    try:
        session.models.default = configured_endpoint(install, session.progress.note)
    except CallError as error:
        if not session.settings.eval_model:
            raise InputError(
                f"The model in {hermes_home() / 'config.yaml'} cannot be used: {error}\n"
                f"Hermes, run by {install.python}, reads that file. Mend whichever is at fault, or "
                "name a model with --eval-model, and for a server of your own add --api-base."
            ) from None


def configured_endpoint(install: Install, note: Note) -> Endpoint | None:
    if not (found := _resolved(install)):
        if fault := _fault_in(config := hermes_home() / "config.yaml"):
            note(f"Hermes gets no model from {config}: {fault}.")
        return None
    if found["provider"] == "nous":
        note(
            "A Nous login lasts an hour at most, and only Hermes may renew it. During a long run, "
            "leave this in another terminal: while sleep 60; do hermes auth status nous; done"
        )
    endpoint = _endpoint(found)
    return replace(endpoint, current_key=partial(_current_key, install, endpoint.api_base, note))


def _fault_in(config: Path) -> str | None:
    """Hermes goes on with its defaults."""
    try:
        bounded_yaml(text := config.read_text(encoding="utf-8") if config.is_file() else "")
    except UnicodeDecodeError:
        return "it is not UTF-8 text"
    except yaml.YAMLError as error:
        return "line {} is not valid YAML ({})".format(*yaml_fault(error, text))
    return None


def _resolved(install: Install) -> dict[str, str]:
    """Hermes works it out, from copies: it writes in its home even when it only reads."""
    if not (hermes_home() / "config.yaml").is_file():
        return {}
    with scratch_folder() as scratch:
        root = hermes_root(hermes_home())
        home, answer = scratch / "hermes" / hermes_home().relative_to(root), scratch / "answer"
        # Profiles share logins, and another may have renewed this one.
        shared = Path(os.environ.get("HERMES_SHARED_AUTH_DIR") or root / "shared").expanduser()
        copies = {root / "auth.json": scratch / "hermes/auth.json"}
        copies[shared / "nous_auth.json"] = scratch / "nous_auth.json"
        copies |= {hermes_home() / name: home / name for name in _SETTINGS_FILES}
        for original, copy in (copies | {install.source / ".env": scratch / "env"}).items():
            if original.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, copy)
        source.copy_code(install.source, scratch / "code", ())
        script = [install.python, "-B", "-s", "-E", scratch / "code" / source.PROBE]
        env = process.user_environment(
            HOME=str(scratch),
            HERMES_SHARED_AUTH_DIR=str(scratch),
            HERMES_HOME=str(home),
            HERMES_DISABLE_LAZY_INSTALLS="1",
        )
        command = [str(word) for word in (*script, answer, scratch / "env")]
        _remember_keys(home / ".env")
        done = process.run(command, cwd=scratch, env=env, timeout=120)
        if done.status:
            raise CallError(done.tail())
        return dict(json.loads(answer.read_bytes()))


def _current_key(install: Install, address: str | None, note: Note) -> str | None:
    """To renew a login here would end the user's own, or else write in their home."""
    deadline = None
    while True:
        try:
            endpoint = _endpoint(found) if (found := _resolved(install)) else None
        except CallError as error:
            said = f"Hermes's key was refused, and it has no newer one: {error}"
            if deadline is None:
                deadline = time.monotonic() + RENEWAL_WAIT_SECONDS
                note(f"{said}\nWaiting {RENEWAL_WAIT_SECONDS:g} seconds for it to be renewed.")
            elif time.monotonic() > deadline:
                raise RunError(said) from None
            time.sleep(RENEWAL_WAIT_SECONDS / 20)
        else:
            # The user may have moved to another provider, whose key must not go to this one.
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
