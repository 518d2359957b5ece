"""A small real model on this machine, served by llama.cpp like any other endpoint."""

import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from evolution.domain.errors import InputError, RunError
from evolution.domain.progress import Progress
from evolution.models.llm import Endpoint
from evolution.system import process

LOCAL = "local"
REPOSITORY = "ibm-granite/granite-4.0-350m"
REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
MODEL = "openai/granite-4.0-350m"
_FILES = ["config.json", "tokenizer.json", "model.safetensors", "chat_template.jinja"]


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("xllamacpp", "gguf", "huggingface_hub"))):
        raise InputError(
            'The local model needs the `local` extra. In the clone, run: pip install ".[local]"'
        )


@contextmanager
def served(progress: Progress) -> Iterator[Endpoint]:
    """The server runs in a process of its own, on loopback, behind a key made for this run."""
    require_extra()
    key = secrets.token_hex(16)
    command = [
        sys.executable,
        "-P",
        "-m",
        "evolution.models.llama_server",
        str(_weights(progress)),
    ]
    env = process.user_environment(EVOLVE_SERVER_KEY=key)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile() as log,
        process.started(command, env=env, stderr=log, **pipes) as server,
    ):
        for line in server.stdout or ():
            if line.startswith(b"http://"):
                yield Endpoint(MODEL, f"{line.decode().strip()}/v1", key)
                return
        log.seek(0)
        raise RunError(f"llama.cpp did not start:\n{log.read()[-800:].decode(errors='replace')}")


def _weights(progress: Progress) -> Path:
    folder = platformdirs.user_cache_path("evolution")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"granite-4.0-350m-{REVISION[:8]}-q8_0.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from evolution.models.gguf_convert import convert

            progress.stage(f"Fetching {REPOSITORY} (705 MB, once)")
            source = _download()
            progress.stage("Converting the model for llama.cpp (once)")
            convert(source, path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
    return path


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(REPOSITORY, revision=REVISION, allow_patterns=_FILES))
    except Exception as error:
        raise RunError(
            f"Cannot fetch {REPOSITORY} from huggingface.co: {error}\n"
            "Check the network and the free disk space (1.1 GB), then run the command again."
        ) from error
