"""A skill as a DSPy program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import dspy
from dspy.lm15 import Config, FunctionTool, Message, Request

from evolution.agents.request import attached, chat_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.rollout import NO_USAGE, SKILL_READER, Reply, ToolCall
from evolution.session import Session
from evolution.text.lines import shorten

_MAX_READ_CHARS, _MAX_LISTED = 40_000, 200


class SkillProgram(dspy.Module):
    """One request, whose system message is the skill, and one more after each reading of its files.

    The text is not a signature's instructions, which DSPy would indent, trim and strip of tabs.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._model, self._retry = session.models["agent"], session.retry
        self._max_turns = session.settings.max_turns
        self._config = Config(
            max_tokens=session.settings.max_tokens, temperature=session.models.temperature()
        )

    def forward(
        self, skill: str, chat: Sequence[Message], files: Mapping[str, bytes]
    ) -> dspy.Prediction:
        request = Request(
            model=self._model.endpoint.model,
            system=skill or None,
            messages=tuple(chat),
            tools=(_reader(files),) if files else (),
            config=self._config,
        )
        calls, usage = list[ToolCall](), NO_USAGE
        for turn in range(self._max_turns + 1):
            send = partial(self._model.complete, request)
            response = self._retry(send) if turn else send()
            answer = self._model.answer_in(response)
            usage += answer.usage
            if not (files and answer.tool_calls):
                calls += answer.tool_calls
                break
            made = [replace(call, result=_read(files, call)) for call in answer.tool_calls]
            results = {p.id: c.result for p, c in zip(response.tool_calls, made, strict=True)}
            messages = *request.messages, response.message, Message.tool(results)
            request, calls = replace(request, messages=messages), calls + made
        return dspy.Prediction(reply=Reply(answer.text, tuple(calls), usage))


class DspyAgent:
    def __init__(self, session: Session, instructions: Callable[[Candidate], str]) -> None:
        self.name = f"{session.models['agent'].endpoint.model}, through DSPy"
        self.identity = self.name
        self._program = SkillProgram(session)
        self._instructions = instructions

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        skill = self._instructions(candidate)
        chat, files = chat_of(task, attached(task)), _supporting(skill, candidate)
        reply: Reply = self._program(skill, chat, files).reply
        return reply


def _supporting(skill: str, candidate: Candidate) -> dict[str, bytes]:
    """None for a skill that mentions none: not every model can be offered a tool."""
    others = {k: v for k, v in candidate.files.items() if k != "SKILL.md" and b"\0" not in v}
    paths = map(PurePosixPath, others if "SKILL.md" in candidate.files else ())
    is_mentioned = any(path.name in skill or f"{path.parts[0]}/" in skill for path in paths)
    return others if is_mentioned else {}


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
