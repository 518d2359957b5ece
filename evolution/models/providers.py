"""Reach a provider through DSPy, and find out before any call whether that can work."""

import importlib.util
import logging
import os
from typing import Any
from urllib.parse import urlsplit

import dspy
from dspy.clients.backend_selection import select_backend

from evolution.domain.errors import InputError
from evolution.models.llm import Endpoint
from evolution.text import secrets

# It warns of each reply that is cut off. Those are handled, and reported where they matter.
logging.getLogger("dspy").setLevel(logging.ERROR)


def connect(endpoint: Endpoint, timeout: float) -> Any:
    route = route_of(endpoint.model)
    if route is None and importlib.util.find_spec("litellm") is None:
        raise InputError(
            f"DSPy cannot reach {endpoint.model!r} by itself. For a chat-completions server, "
            f"name it openai/{endpoint.model} and give --api-base. For another provider, "
            'install the extra: pip install ".[litellm]"'
        )
    options: dict[str, Any] = {}
    key_name = route.env_key if route else None
    key = endpoint.api_key or os.environ.get(key_name or "")
    if endpoint.api_base:
        _check_address(endpoint.api_base)
        options["api_base"] = endpoint.api_base
    if endpoint.api_base or _has_own_server(endpoint.model):
        # Left alone, openai/NAME posts to /responses, which few servers have.
        options["model_type"] = "chat"
        key = key or "unused"
    elif key_name and not key:
        raise InputError(
            f"{endpoint.model} needs a key: set {key_name}. For a server that needs none, give "
            "--api-base. To try the small local model, name the model `local`."
        )
    if key:
        secrets.remember(key)
        options["api_key"] = key
    return dspy.LM(endpoint.model, cache=False, num_retries=0, timeout=timeout, **options)


def route_of(model: str) -> Any:
    try:
        return select_backend(dspy.LM(model, cache=False)).resolution
    except (ValueError, dspy.DSPyError) as error:
        raise InputError(
            f"{model!r} is no model name: {error}. Write it as openai/NAME."
        ) from error


def _has_own_server(model: str) -> bool:
    prefix = model.partition("/")[0].upper()
    named = os.environ.get(f"{prefix}_API_BASE") or os.environ.get(f"{prefix}_BASE_URL")
    return bool(named) and prefix == "OPENAI"


def _check_address(address: str) -> None:
    if urlsplit(address).scheme not in ("http", "https"):
        raise InputError(
            f"{secrets.scrub(address)!r} is no server address. "
            "Write it like http://localhost:8000/v1"
        )
