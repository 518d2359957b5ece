"""The one table of phases. The command line, `resume`, the monitor and MCP all read it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evolution.flow.job import Job
    from evolution.session import Session


@dataclass(frozen=True, slots=True)
class Phase:
    """Its code is named and not imported, so that a command loads only its own."""

    kind: str
    """The command's name. Stored runs keep it, so it never changes."""
    command: str
    prepare: str
    """A function of the session and the request's arguments, which returns the Job."""
    weekly: Callable[[str], Mapping[str, str]] | None = None
    """The arguments for a target's name, if the monitor may start this phase."""
    runs_in_steps: bool = False
    """Whether --agent refine and --agent planner can run its cases."""
    has_skill: bool = False
    """Whether there is a skill to install, as --agent codex and its like need."""


PHASES = {
    phase.kind: phase
    for phase in (
        Phase(
            "skill",
            "evolution.skills.evolve_skill:skill",
            "evolution.skills.job:prepare",
            weekly=lambda name: {"skill": name},
            has_skill=True,
            runs_in_steps=True,
        ),
        Phase(
            "tools",
            "evolution.tools.evolve_tool_descriptions:tools",
            "evolution.tools.job:prepare",
            weekly=lambda name: {},
        ),
        Phase(
            "prompt",
            "evolution.prompts.evolve_prompt_section:prompt",
            "evolution.prompts.job:prepare",
            weekly=lambda name: {"section": name},
        ),
        Phase("code", "evolution.code.evolve_tool_code:code", "evolution.code.job:prepare"),
        Phase(
            "files",
            "evolution.files.evolve_files:files",
            "evolution.files.job:prepare",
            runs_in_steps=True,
        ),
        Phase(
            "compare",
            "evolution.skills.compare_skills:compare",
            "evolution.skills.job:prepare_comparison",
            has_skill=True,
            runs_in_steps=True,
        ),
    )
}
"""In the order in which the monitor comes to trust them."""


@dataclass(frozen=True, slots=True)
class RunRequest:
    """What was asked for. The journal keeps the kind, name and arguments, for a resume."""

    kind: str
    name: str
    arguments: Mapping[str, Any]
    own_prepare: "Callable[..., Job] | None" = None
    """For a run that is no phase's, such as one that began in Python."""
    weekly_runs: int | None = None
    """For an unattended run: how many there may be in a week, to share the error allowance."""
    runs_like: str | None = None
    """For a run that is no phase's: the phase whose agents can run its cases."""

    def job(self, session: "Session") -> "Job":
        prepare = self.own_prepare or pkgutil.resolve_name(PHASES[self.kind].prepare)
        return prepare(session, **self.arguments)
