"""Reach a provider through DSPy, and find out before any call whether that can work."""

import importlib.util
import json
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import dspy
from dspy._vendor.lm15.registry import lookup
from dspy._vendor.lm15.transports import StdlibTransport, TransportRequest, TransportResponse
from dspy.clients.backend_selection import select_backend
from dspy.clients.engines import LM15Engine
from dspy.lm15 import Request, Response, RouterConfig

from evolution.domain.errors import InputError, RunError
from evolution.models.llm import Endpoint
from evolution.text import secrets

# It warns of each reply that is cut off. Those are handled, and reported where they matter.
logging.getLogger("dspy").setLevel(logging.ERROR)

_DOMAINS = {"gemini": "googleapis.com", "google": "googleapis.com", "xai": "x.ai"}

Amend = Callable[[dict[str, Any]], None]
"""Changes a request's JSON body in place, where DSPy has no setting."""


class Server:
    """One model's server. Each call under way has a connection of its own."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._model, self._timeout = endpoint.model, timeout
        self._idle: list[_Line] = []
        self._current_key, self._renewing = endpoint.current_key, threading.Lock()
        self._lapse: RunError | None = None
        usual = route_of(endpoint.model)
        _require_engine(endpoint.model, usual)
        prefix = endpoint.model.partition("/")[0].upper()
        named = os.environ.get(f"{prefix}_API_BASE") or os.environ.get(f"{prefix}_BASE_URL")
        self.address = endpoint.api_base or named or None
        if self.address:
            _check_address(self.address)
        self._key_name: str | None = usual.env_key if usual else None
        self._is_key_borrowed = not endpoint.api_key and bool(os.environ.get(self._key_name or ""))
        self._key = endpoint.api_key or os.environ.get(self._key_name or "")
        self._type = "auto"
        if endpoint.api_base or (named and prefix == "OPENAI"):
            # Left alone, openai/NAME posts to /responses, which few servers have.
            self._type, self._key = "chat", self._key or "unused"
        elif self._key_name and not self._key:
            raise InputError(
                f"{endpoint.model} needs a key: set {self._key_name}. For a server that needs "
                "none, give --api-base. To try the small local model, name the model `local`."
            )
        if self._key:
            secrets.remember(self._key)
        self.route = route_of(endpoint.model, self._type)
        """None for a provider that only LiteLLM reaches."""
        self.dialect: str | None = self.route and lookup(self.route.provider).dialect

    @property
    def host(self) -> str:
        return urlsplit(self.address or "").hostname or ""

    def warning(self) -> str | None:
        """That a provider's key is about to go to a server that is not that provider's."""
        if not (self.address and self._is_key_borrowed and self._key_name):
            return None
        owner = self._key_name.partition("_")[0].lower()
        domain = ".".join(self.host.split(".")[-2:])
        if domain in (f"{owner}.com", f"{owner}.ai", _DOMAINS.get(owner)):
            return None
        plain = "" if self.address.startswith("https") else ", unencrypted"
        return (
            f"{self._key_name} will be sent to {secrets.scrub(self.address)}{plain}. If it is "
            "not that server's key, unset it for this command."
        )

    def send(self, request: Request, amend: Amend) -> Response:
        """Raises DSPy's errors, and TimeoutError."""
        key = self._key
        try:
            return self._send(request, amend)
        except dspy.LMAuthError as error:
            has_lapsed = error.status == 401 or "expired" in error.message.lower()
            if not (has_lapsed and self._has_newer_key(key)):
                raise
        return self._send(request, amend)

    def _has_newer_key(self, refused: str | None) -> bool:
        with self._renewing:
            if self._lapse:  # The calls that waited their turn here need not each wait again.
                raise self._lapse
            if self._key == refused and self._current_key:
                try:
                    self._key = self._current_key() or refused
                except RunError as error:
                    self._lapse = error
                    raise
            return self._key != refused

    def _send(self, request: Request, amend: Amend) -> Response:
        try:
            line = self._idle.pop()
        except IndexError:
            line = self._new_line()
        if line.key != self._key:
            line.close()
            line = self._new_line()
        line.amend = amend
        outcome: Future[Response] = Future()

        def call() -> None:
            try:
                outcome.set_result(line.lm(request))
            except Exception as error:  # noqa: BLE001 - raised again by the waiting thread
                outcome.set_exception(error)

        # DSPy's timeout bounds each wait for bytes, so a trickling reply would never end.
        threading.Thread(target=call, daemon=True).start()
        try:
            return outcome.result(self._timeout)
        finally:
            if outcome.done():
                self._idle.append(line)
            else:
                line.close()  # So that the server stops working, and billing.

    def _new_line(self) -> "_Line":
        line = _Line(read_timeout=self._timeout + 1, write_timeout=self._timeout + 1)
        line.key = self._key
        if self.route is None:
            given = {"api_key": self._key, "api_base": self.address, "timeout": self._timeout}
            options: dict[str, Any] = {name: value for name, value in given.items() if value}
        else:
            config = RouterConfig(
                api_keys={self.route.provider: self._key} if self._key else None,
                base_urls={self.route.provider: self.address} if self.address else None,
                transport=line,
            )
            options = {"engine": LM15Engine(config, model_type=self._type)}
        line.lm = dspy.LM(self._model, self._type, cache=False, num_retries=0, **options)
        return line


class _Line(StdlibTransport):
    lm: Any
    key: str | None
    amend: Amend

    def stream(self, request: TransportRequest) -> TransportResponse:
        body = json.loads(request.body)
        self.amend(body)
        if body != json.loads(request.body):  # Some providers sign the bytes.
            request = replace(request, body=json.dumps(body).encode())
        return super().stream(request)


@cache
def route_of(model: str, model_type: str = "auto") -> Any:
    try:
        return select_backend(dspy.LM(model, model_type, cache=False)).resolution
    except (ValueError, dspy.DSPyError) as error:
        raise InputError(
            f"{model!r} is no model name: {error}. Write it as openai/NAME."
        ) from error


def _require_engine(model: str, route: object) -> None:
    if route is None and importlib.util.find_spec("litellm") is None:
        raise InputError(
            f"DSPy cannot reach {model!r} by itself. For a chat-completions server, "
            f"name it openai/{model} and give --api-base. For another provider, "
            'install the extra: pip install ".[litellm]"'
        )


def _check_address(address: str) -> None:
    if urlsplit(address).scheme not in ("http", "https"):
        raise InputError(
            f"{secrets.scrub(address)!r} is no server address. "
            "Write it like http://localhost:8000/v1"
        )
