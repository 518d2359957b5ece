"""Whether a skill is loaded, by an agent other than Hermes."""

from dataclasses import replace
from pathlib import Path

from evolution.core.fitness import matches
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.rollout import Agent, Reply
from evolution.session import Session
from evolution.skills.description import ELLIPSIS, MAX_CHARS, description_of
from evolution.skills.neighbours import Shelf

HERMES_SHOWN_CHARS = 57
_SYSTEM = """\
You have skills: instructions for particular kinds of work. If one suits the user's request, load \
it with skill_view before anything else. If none does, just reply.

"""
_NAME_ONLY = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


class ModelChooser:
    """One request that lists the skills, and offers a tool to load one."""

    def __init__(self, session: Session, shelf: Shelf, as_hermes: bool) -> None:
        self._session, self._model, self._shelf = session, session.models["agent"], shelf
        self.name = f"{self._model.endpoint.model}, through DSPy"
        self.shown_chars = HERMES_SHOWN_CHARS if as_hermes else MAX_CHARS

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        from dspy.lm15 import FunctionTool

        shelf = self._shelf
        listed = {skill.name: skill.description or "" for skill in shelf.neighbours.values()}
        listed[shelf.name] = description_of(candidate)
        index = "".join(f"- {name}: {self._shown(listed[name])}\n" for name in sorted(listed))
        tool = FunctionTool(name="skill_view", description="Load a skill.", parameters=_NAME_ONLY)
        answer = self._model.ask(
            task.text,
            system=_SYSTEM + index,
            tools=(tool,),
            max_tokens=self._session.settings.max_tokens,
            temperature=self._session.models.temperature(),
        )
        # A model that cannot call tools may give the bare name.
        loaded = any(map(shelf.is_loaded_by, answer.tool_calls)) or matches(answer.text, shelf.name)
        return Reply(answer.text, answer.tool_calls, answer.usage, loaded)

    def _shown(self, description: str) -> str:
        if len(description) <= self.shown_chars + len(ELLIPSIS):
            return description
        return description[: self.shown_chars] + ELLIPSIS


class TracedChooser:
    """The user's command, whose trace says `triggered` or else shows the call that loads it."""

    shown_chars = MAX_CHARS

    def __init__(self, command: Agent, shelf: Shelf) -> None:
        self.name, self._command, self._shelf = command.name, command, shelf

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        reply = self._command(task, candidate, folder)
        if reply.triggered is None and reply.tool_calls:
            return replace(reply, triggered=any(map(self._shelf.is_loaded_by, reply.tool_calls)))
        return reply
