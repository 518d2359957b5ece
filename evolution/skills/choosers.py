"""Whether a skill is loaded, by an agent other than Hermes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evolution.core.fitness import matches
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.footprint import Footprint, footprint_of
from evolution.domain.rollout import Agent, Reply
from evolution.session import Session
from evolution.skills.description import ELLIPSIS, MAX_CHARS
from evolution.skills.neighbours import SkillListing
from evolution.skills.target import NO_SKILL, document

HERMES_SHOWN_CHARS = 57
_WITH_WHEN_TO_USE_CHARS = 1536
"""Claude Code lists that field after the description, and cuts the two together."""
_SYSTEM = """\
You have skills: instructions for particular kinds of work. If one suits the user's request, load \
it with skill_view before anything else. If none does, just reply.

"""
_NAME_ONLY = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


class ModelChooser:
    """One request that lists the skills, and offers a tool to load one."""

    def __init__(self, session: Session, listing: SkillListing, as_hermes: bool) -> None:
        self._session, self._model, self._listing = session, session.models["agent"], listing
        self.name = f"{self._model.endpoint.model}, through DSPy"
        self.shown_chars = HERMES_SHOWN_CHARS if as_hermes else MAX_CHARS
        self._reads_when_to_use = not as_hermes
        others = listing.neighbours.values()
        index = sum(len(s.name) + min(len(s.description or ""), self.shown_chars) for s in others)
        sent = len(_SYSTEM) + index + len(str(_NAME_ONLY))
        self.footprint = Footprint(tool_bytes=sent, ends_at_tool_call=True)

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        from dspy.lm15 import FunctionTool

        listing = self._listing
        listed = {skill.name: skill.fields for skill in listing.neighbours.values()}
        listed[listing.name] = document(candidate).fields()[0]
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
        loaded = any(map(listing.is_loaded_by, answer.tool_calls)) or matches(
            answer.text, listing.name
        )
        return Reply(answer.text, answer.tool_calls, answer.usage, loaded)

    def _shown(self, fields: Mapping[str, str]) -> str:
        text, limit = fields.get("description", ""), self.shown_chars
        if self._reads_when_to_use and (when := fields.get("when_to_use")):
            text, limit = f"{text} - {when}", _WITH_WHEN_TO_USE_CHARS
        return text if len(text) <= limit + len(ELLIPSIS) else text[:limit] + ELLIPSIS


class IfInstalled:
    """No agent can load a skill that is not there, so none is paid to try."""

    def __init__(self, chooser: Agent) -> None:
        self.name, self.footprint, self._chooser = chooser.name, footprint_of(chooser), chooser

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        if candidate == NO_SKILL:
            return Reply("", triggered=False)
        return self._chooser(task, candidate, folder)


class TracedChooser:
    """The user's command, whose trace says `triggered` or else shows the call that loads it."""

    shown_chars = MAX_CHARS

    def __init__(self, command: Agent, listing: SkillListing) -> None:
        self.name, self._command, self._listing = command.name, command, listing

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        reply = self._command(task, candidate, folder)
        if reply.triggered is None and reply.tool_calls:
            return replace(reply, triggered=any(map(self._listing.is_loaded_by, reply.tool_calls)))
        return reply
