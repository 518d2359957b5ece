"""Which of a search's candidates are worth a proof, best first."""

from dataclasses import dataclass

from evolution.core.fitness import length_penalty
from evolution.domain.candidate import Candidate
from evolution.domain.check import Check
from evolution.search.lab import Lab

MOST_FINALISTS = 3
LEAST_VALIDATED = 0.8


@dataclass(frozen=True, slots=True)
class Finalist:
    candidate: Candidate
    checks: tuple[Check, ...] = ()
    """What the search has to show the reviewer."""
    unpruned: Candidate | None = None
    made_from: str | None = None
    """The id of the variant that it stands for, if it is none of the search's own."""


def finalists(lab: Lab) -> list[Finalist]:
    """Validation only ranks. It chose these candidates, so it proves nothing about them."""
    shorter = lab.settings.objective == "shorter"
    ranked = []
    for candidate in lab.history.candidates():
        gain, scored = lab.gain(candidate, lab.val)
        if scored < LEAST_VALIDATED * len(lab.val):
            continue
        growth, (on_train, _) = lab.growth_bytes(candidate), lab.gain(candidate, lab.train)
        if shorter and growth < 0 and gain >= -lab.settings.margin / 2:
            ranked.append(((float(-growth), gain), candidate))
        elif not shorter and (gain, on_train) > (0, 0):
            ranked.append(((gain - length_penalty(growth), on_train), candidate))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    return [Finalist(candidate) for _, candidate in ranked[:MOST_FINALISTS]]
