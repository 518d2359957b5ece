"""Hermes's model calls in one rollout, made through the run's own model.

So they are metered like any other, the key never enters the sandbox, and a failed call is raised
here, where Hermes cannot turn it into a reply.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evolution.agents.replay import replayed, shell_result
from evolution.domain.case import Task
from evolution.domain.errors import CallError
from evolution.domain.rollout import NO_USAGE, ToolCall
from evolution.domain.world import Recorded
from evolution.models.llm import Model
from evolution.models.retry import Retrier
from evolution.text.lines import shorten

if TYPE_CHECKING:
    from dspy.lm15 import Config, Request, Response

_MAX_ERROR_CHARS = 500
_MINUTE = re.compile(r"^(Conversation started: .*) \d\d:\d\d [AP]M$", re.MULTILINE)
"""Early releases give it, so no rollout could read another's cached prompt a minute later."""


class Exchange:
    def __init__(
        self, model: Model, config: "Config", retry: Retrier, recorded: Sequence[Recorded] = ()
    ) -> None:
        self.calls: list[ToolCall] = []
        self.latest: tuple[ToolCall, ...] = ()
        """The calls of the last turn."""
        self.text = ""
        self.turns = 0
        self.usage = NO_USAGE
        self._model, self._config, self._retry = model, config, retry
        self._recorded, self._replayed = recorded, dict[str, str]()
        self._unanswered: dict[str, int] = {}

    def complete(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """A chat-completions response to a chat-completions request."""
        self._take_results(body["messages"])
        request = self._request(body)
        if self.turns:  # Starting the rollout again would pay for the earlier turns twice.
            response = self._retry(lambda: self._model.complete(request))
        else:
            response = self._model.complete(request)
        # Some models have nothing to add after a tool has run, and Hermes then prompts them.
        answer = self._model.answer_in(response, may_be_empty=bool(self.calls))
        self.turns += 1
        self.usage += answer.usage
        self.text, self.latest = answer.text, answer.tool_calls
        for part, call in zip(response.tool_calls, answer.tool_calls, strict=True):
            self._unanswered[part.id] = len(self.calls)
            self.calls.append(call)
        return _completion(body, response, answer.text)

    def _request(self, body: Mapping[str, Any]) -> "Request":
        from dspy.lm15 import LM15Error, request_from_openai_chat

        plain = {"model": self._model.endpoint.model, "messages": list(_plain(body["messages"]))}
        try:
            request = request_from_openai_chat(plain | {"tools": body.get("tools") or []})
        except (LM15Error, ValueError, TypeError) as error:
            raise CallError(f"Hermes sent a request that cannot be passed on: {error}") from None
        return replace(request, config=self._config)

    def _take_results(self, messages: list[dict[str, Any]]) -> None:
        for message in reversed(messages):
            id_ = message.get("tool_call_id") or ""
            if (index := self._unanswered.pop(id_, None)) is not None:
                call = self.calls[index]
                if (known := replayed(self._recorded, call)) is not None:
                    self._replayed[id_] = known
                result = self._replayed.get(id_, str(message.get("content")))
                error = shorten(_failure_in(result) or "", _MAX_ERROR_CHARS) or None
                self.calls[index] = replace(call, error=error, result=shell_result(result)[0])
            if id_ in self._replayed:
                message["content"] = self._replayed[id_]


def instructions_in(body: Mapping[str, Any]) -> str:
    """All that a request tells the model beside the conversation: its system text and tools."""

    def texts(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from texts(item)

    system = [m["content"] for m in body["messages"] if m["role"] in ("system", "developer")]
    return "\n".join(texts([system, body.get("tools")]))


def history_of(task: Task) -> Iterator[dict[str, Any]]:
    """The earlier turns as Hermes keeps them, with their tool calls."""
    for number, turn in enumerate(task.history):
        yield {"role": "user", "content": turn.request}
        for index, call in enumerate(turn.calls):
            id_ = f"earlier_{number}_{index}"
            function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            made = {"id": id_, "type": "function", "function": function}
            yield {"role": "assistant", "content": "", "tool_calls": [made]}
            yield {"role": "tool", "tool_call_id": id_, "content": call.result or "(no output)"}
        yield {"role": "assistant", "content": turn.reply or "(nothing)"}


def with_empty_results(body: Mapping[str, Any], completion: Mapping[str, Any]) -> dict[str, Any]:
    """The next request, as if each tool call of the completion had run and printed nothing."""
    message = completion["choices"][0]["message"]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": "(no output)"}
        for call in message["tool_calls"]
    ]
    return {**body, "messages": [*body["messages"], message, *results]}


def _plain(messages: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Without the fields that Hermes adds for particular servers.

    It takes ours for a plain one. The run's model adds the cache marks and the earlier reasoning
    that the real one wants.
    """
    for message in json.loads(json.dumps(messages, ensure_ascii=False).encode(errors="replace")):
        kept = {k: v for k, v in message.items() if k in ("role", "content", "tool_call_id")}
        if kept["role"] == "developer":
            kept["role"] = "system"
        if kept["role"] == "system" and isinstance(kept.get("content"), str):
            kept["content"] = _MINUTE.sub(r"\1", kept["content"])
        if isinstance(kept.get("content"), list):
            for block in kept["content"]:
                block.pop("cache_control", None)
        if calls := message.get("tool_calls"):
            kept["tool_calls"] = [{k: c[k] for k in ("id", "type", "function")} for c in calls]
        yield kept


def _completion(body: Mapping[str, Any], response: "Response", text: str) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": text}
    finish = "length" if response.finish_reason == "length" else "stop"
    if response.tool_calls:
        finish = "tool_calls"
        message["tool_calls"] = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.input)},
            }
            for index, call in enumerate(response.tool_calls)
        ]
    read, written = response.usage.input_tokens or 0, response.usage.output_tokens or 0
    return {
        "id": "relayed",
        "object": "chat.completion",
        "created": 0,
        "model": body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def _failure_in(result: str) -> str | None:
    try:
        fields = json.JSONDecoder().raw_decode(result.lstrip())[0]  # Warnings can follow it.
    except ValueError:
        return result if result.startswith("Error") or "does not exist" in result[:200] else None
    if not isinstance(fields, dict):
        return None
    if fields.get("error"):
        return str(fields["error"])
    if fields.get("exit_code"):
        return f"exit status {fields['exit_code']}: {fields.get('output', '')}"
    return result if fields.get("success") is False else None
