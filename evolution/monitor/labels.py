"""What the monitor and MCP can start, by a label such as `skill:triage`."""

from evolution.domain.errors import InputError
from evolution.phases import PHASES, RunRequest

TOOLS = "tools:descriptions"
WEEKLY_KINDS = [phase.kind for phase in PHASES.values() if phase.weekly]


def request_for(label: str) -> RunRequest:
    """A bare name is a skill's."""
    kind, colon, name = (TOOLS if label == "tools" else label).partition(":")
    if not colon:
        kind, name = "skill", label
    arguments = PHASES[kind].weekly if kind in PHASES else None
    if arguments and name and (kind != "tools" or f"{kind}:{name}" == TOOLS):
        return RunRequest(kind, name, arguments(name))
    raise InputError(f"{label!r} is no target. Write skill:NAME, {TOOLS} or prompt:SECTION.")


def command_for(request: RunRequest) -> list[str]:
    return [request.kind, *(f"--{flag}={value}" for flag, value in request.arguments.items())]
