"""A skill in the real Hermes: loaded from the start, or left for the model to find."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolution.agents.hermes.exchange import Exchange, instructions_in
from evolution.agents.hermes.install import Install
from evolution.agents.hermes.runner import USUAL_TOOLSETS, Runner, Setup
from evolution.agents.toolsets import chosen_toolsets
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import InputError
from evolution.domain.footprint import CALLS_WITH_TOOLS, Footprint
from evolution.domain.rollout import Reply, ToolCall
from evolution.session import Session
from evolution.skills.description import MAX_CHARS, description_of, with_description
from evolution.skills.neighbours import SkillListing
from evolution.skills.target import NO_SKILL, document
from evolution.text.lines import with_line_feeds

_FILLED_IN = re.compile(r"\$\{HERMES_(?:SKILL_DIR|SESSION_ID)\}")
_TURNS_TO_LOAD = 3
_BROWSING = ("skills_list", "skill_view")


class PreloadedSkill:
    def __init__(
        self, session: Session, install: Install, name: str, arms: Sequence[Candidate]
    ) -> None:
        """Each of the `arms` is tried at once, as far as the first request."""
        self._toolsets = chosen_toolsets(session.settings, USUAL_TOOLSETS)
        self._runner = Runner(session, install, harmless=not self._toolsets)
        self._folder = re.sub(r"[^\w.-]+", "-", name).strip(".-") or "skill"
        self.name = self._runner.name
        requests = [self._runner.first_request(self._setup(arm)) for arm in arms]
        self.footprint = Footprint(
            prompt_bytes=max(map(_size, requests), default=None),
            calls=CALLS_WITH_TOOLS if self._toolsets else 1,
        )

    @property
    def identity(self) -> str:
        return self._runner.identity()

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        return self._runner.run(task, self._setup(candidate), folder)

    def _setup(self, candidate: Candidate) -> Setup:
        if candidate == NO_SKILL:
            return Setup(toolsets=self._toolsets)
        body = with_line_feeds(document(candidate).body).strip()
        return Setup(
            skills={self._folder: candidate},
            preload=self._folder,
            toolsets=self._toolsets,
            shown=_FILLED_IN.split(body),
        )


class DiscoveredSkill:
    """The rollout ends as soon as the model has chosen, so no tool runs but those that browse."""

    def __init__(
        self, session: Session, install: Install, listing: SkillListing, base: Candidate
    ) -> None:
        chosen = chosen_toolsets(session.settings, USUAL_TOOLSETS)
        toolsets = tuple(dict.fromkeys((*chosen, "skills")))
        self._runner = Runner(session, install, harmless=True)
        self._listing, self.name = listing, self._runner.name
        self._among = Setup(
            skills=listing.folders(),
            toolsets=toolsets,
            stop=self._has_chosen,
            pretend=self._may_yet,
        )
        self.shown_chars = self._measure_index(base)
        """How much of a long description this Hermes shows."""
        sent = _size(self._runner.first_request(self._setup(base)))
        self.footprint = Footprint(prompt_bytes=sent, calls=2, ends_at_tool_call=True)

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        reply = self._runner.run(task, self._setup(candidate), folder)
        return replace(reply, triggered=any(map(self._listing.is_loaded_by, reply.tool_calls)))

    def _setup(self, candidate: Candidate) -> Setup:
        shown = description_of(candidate).strip("'\"")[: self.shown_chars]
        return replace(self._holding(candidate), shown=[f"{self._listing.name}: {shown}"])

    def _holding(self, candidate: Candidate) -> Setup:
        return replace(self._among, skills={**self._among.skills, self._listing.path: candidate})

    def _has_chosen(self, calls: Sequence[ToolCall]) -> bool:
        return any(self._listing.is_loaded_by(c) or c.name not in _BROWSING for c in calls)

    def _may_yet(self, exchange: Exchange) -> bool:
        """A model often looks around with another tool first, and loads the skill after that."""
        is_loaded = any(map(self._listing.is_loaded_by, exchange.latest))
        return (
            self._has_chosen(exchange.latest) and not is_loaded and exchange.turns < _TURNS_TO_LOAD
        )

    def _measure_index(self, base: Candidate) -> int:
        long = with_description(base, "q" * MAX_CHARS)
        sent = instructions_in(self._runner.first_request(self._holding(long)))
        found = re.search(f"{re.escape(self._listing.name)}: (q+)", sent)
        if not found:
            raise InputError(
                f"Hermes does not list {self._listing.name} for the model, so no description can "
                "help. Check the skill's `platforms`, and the tools it requires (--toolsets)."
            )
        return len(found[1])


def _size(request: dict[str, Any]) -> int:
    return len(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
