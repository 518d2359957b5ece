"""A model that is offered all the tools at once, and makes its first call. No tool is run."""

import re
import threading
from pathlib import Path
from typing import Any

import dspy
from dspy.lm15 import FunctionTool

from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, RunError
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import NO_USAGE, Reply, ToolCall
from evolution.models.llm import Model
from evolution.session import Session
from evolution.text.markdown import fenced
from evolution.tools.schema import Tool
from evolution.tools.target import ToolsTarget

_SYSTEM = "Call the tool that fits the user's request. If it needs no tool, answer briefly."
_HAS_NO_TOOLS = re.compile(
    r"(?:not|n't) support\w* (?:tool|function)|no endpoints found that support tool"
    r"|(?:tools?|tool.(?:use|calling)|function.calling)\W+(?:is |are )?(?:not |un)supported"
    r"|--enable-auto-tool-choice|requires --jinja",
    re.IGNORECASE,
)


class _Choose(dspy.Signature):
    """Choose the tool to call first for the request, or `none` if it needs no tool."""

    tools: str = dspy.InputField()
    request: str = dspy.InputField()
    tool: str = dspy.OutputField(desc="the name of one tool, or none")
    arguments: dict[str, Any] = dspy.OutputField(desc="the call's arguments, or {}")


class Chooser:
    def __init__(self, session: Session, target: ToolsTarget, calling: str | None) -> None:
        """`calling` is native or predict. With None, native unless the server says it cannot."""
        self._session, self._target, self._model = session, target, session.models["agent"]
        self._calling = calling or session.journal.get("tool_calling")
        self._lock = threading.Lock()
        self._options: dict[str, Any] = {
            "max_tokens": session.settings.max_tokens,
            "temperature": session.models.temperature(),
        }
        self.name = f"{self._model.endpoint.model}, offered all {len(target.homes)} tools"
        offered = sum(len(tool.definition.encode()) for tool in target.tools(target.base))
        self.footprint = Footprint(prompt_bytes=offered, ends_at_tool_call=True)
        self._say_how()

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        attached = "".join(f"\n\n{name}:\n{fenced(text)}" for name, text in task.files.items())
        request, tools = task.text + attached, self._target.tools(candidate)
        if self._calling != "predict":
            try:
                reply = self._native(request, tools)
            except (CallError, RunError) as error:
                # One run never mixes the two ways, or its scores could not be compared.
                if not _HAS_NO_TOOLS.search(str(error)) or self._settle("predict") != "predict":
                    raise
            else:
                if self._settle("native") == "native":
                    return reply
        return self._predicted(request, tools)

    def _settle(self, calling: str) -> str:
        with self._lock:
            if self._calling is None:
                self._calling = calling
                self._session.journal.add("tool_calling", calling)
                self._say_how()
            return str(self._calling)

    def _say_how(self) -> None:
        if self._calling == "predict":
            self._session.note(
                f"{self._model.endpoint.model} is used without native tool calling: it chose "
                "from a list in its prompt, through dspy.Predict."
            )

    def _native(self, request: str, tools: list[Tool]) -> Reply:
        offered = tuple(FunctionTool(t.name, t.text or None, dict(t.parameters)) for t in tools)
        answer = self._model.ask(request, system=_SYSTEM, tools=offered, **self._options)
        return Reply(answer.text, answer.tool_calls, answer.usage)

    def _predicted(self, request: str, tools: list[Tool]) -> Reply:
        listed = "\n\n".join(tool.definition for tool in tools)
        engine = _Metered(self._model)
        lm = dspy.LM(self._model.endpoint.model, engine=engine, cache=False, num_retries=0)
        config = {name: value for name, value in self._options.items() if value is not None}
        try:
            with dspy.context(lm=lm, adapter=dspy.ChatAdapter(use_json_adapter_fallback=False)):
                chosen = dspy.Predict(_Choose, **config)(tools=listed, request=request)
        except dspy.DSPyError as error:
            raise engine.error or CallError(f"the choice is unreadable: {error}"[:400]) from None
        name = chosen.tool.strip("`'\" \n")
        calls = () if name.lower() in ("", "none") else (ToolCall(name, chosen.arguments),)
        return Reply("", calls, engine.usage)


class _Metered:
    """DSPy's engine for one rollout. It keeps what DSPy would lose: the usage, and our error."""

    def __init__(self, model: Model) -> None:
        self._model, self.usage = model, NO_USAGE
        self.error: Exception | None = None

    def complete(self, request: Any) -> Any:
        try:
            response = self._model.complete(request)
            self.usage += self._model.answer_in(response).usage
        except Exception as error:
            self.error = error
            raise
        return response
