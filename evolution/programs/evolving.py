"""What evolves, as modules whose predictors' instructions are the text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import dspy
from dspy.lm15 import FunctionTool, Message

from evolution.domain.settings import Settings
from evolution.models.retry import Retrier
from evolution.models.roles import Models
from evolution.programs.adapter import MeteredLM
from evolution.programs.verbatim import Chat, Verbatim

_CALL = "Call the tool that fits the user's request. If it needs no tool, answer briefly."


class TextProgram(dspy.Module):
    """A skill or a prompt section: the text is the system message, and `files` can be read."""

    def __init__(self, text: str, head: str = "", files: Mapping[str, bytes] | None = None) -> None:
        super().__init__()
        self.answer = Verbatim(text, head)
        self.files = {name: data for name, data in (files or {}).items() if b"\0" not in data}

    @property
    def text(self) -> str:
        """All that the model is sent as its system message."""
        return self.answer.head + self.answer.text

    def forward(self, task_input: str, earlier: Sequence[Message] = ()) -> dspy.Prediction:
        # Not every model can be offered a tool, so a text that mentions no file is offered none.
        paths, text = map(PurePosixPath, self.files), self.text
        is_mentioned = any(path.name in text or f"{path.parts[0]}/" in text for path in paths)
        config = {"earlier": earlier, "files": self.files if is_mentioned else {}}
        return self.answer(task_input=task_input, config=config)


class _Choose(dspy.Signature):
    """Choose the tool to call first for the request, or `none` if it needs no tool."""

    tools: str = dspy.InputField()
    request: str = dspy.InputField()
    tool: str = dspy.OutputField(desc="the name of one tool, or none")
    arguments: dict[str, Any] = dspy.OutputField(desc="the call's arguments, or {}")


class ToolsProgram(dspy.Module):
    """Each tool's description is a predictor's instructions. A model is offered them all."""

    def __init__(self, tools: Sequence[FunctionTool]) -> None:
        super().__init__()
        self.descriptions = {tool.name: Verbatim(tool.description or "") for tool in tools}
        self.call, self.choose = Verbatim(_CALL), dspy.Predict(_Choose)
        self._tools = tuple(tools)

    def forward(self, task_input: str, is_native: bool = True) -> dspy.Prediction:
        """A model without native tool calling chooses from a list in its prompt."""
        tools = [
            replace(t, description=self.descriptions[t.name].text or None) for t in self._tools
        ]
        if is_native:
            return self.call(task_input=task_input, config={"offered": tools})
        listed = "\n\n".join(
            f"{t.name}: {t.description or ''}\n"
            f"Parameters: {json.dumps(t.parameters, ensure_ascii=False)}"
            for t in tools
        )
        with dspy.context(adapter=dspy.ChatAdapter(use_json_adapter_fallback=False)):
            return self.choose(tools=listed, request=task_input)


@contextmanager
def on_agent(settings: Settings, models: Models, retry: Retrier) -> Iterator[MeteredLM]:
    """Programs run on the agent's model here, for one rollout."""
    lm = MeteredLM(models["agent"], settings.max_tokens, models.temperature(), retry)
    with dspy.context(lm=lm, adapter=Chat(settings.max_turns), trace=None):
        yield lm
