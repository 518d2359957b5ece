"""The agent that is nothing but the text's own DSPy program."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from evolution.agents.request import attached, chat_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.rollout import Reply
from evolution.programs.evolving import TextProgram, on_agent
from evolution.session import Session
from evolution.text.frontmatter import Document


class DspyAgent:
    def __init__(self, session: Session, instructions: Callable[[Candidate], str]) -> None:
        self.name = f"{session.models['agent'].endpoint.model}, through DSPy"
        self.identity = self.name
        self._on_agent = partial(on_agent, session.settings, session.models, session.retry)
        self._instructions = instructions

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        files = candidate.without(["SKILL.md"]).files if "SKILL.md" in candidate.files else {}
        program = _program(self._instructions(candidate), tuple(files.items()))
        *earlier, request = chat_of(task, attached(task))
        with self._on_agent():
            reply: Reply = program(task_input=request.text, earlier=earlier).attempt
        return reply


@lru_cache(maxsize=32)
def _program(text: str, files: tuple[tuple[str, bytes], ...]) -> TextProgram:
    document = Document.of(text)
    return TextProgram(document.body, document.head, dict(files))
