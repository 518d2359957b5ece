"""Score a finalist against the baseline on as few validation cases as will settle it.

It has won on training cases, and the proof comes next. So the only question here is whether it
loses elsewhere, and a tie will do.
"""

import contextlib
import random
from collections.abc import Sequence

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search import edits
from evolution.search.lab import Lab
from evolution.search.relevance import Relevance

_STEP = 4
_CLEAR_GAIN, _CLEAR_LOSS = 2, -3
"""In cases, net."""
_ENOUGH_FOR_A_TIE = 8
_ROLLOUTS_FOR_A_CASE = 30
"""A long search can afford a longer look, and has had more chances to fit its training cases."""


def first_look(lab: Lab) -> int:
    """The rollouts that a search should leave for this."""
    return 2 * min(len(lab.val), max(_STEP, len(lab.evaluator.log) // _ROLLOUTS_FOR_A_CASE))


def holds_up(lab: Lab, candidate: Candidate) -> bool:
    """If a limit ends it, the candidate is judged on the cases that it has met."""
    cases, done = in_order(lab, edits.changed_lines(lab.target, lab.base, candidate)), 0
    step = max(first_look(lab), lab.settings.workers) // 2
    with contextlib.suppress(BudgetSpent):
        while done < len(cases):
            batch = cases[done : done + step]
            lab.evaluator.run((arm, case, 0) for case in batch for arm in (candidate, lab.base))
            done, step = done + len(batch), max(_STEP, lab.settings.workers // 2)
            net = _net(lab, candidate)
            if not _CLEAR_LOSS < net < _CLEAR_GAIN or (net >= 0 and done >= _ENOUGH_FOR_A_TIE):
                break
    lab.show_best(candidate)
    unscored = sum(lab.score(candidate, case) is None for case in cases[:done])
    return _net(lab, candidate) >= 0 and 2 * unscored <= done


def _net(lab: Lab, candidate: Candidate) -> float:
    gain, scored = lab.gain(candidate, lab.val)
    return round(gain * scored, 6)


def in_order(lab: Lab, lines: Sequence[str]) -> list[Case]:
    """Those that the lines seem to be about come first: elsewhere, little but noise shows."""
    others = random.Random(lab.settings.seed).sample(lab.val, len(lab.val))
    return list({c.key: c for c in Relevance(lab.val).nearest(lines, others) + others}.values())
