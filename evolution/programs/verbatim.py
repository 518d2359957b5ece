"""A predictor whose instructions reach the model byte for byte, and whose reply is plain text.

DSPy's own adapters put instructions after their boilerplate, indented and with tabs turned into
spaces, so what they score is not what would ship.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.clients.requests import build_request
from dspy.lm15 import FunctionTool, Message, Response

from evolution.domain.rollout import NO_USAGE, SKILL_READER, Reply, ToolCall
from evolution.models.llm import Answer
from evolution.programs.adapter import Fields, MeteredLM
from evolution.text.lines import shorten
from evolution.text.replies import without_thinking

_MAX_READ_CHARS, _MAX_LISTED = 40_000, 200
_USUAL_TURNS = 10
_ANSWER = dspy.make_signature("task_input: str -> reply: str")


class Verbatim(dspy.Predict):
    """`head` goes before the instructions, and is not for an optimizer to change."""

    def __init__(self, text: str, head: str = "") -> None:
        super().__init__(_ANSWER)
        self.head, self.text = head, text

    @property
    def text(self) -> str:
        """The instructions as they were given, also after an optimizer put them back tidied."""
        held: str = self.signature.__doc__
        tidied = inspect.cleandoc(self._given) or _ANSWER.instructions
        return self._given if held == tidied else held

    @text.setter
    def text(self, text: str) -> None:
        signature: Any = self.signature.with_instructions(text)
        signature.instructions = text  # An empty text would have become DSPy's default.
        self.signature: Any = signature
        self._given = text

    def forward(self, config: Fields | None = None, **inputs: Any) -> dspy.Prediction:
        adapter = dspy.settings.adapter
        sent = {"system": self.head + self.text, **(config or {})}
        with dspy.context(adapter=adapter if isinstance(adapter, Chat) else Chat()):
            return super().forward(config=sent, **inputs)

    def dump_state(self, json_mode: bool = True) -> Any:
        state = super().dump_state(json_mode)
        state["signature"]["instructions"] = self.text
        return state

    def load_state(self, state: Fields, **options: Any) -> "Verbatim":
        super().load_state(state, **options)
        self.text = state["signature"]["instructions"]
        return self


class Chat(dspy.Adapter):
    """One request, and one more after each reading of `files`.

    A call's config may hold `earlier` messages, `files` for the model to read, and `offered` tools
    that are never run. On a metered model, the prediction also has the whole `attempt`, a Reply.
    """

    def __init__(self, max_turns: int = _USUAL_TURNS) -> None:
        super().__init__()
        self._max_turns = max_turns

    def __call__(
        self, lm: Any, lm_kwargs: Fields, signature: Any, demos: Sequence[Fields], inputs: Fields
    ) -> list[Fields]:
        options = dict(lm_kwargs)
        files, offered = options.pop("files", {}), options.pop("offered", ())
        chat = *_examples(demos), *options.pop("earlier", ()), _user(inputs["task_input"])
        request = build_request(lm, Prompt(chat, options.pop("system") or None), options)
        request = replace(request, tools=(_reader(files),) if files else tuple(offered))
        controls = {name: options[name] for name in ("cache", "rollout_id") if name in options}
        calls, usage = list[ToolCall](), NO_USAGE
        for _ in range(self._max_turns + 1):
            response = lm(request, **controls)
            answer = lm.answers[-1] if isinstance(lm, MeteredLM) else _answer_in(response)
            usage += answer.usage
            if not (files and answer.tool_calls):
                calls += answer.tool_calls
                break
            made = [replace(call, result=_read(files, call)) for call in answer.tool_calls]
            results = {p.id: c.result for p, c in zip(response.tool_calls, made, strict=True)}
            messages = *request.messages, response.message, Message.tool(results)
            request, calls = replace(request, messages=messages), calls + made
        attempt = {"attempt": Reply(answer.text, tuple(calls), usage)}
        return [{"reply": answer.text, **(attempt if isinstance(lm, MeteredLM) else {})}]

    def format_field_with_value(self, fields: Mapping[Any, Any]) -> str:
        """How `dspy.utils.DummyLM` words its answer."""
        return "\n".join(map(str, fields.values()))


def _user(text: str) -> Message:
    return Message.user(text.encode(errors="replace").decode() or "(nothing)")


def _examples(demos: Sequence[Fields]) -> Iterator[Message]:
    for demo in demos:
        if demo.get("task_input") and demo.get("reply"):
            yield from (_user(str(demo["task_input"])), Message.assistant(str(demo["reply"])))


def _answer_in(response: Response) -> Answer:
    text = "".join(part.text for part in response.message.parts if part.type == "text")
    calls = tuple(ToolCall(call.name, dict(call.input)) for call in response.tool_calls)
    return Answer(without_thinking(text), calls, response.finish_reason == "length", NO_USAGE)


def _reader(files: Mapping[str, bytes]) -> FunctionTool:
    return FunctionTool(
        name=SKILL_READER,
        description=f"Read one of this skill's files: {', '.join(sorted(files)[:_MAX_LISTED])}",
        parameters={
            "type": "object",
            "properties": {"path": {"type": "string"}},
            "required": ["path"],
        },
    )


def _read(files: Mapping[str, bytes], call: ToolCall) -> str:
    path = f"/{str(call.arguments.get('path')).partition('#')[0]}"
    name = max((name for name in files if path.endswith(f"/{name}")), key=len, default=None)
    if name is None:
        return "Error: the skill has no such file."
    return shorten(files[name].decode(errors="replace"), _MAX_READ_CHARS) or "The file is empty."
