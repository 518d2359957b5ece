"""What each kind of server needs in a request, beyond what DSPy sends it unasked."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

from dspy.lm15 import CacheConfig, Message, Reasoning, Request, Response

from evolution.domain.footprint import BYTES_PER_TOKEN
from evolution.models.providers import Server
from evolution.models.terms import Terms, is_claude

Json = dict[str, Any]

_CHAT, _RESPONSES, _MESSAGES = "openai-chat", "openai-responses", "anthropic"
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d|chatgpt")
_OPENAI_HOSTS = ("api.openai.com", ".azure.com")
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_TURNS_KEPT = 256
_MAX_NAME_CHARS = 64


class Dialect:
    def __init__(self, model: str, server: Server, terms: Terms) -> None:
        self._kind, self._terms, self._is_claude = server.dialect, terms, is_claude(model)
        provider, _, name = model.partition("/")
        is_named_so = provider == "openai" and bool(_OPENAI_MODEL.match(name))
        is_there = self._kind == _RESPONSES or server.host.endswith(_OPENAI_HOSTS)
        self._is_openai = is_named_so or is_there or provider == "azure"
        self._local = threading.local()

    def fitted(self, request: Request) -> Request:
        """With legal tool names, earlier reasoning, cache marks and the effort that was asked."""
        messages = tuple(map(self._with_thoughts, request.messages))
        request = _renamed(replace(request, messages=messages), _legal_names(request))
        effort = self._terms.effort
        config = replace(
            request.config,
            cache=self._cache(request),
            store=False if self._is_openai else None,
            reasoning=Reasoning(effort="off" if effort == "none" else effort) if effort else None,
        )
        return replace(request, config=config)

    def amend(self, body: Json, thoughts: dict[str, Response]) -> None:
        if self._kind == _RESPONSES:
            for tool in body.get("tools") or ():
                tool.setdefault("strict", False)  # Or optional parameters become required.
        if body.get("tools"):  # Left out, OpenAI also caches the conversation so far.
            body.pop("prompt_cache_options", None)
        if self._kind != _CHAT:
            return
        if not self._is_openai and "max_completion_tokens" in body:
            body["max_tokens"] = body.pop("max_completion_tokens")  # Ollama obeys only this.
        if self._is_claude:
            _mark_for_caching(body["messages"], is_conversation=bool(body.get("tools")))
        for message in body["messages"]:
            calls = message.get("tool_calls") or ()
            if calls and (
                earlier := thoughts.get(calls[0]["id"] + calls[0]["function"]["arguments"])
            ):
                _put_back(message, earlier.provider_data["choices"][0]["message"])

    def received(self, response: Response, request: Request) -> Response:
        """With the tools' real names. `request` is the one that was not yet fitted."""
        real = {legal: name for name, legal in _legal_names(request).items()}
        response = replace(response, message=_with_names(response.message, real))
        if response.tool_calls:
            self.thoughts.pop(key := _key_of(response.message), None)
            self.thoughts[key] = response
            if len(self.thoughts) > _TURNS_KEPT:
                del self.thoughts[next(iter(self.thoughts))]
        return response

    @property
    def thoughts(self) -> dict[str, Response]:
        """This thread's last tool turns. Servers want each back with its reasoning, which agents
        drop. A conversation stays in one thread, and others may use the same call ids."""
        kept: dict[str, Response] = vars(self._local).setdefault("thoughts", {})
        return kept

    def _with_thoughts(self, message: Message) -> Message:
        if not (earlier := self.thoughts.get(_key_of(message))):
            return message
        if self._kind == _CHAT:  # DSPy would write it into the text. `amend` sends it.
            return replace(message, parts=tuple(p for p in message.parts if p.type != "thinking"))
        return earlier.message

    def _cache(self, request: Request) -> CacheConfig | None:
        if self._kind == _MESSAGES:
            return CacheConfig(prefix="history" if request.tools else None)
        if self._is_openai and self._kind and self._terms.caches(prefix_tokens(request)):
            # The key sends requests that begin alike to the machine that holds their beginning.
            is_marked = self._terms.has_cache_marks and request.system
            return CacheConfig(key=prefix_key(request), prefix="stable" if is_marked else None)
        return None


def prefix_key(request: Request) -> str:
    return hashlib.sha256(_prefix(request)).hexdigest()[:32]


def prefix_tokens(request: Request) -> float:
    return len(_prefix(request)) / BYTES_PER_TOKEN


def _prefix(request: Request) -> bytes:
    """What requests for other cases share."""
    return repr((request.tools, request.system)).encode()


def _mark_for_caching(messages: Sequence[Json], *, is_conversation: bool) -> None:
    """Claude caches only up to a mark, behind a gateway too."""
    system = [message for message in messages[:1] if message["role"] in ("system", "developer")]
    for message in [*system, *(messages[-1:] if is_conversation else ())]:
        if content := message.get("content"):
            parts: Any = (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            )
            parts[-1]["cache_control"] = {"type": "ephemeral"}
            message["content"] = parts


def _put_back(message: Json, original: Json) -> None:
    pairs = zip(message["tool_calls"], original.get("tool_calls") or (), strict=False)
    for sent, came in [(message, original), *pairs]:
        sent |= {name: came[name] for name in _THOUGHT_FIELDS if came.get(name) is not None}


def _key_of(message: Message) -> str:
    """Its first tool call's id and arguments, as a chat request spells them."""
    calls = (part for part in message.parts if part.type == "tool_call")
    return next((call.id + json.dumps(call.input, separators=(",", ":")) for call in calls), "")


def _legal_names(request: Request) -> dict[str, str]:
    """For the tools whose names a server would refuse, as MCP's often are."""
    taken, names = {tool.name for tool in request.tools}, {}
    for name in sorted(taken):
        plain = re.sub(r"[^a-zA-Z0-9_-]|^(?=[\d-])", "_", name)
        if plain[:_MAX_NAME_CHARS] != name:
            names[name] = next(legal for legal in _spellings(plain) if legal not in taken)
            taken.add(names[name])
    return names


def _spellings(name: str) -> Iterator[str]:
    # The end of a long name is the tool's own, and the beginning its server's.
    for suffix in chain([""], (f"_{number}" for number in count(2))):
        room = _MAX_NAME_CHARS - len(suffix)
        yield (name if len(name) <= room else f"{name[:16]}_{name[17 - room :]}") + suffix


def _renamed(request: Request, names: dict[str, str]) -> Request:
    if not names:
        return request
    tools = tuple(replace(tool, name=names.get(tool.name, tool.name)) for tool in request.tools)
    messages = tuple(_with_names(message, names) for message in request.messages)
    return replace(request, tools=tools, messages=messages)


def _with_names(message: Message, names: dict[str, str]) -> Message:
    parts = (
        replace(part, name=names[part.name]) if getattr(part, "name", None) in names else part
        for part in message.parts
    )
    return replace(message, parts=tuple(parts))
