"""A section in the real Hermes, with the tools and the platform that make it send the section."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evolution.agents.hermes.install import Install
from evolution.agents.hermes.runner import USUAL_TOOLSETS, Runner
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.footprint import CALLS_WITH_TOOLS, Footprint
from evolution.domain.rollout import Reply, ToolCall
from evolution.prompts.behaviours import Scenarios
from evolution.prompts.places import SOUL
from evolution.prompts.target import SectionTarget
from evolution.session import Session

_HARMLESS = {"memory", "session_search"}
"""These run no code, and reach only the rollout's own Hermes home."""


class SectionInHermes:
    def __init__(
        self, session: Session, install: Install, target: SectionTarget, scenarios: Scenarios
    ) -> None:
        self.runner = Runner(session, install, harmless=_HARMLESS.issuperset(target.toolsets))
        self.name, self._target, self._scenarios = self.runner.name, target, scenarios
        self.stops_at_tool = False
        """For a run of scenarios alone, whose score is settled once their tool is called."""

    @property
    def footprint(self) -> Footprint:
        calls = CALLS_WITH_TOOLS if self._target.toolsets and not self.stops_at_tool else 1
        return Footprint(prompt_bytes=self._sent_bytes, calls=calls)

    @cached_property
    def _sent_bytes(self) -> int:
        setup = replace(self._target.hermes_setup(self._target.base), skills=self._scenarios.skills)
        return len(json.dumps(self.runner.first_request(setup)))

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        setup = self._target.hermes_setup(candidate)
        setup = replace(setup, skills=self._scenarios.skills, stop=self._is_settled)
        return self.runner.run(task, setup, folder)

    def _is_settled(self, calls: Sequence[ToolCall]) -> bool:
        return self.stops_at_tool and any(call.name == self._scenarios.tool for call in calls)


def usual_toolsets(section: str, scenarios: Scenarios) -> tuple[str, ...]:
    if scenarios.toolsets is None:
        return () if section == SOUL else USUAL_TOOLSETS
    # A function that builds guidance words it by the tools at hand, and users have `skills`.
    is_built = scenarios.tool and "." in section
    return tuple(dict.fromkeys([*scenarios.toolsets, *(["skills"] if is_built else [])]))
