"""`darwinian`: parents are drawn by score and novelty, and are told what was tried on them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evolution.domain.candidate import Candidate
from evolution.search import population
from evolution.search.brief import Evidence
from evolution.search.history import Node
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.method import Method

_SHARPNESS = 10.0
_MIDPOINT_SHARE = 0.75
_LOG_ENTRIES = 5
_GENERATIONS = 4


def weights(scores: Sequence[float], children: Sequence[int]) -> list[float]:
    """A sigmoid about the upper quartile, divided by one more than the number of children.

    It is scaled by the lead of the best over the median, so small gains late in a search count
    as much as large ones early.
    """
    ranked = sorted(scores)
    midpoint = ranked[math.ceil(_MIDPOINT_SHARE * (len(ranked) - 1))]
    spread = ranked[-1] - ranked[len(ranked) // 2] or ranked[-1] - ranked[0] or 1.0
    return [
        (1 + math.tanh(_SHARPNESS * (score - midpoint) / spread / 2) + 1e-9) / 2 / (1 + count)
        for score, count in zip(scores, children, strict=True)
    ]


def select(turn: Turn) -> list[Candidate]:
    lab = turn.lab
    pool = population.parents_among(lab, population.members(lab))
    children = Counter(node.parents[0] for node in lab.history.nodes if node.request)
    odds = weights([m.score for m in pool], [children[m.candidate.id] for m in pool])
    return [turn.rng.choices(pool, odds)[0].candidate]


def propose(turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]) -> Node:
    log = learning_log(turn.lab, parents[0])
    return turn.lab.propose(parents[0], evidence, guidance=log).result()


def learning_log(lab: Lab, parent: Candidate) -> str:
    """The newest edits of this parent and of its ancestors, and what each did to the score."""
    everyone = {member.candidate.id: member for member in population.members(lab)}
    line, member = {parent.id}, everyone.get(parent.id)
    while member and member.node and member.node.parents[0] not in line:
        line.add(member.node.parents[0])
        member = everyone.get(member.node.parents[0])
    tried = [
        (everyone[m.node.parents[0]], m)
        for m in everyone.values()
        if m.node and m.node.parents[0] in line & everyone.keys()
    ]
    entries = [
        f"This took the score from {old.score:.4g} to {new.score:.4g}, and is "
        f"{'in' if new.candidate.id in line else 'not in'} your version:\n"
        + population.shown_change(lab, old.candidate, new.candidate)
        for old, new in tried[-_LOG_ENTRIES:]
    ]
    return "\n\n".join(["What was tried before. Try something else.", *entries]) if entries else ""


DARWINIAN = replace(
    population.ARCHIVE,
    select=select,
    propose=propose,
    lanes=lambda lab: min(lab.settings.workers, math.ceil(lab.settings.iterations / _GENERATIONS)),
)


METHOD = Method(
    name="darwinian",
    summary="A population: parents by score and novelty, and a log of what was tried.",
    search=DARWINIAN,
    rollouts=population.rollouts,
    repairs=population.REPAIRS,
)
