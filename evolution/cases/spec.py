"""What a model is asked to write cases about."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from evolution.domain.case import Case, fingerprint

WhyUnsound = Callable[[Case], str | None]
"""None for a case whose set-up runs, and that an agent which does nothing would fail."""

USUAL_ANGLES = (
    "the commonest, everyday needs",
    "terse or informal requests, some with typos",
    "long requests with concrete data and details that do not matter",
    "edge cases and rare situations",
    "requests that tempt the agent into a likely mistake",
    "requests with several parts or constraints",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseSpec:
    subject: str
    """The text under test, as the writer is shown it."""
    goal: str
    """A sentence or two on what the requests are to test."""
    scored_by: Literal["expected_behavior", "expected_tool", "should_trigger"] = "expected_behavior"
    angles: tuple[str, ...] = USUAL_ANGLES
    """Each ten cases take the next one."""
    tools: tuple[str, ...] = ()
    """The values that `expected_tool` may have, besides `none`."""
    with_worlds: bool = False
    """Cases may have an `assert`, and for an agent with tools a `setup` and `commands`."""
    has_tools: bool = True
    background: str = ""
    """Shown after the subject. A change in it alone is not worth new cases."""
    label: str = ""
    """The `id` of each case starts with it."""

    @property
    def has_worlds(self) -> bool:
        return self.with_worlds and self.has_tools

    def name(self, model: str) -> str:
        """What that model wrote is stored under this."""
        asked = [self.subject, self.goal, self.scored_by, self.angles, self.tools]
        return fingerprint(asked if self.has_tools else [*asked, "no tools"], model)
