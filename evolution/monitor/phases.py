"""What can be started by a label such as `skill:triage`, in the order that phases are trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evolution.domain.errors import InputError

TOOLS = "tools:descriptions"


@dataclass(frozen=True, slots=True)
class Phase:
    kind: str
    arguments: Callable[[str], dict[str, Any]]
    """For its `prepare`, from the target's name."""

    def command(self, name: str) -> list[str]:
        return [self.kind, *(f"--{flag}={value}" for flag, value in self.arguments(name).items())]


PHASES = (
    Phase("skill", lambda name: {"skill": name}),
    Phase("tools", lambda name: {}),
    Phase("prompt", lambda name: {"section": name}),
)


def phase_of(label: str) -> tuple[Phase, str]:
    """A bare name is a skill's."""
    kind, colon, name = (TOOLS if label == "tools" else label).partition(":")
    if not colon:
        return PHASES[0], label
    for phase in PHASES:
        if phase.kind == kind and name and (kind != "tools" or f"{kind}:{name}" == TOOLS):
            return phase, name
    raise InputError(f"{label!r} is no target. Write skill:NAME, {TOOLS} or prompt:SECTION.")
