"""A skill as a DSPy program."""

from collections.abc import Callable
from pathlib import Path

import dspy

from evolution.agents.request import request_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.rollout import Reply
from evolution.session import Session


class SkillProgram(dspy.Module):
    """One request, whose system message is the skill.

    The text is not a signature's instructions, which DSPy would indent, trim and strip of tabs.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._model = session.models["agent"]
        self._max_tokens = session.settings.max_tokens
        self._temperature = session.models.temperature()

    def forward(self, skill: str, request: str) -> dspy.Prediction:
        answer = self._model.ask(
            request, system=skill, max_tokens=self._max_tokens, temperature=self._temperature
        )
        return dspy.Prediction(reply=Reply(answer.text, answer.tool_calls, answer.usage))


class DspyAgent:
    def __init__(self, session: Session, instructions: Callable[[Candidate], str]) -> None:
        self.name = f"{session.models['agent'].endpoint.model}, through DSPy"
        self._program = SkillProgram(session)
        self._instructions = instructions

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        reply: Reply = self._program(self._instructions(candidate), request_of(task)).reply
        return reply
