"""A skill that describes a workflow, as a `dspy.ReAct` program over the case's folder."""

import functools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy
from dspy.lm15 import Message, Request, Response, ToolCallPart

from evolution.agents.replay import replayed
from evolution.agents.request import chat_of
from evolution.agents.steps import Instructions
from evolution.agents.workbench import TOOLSETS, ToolFailed, Workbench
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, EvolveError, InputError
from evolution.domain.footprint import CALLS_WITH_TOOLS, Footprint
from evolution.domain.rollout import NO_USAGE, Reply, ToolCall
from evolution.session import Session
from evolution.system import sandbox
from evolution.system.folders import scratch_folder, write_candidate
from evolution.system.sandbox import own_python

_SUBMIT = "submit"
_FRAME_BYTES = 2400
"""About the size of ReAct's instructions and the tools' schemas."""


class ReActAgent:
    def __init__(
        self, session: Session, instructions: Instructions, toolsets: Sequence[str]
    ) -> None:
        if unknown := [name for name in toolsets if name not in TOOLSETS]:
            raise InputError(
                f"--agent dspy has no toolset {unknown[0]!r}. Choose from: "
                f"{', '.join(TOOLSETS)}, none."
            )
        self.name = f"{session.models['agent'].endpoint.model}, through dspy.ReAct"
        self._session, self._instructions = session, instructions
        self._toolsets = tuple(dict.fromkeys(toolsets))
        self.footprint = Footprint(tool_bytes=_FRAME_BYTES, calls=CALLS_WITH_TOOLS)
        self.identity = f"{self.name} with {self._toolsets}"
        self._sandbox = sandbox.Sandbox(
            confined="terminal" not in toolsets
            or sandbox.is_confined(session, "The agent's shell"),
            readable=own_python() if "terminal" in toolsets else (),
            hidden=[*sandbox.private_paths(session), sandbox.PACKAGE],
            network=session.settings.allow_network,
        )

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        with scratch_folder() as copy:
            write_candidate(candidate, copy)
            skill = self._instructions(candidate)
            if len(candidate.files) > 1:
                skill += f"\n\nThis skill's other files are in {copy}"
            attempt = _Attempt(self._session, skill, task)
            shown = [*self._sandbox.readable, copy, *filter(None, [task.stand_ins])]
            confining = replace(self._sandbox, readable=shown)
            bench = Workbench(folder, copy, confining, attempt.seconds_left, task.stand_ins)
            held = list(task.files) or sorted(path.name for path in folder.iterdir())
            listed = f"\n\nThe working folder holds: {', '.join(held)}" if held else ""
            return attempt.run(task.text + listed, bench.tools(self._toolsets))


class _Attempt:
    """One run of the program, and DSPy's engine for it.

    ReAct carries on after most errors, so the first of ours is kept here and raised at the end.
    """

    supports_function_calling = True
    supported_params = ("temperature", "max_tokens", "tools", "tool_choice")

    def __init__(self, session: Session, skill: str, task: Task) -> None:
        self._history, self._recorded = chat_of(task)[:-1], task.recorded
        self._session, self._model, self._skill = session, session.models["agent"], skill
        self._deadline = time.monotonic() + session.settings.timeout
        self._calls: list[ToolCall] = []
        self._usage, self._turns = NO_USAGE, 0
        self._failure: EvolveError | None = None

    def run(self, request: str, tools: Sequence[Callable[..., str]]) -> Reply:
        signature = dspy.Signature("request -> reply", "Carry out the request.")
        offered = [*map(self._guarded, tools), *self._only_recorded({t.__name__ for t in tools})]
        program = dspy.ReAct(signature, offered, self._session.settings.max_turns)
        lm = dspy.LM(self._model.endpoint.model, engine=self, cache=False, num_retries=0)
        adapter = dspy.ChatAdapter(
            use_native_function_calling=True, use_json_adapter_fallback=False
        )
        try:
            with dspy.context(lm=lm, adapter=adapter, disable_history=True):
                text = str(program(request=request).reply)
        except (dspy.DSPyError, EvolveError, ValueError) as error:
            if self._failure:
                raise self._failure from None
            if self._turns <= self._session.settings.max_turns:
                raise CallError(f"dspy.ReAct failed: {error}") from None
            text = ""  # It used every turn and gave no reply. Its files can still be checked.
        if self._failure:
            raise self._failure
        return Reply(text, tuple(self._calls), self._usage)

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise CallError(f"the agent timed out after {self._session.settings.timeout:g} seconds")
        return left

    def complete(self, request: Request) -> Response:
        if self._failure:
            raise self._failure
        try:
            return self._complete(request)
        except EvolveError as error:
            self._failure = error
            raise

    def _complete(self, request: Request) -> Response:
        self.seconds_left()
        session = self._session
        config = replace(
            request.config,
            max_tokens=session.settings.max_tokens,
            temperature=session.models.temperature(),
        )
        # Not as the signature's instructions, which DSPy would indent and trim.
        system = f"{self._skill}\n\n{request.system}" if self._skill else request.system
        messages = *self._history, *request.messages
        call = functools.partial(
            self._model.complete, replace(request, system=system, messages=messages, config=config)
        )
        response = session.retry(call) if self._turns else call()
        answer = self._model.answer_in(response, may_be_empty=bool(self._calls))
        self._turns += 1
        self._usage += answer.usage
        self._calls += [call for call in answer.tool_calls if call.name != _SUBMIT]
        if answer.tool_calls:
            return response
        # A model that just answers has finished. ReAct would pay for another turn to hear it again.
        final = ToolCallPart(id="final", name=_SUBMIT, input={"reply": answer.text})
        return replace(response, message=Message("assistant", (final,)), finish_reason="tool_call")

    def _guarded(self, tool: Callable[..., str]) -> Callable[..., str]:
        @functools.wraps(tool)
        def guarded(**arguments: Any) -> str:
            made = ToolCall(tool.__name__, arguments)
            try:
                known = replayed(self._recorded, made)
                return self._noted(made, result=tool(**arguments) if known is None else known)
            except EvolveError as error:
                self._failure = error
                raise
            except (ToolFailed, OSError, ValueError, TypeError) as error:
                return self._noted(made, error=str(error))

        return guarded

    def _noted(self, made: ToolCall, result: str | None = None, error: str | None = None) -> str:
        if made in self._calls:
            self._calls[self._calls.index(made)] = replace(made, result=result, error=error)
        return f"Error: {error}" if result is None else result

    def _only_recorded(self, own: Collection[str]) -> Iterator[dspy.Tool]:
        """The tools of a recorded session that this agent lacks. They give only what they gave."""
        wanted: dict[str, dict[str, Any]] = {}
        for item in self._recorded:
            is_shell = ToolCall(item.tool, item.arguments).command and "terminal" in own
            if not is_shell and item.tool not in (*own, _SUBMIT) and item.tool.isidentifier():
                wanted.setdefault(item.tool, {}).update({name: {} for name in item.arguments})
        for name, arguments in wanted.items():

            def unrecorded(**_: Any) -> str:
                raise ToolFailed("this call is not available here")

            unrecorded.__name__ = name
            yield dspy.Tool(self._guarded(unrecorded), name, name.replace("_", " "), arguments)

    def __deepcopy__(self, memo: object) -> "_Attempt":
        return self
