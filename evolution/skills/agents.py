"""What runs a skill's cases where Hermes does not, and what no agent may see."""

from collections.abc import Collection, Sequence
from pathlib import Path

from evolution.agents.built_in import built_in_agent
from evolution.agents.toolsets import chosen_toolsets
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Task
from evolution.domain.footprint import footprint_of
from evolution.domain.rollout import Agent, Reply, identity_of
from evolution.domain.settings import Settings
from evolution.session import Session
from evolution.skills import target
from evolution.system.folders import case_files


def dspy_agent(session: Session, cases: Sequence[Case]) -> Agent:
    """One request, or a program with tools where the cases could not be passed without."""
    needy = any(case.needs_tools for case in cases)
    toolsets = chosen_toolsets(session.settings, ("file", "terminal") if needy else ())
    if not toolsets and any(case.has_world for case in cases):
        session.note("The agent has no tools, so it cannot get at the cases' worlds.")
    if not toolsets and any(case.check for case in cases):
        session.note(
            "The agent has no tools, so a `check` sees its reply but no file of its making. "
            "For tools, give --toolsets file,terminal."
        )
    return built_in_agent(session, target.instructions, toolsets)


class WithoutCaseFiles:
    """Keeps from an agent the case files that lie in the skill's own folder."""

    def __init__(self, agent: Agent, settings: Settings, folders: Collection[Path]) -> None:
        self.name, self._agent = agent.name, agent
        self.footprint = footprint_of(agent)
        self._settings, self._folders = settings, folders

    @property
    def identity(self) -> str | None:
        return identity_of(self._agent)

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        for home in self._folders:
            candidate = candidate.without(case_files(candidate.files, home, self._settings))
        return self._agent(task, candidate, folder)
