"""How much an agent sends its model, which the agent knows before any case is run."""

from dataclasses import dataclass

BYTES_PER_TOKEN = 4
CALLS_WITH_TOOLS = 3
"""A guess. It depends on the cases, up to --max-turns."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Footprint:
    prompt_bytes: int | None = None
    """What every call reads before the case: the agent's own prompt, its tools' schemas and the
    text under test. None where that text is all."""
    tool_bytes: int = 0
    """Schemas that `prompt_bytes` leaves out."""
    calls: float = 1
    """In one conversation. Each but the last is a tool call."""
    conversations: float = 1
    """In one rollout. 0 for an agent that only runs programs."""
    judgements: float = 0
    """Calls that the agent itself makes to the judge, which is shown the text under test."""
    ends_at_tool_call: bool = False
    """The last call too is a tool call, so no reply is written."""


def footprint_of(agent: object) -> Footprint:
    """An agent that sends more than the text under test says so in a `footprint` attribute."""
    return getattr(agent, "footprint", Footprint())
