"""A model that is offered all the tools at once, and makes its first call. No tool is run."""

import re
import threading
from functools import partial
from pathlib import Path

import dspy
from dspy.lm15 import FunctionTool

from evolution.agents.request import request_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, RunError
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Reply, ToolCall
from evolution.programs.evolving import ToolsProgram, on_agent
from evolution.session import Session
from evolution.store.rows import Row
from evolution.tools.target import ToolsTarget

_HAS_NO_TOOLS = re.compile(
    r"(?:not|n't) support\w* (?:tool|function)|no endpoints found that support tool"
    r"|(?:tools?|tool.(?:use|calling)|function.calling)\W+(?:is |are )?(?:not |un)supported"
    r"|--enable-auto-tool-choice|requires --jinja",
    re.IGNORECASE,
)
_CALLING = Row[str]("tool_calling")


class Chooser:
    def __init__(self, session: Session, target: ToolsTarget, calling: str | None) -> None:
        """`calling` is native or predict. With None, native unless the server says it cannot."""
        self._session, self._target, self._model = session, target, session.models["agent"]
        self._on_agent = partial(on_agent, session.settings, session.models, session.retry)
        self._calling = calling or _CALLING.get(session.journal)
        self._lock = threading.Lock()
        self._programs: dict[str, ToolsProgram] = {}
        self.name = f"{self._model.endpoint.model}, offered all {len(target.homes)} tools"
        offered = sum(len(tool.definition.encode()) for tool in target.tools(target.base))
        self.footprint = Footprint(prompt_bytes=offered, ends_at_tool_call=True)
        self._say_how()

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        request, program = request_of(task), self._program(candidate)
        if self._calling != "predict":
            try:
                with self._on_agent():
                    reply: Reply = program(task_input=request).attempt
            except (CallError, RunError) as error:
                # One run never mixes the two ways, or its scores could not be compared.
                if not _HAS_NO_TOOLS.search(str(error)) or self._settle("predict") != "predict":
                    raise
            else:
                if self._settle("native") == "native":
                    return reply
        return self._predicted(request, program)

    def _settle(self, calling: str) -> str:
        with self._lock:
            if self._calling is None:
                self._calling = calling
                _CALLING.add(self._session.journal, calling)
                self._say_how()
            return self._calling

    def _say_how(self) -> None:
        if self._calling == "predict":
            self._session.note(
                f"{self._model.endpoint.model} is used without native tool calling: it chose "
                "from a list in its prompt, through dspy.Predict."
            )

    def _program(self, candidate: Candidate) -> ToolsProgram:
        with self._lock:
            if candidate.id not in self._programs:
                tools = self._target.tools(candidate)
                offered = [FunctionTool(t.name, t.text or None, dict(t.parameters)) for t in tools]
                self._programs[candidate.id] = ToolsProgram(offered)
            return self._programs[candidate.id]

    def _predicted(self, request: str, program: ToolsProgram) -> Reply:
        try:
            with self._on_agent() as lm:
                chosen = program(task_input=request, is_native=False)
        except dspy.DSPyError as error:
            raise CallError(f"the choice is unreadable: {error}"[:400]) from None
        name = chosen.tool.strip("`'\" \n")
        calls = () if name.lower() in ("", "none") else (ToolCall(name, chosen.arguments),)
        return Reply("", calls, lm.answers[-1].usage)
