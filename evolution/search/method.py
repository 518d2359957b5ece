"""The record that says what a method is, and what it can honour."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evolution.search.finalists import Finalist, finalists
from evolution.search.lab import Lab
from evolution.search.loop import Schedule, Seams

_VALIDATED_SHARE = 0.5
"""Of proposals, those that win their batch and go on to be scored on validation."""


def reflective_rollouts(lab: Lab) -> int:
    batch, val = min(lab.proposer.batch_size, len(lab.train)), len(lab.val)
    turns = lab.settings.iterations
    on_parents = min(turns * batch, len(lab.train) * (1 + _VALIDATED_SHARE * turns))
    return round(val + on_parents + turns * (batch + _VALIDATED_SHARE * val))


def reflective_least(lab: Lab) -> int:
    return 2 * len(lab.val) + 2 * min(lab.proposer.batch_size, len(lab.train))


@dataclass(frozen=True, slots=True, kw_only=True)
class Method:
    name: str
    summary: str
    search: Callable[[Lab], None]
    """Seams, or an outside engine. What it finds is in the history, even if it is stopped."""
    finalists: Callable[[Lab], Iterable[Finalist]] = finalists
    """Best first. It may measure: the next is asked for only if a guardrail refuses the last."""
    rollouts: Callable[[Lab], int] = reflective_rollouts
    """About how many the search spends if it uses all its iterations."""
    least: Callable[[Lab], int] = reflective_least
    """The fewest with which it can judge one proposal and offer a finalist."""
    thrift: float = 1
    """The share of `rollouts` with which it still makes all its proposals, checking each less."""
    validates_last: bool = False
    """The search needs no validation score, and `finalists` measures the baseline's."""
    extra_calls: float = 0
    """Calls to the proposer's model for each proposal, besides the one that writes the edit."""
    takes_proposer_cmd: bool = True
    needs_guidance: bool = False
    """What sets it apart is in the words that it adds to the brief, so they must be read."""
    objectives: tuple[str, ...] = ("score", "shorter")
    repairs: int = 0
    engine_schedules: tuple[Schedule, ...] = ("serial",)
    """What an outside engine can honour. Seams declare their own."""

    @property
    def schedules(self) -> tuple[Schedule, ...]:
        return self.search.schedules if isinstance(self.search, Seams) else self.engine_schedules

    def proposals_within(self, lab: Lab, rollouts: int) -> int:
        turns, least, enough = (
            lab.settings.iterations,
            self.least(lab),
            self.thrift * self.rollouts(lab),
        )
        if rollouts >= enough:
            return turns
        return min(
            turns, 1 + round((turns - 1) * max(0, rollouts - least) / max(1, enough - least))
        )
