"""Methods that keep every scored version, and differ in which one they edit next."""

import math
import random
from collections import Counter
from collections.abc import Sequence

from evolution.domain.candidate import Candidate
from evolution.domain.rollout import mean_score
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.population import Member, join, members
from evolution.text.lines import words

ISLANDS, _BINS, _MIGRATION_INTERVAL, _EXPLOIT = 3, 4, 4, 0.7
_STAGES, _STAGE_BAR = (10, 50), 0.4
_FRONTIER = 5


def keep_top(lab: Lab, node: Node) -> Outcome:
    """Once the frontier is full, a version must beat its worst member."""
    top, outcome = _best(members(lab), _FRONTIER), join(lab, node)
    if len(top) == _FRONTIER and outcome.notes.get("score", math.inf) <= top[-1].score:
        return Outcome(False, f"it did not beat any of the best {_FRONTIER}")
    return outcome


def keep_staged(lab: Lab, node: Node) -> Outcome:
    """A version that does badly on the first few cases joins with that score."""
    cases = random.Random(lab.settings.seed).sample(list(lab.val), len(lab.val))
    for size in (*_STAGES, len(cases)):
        score = mean_score(lab.measure(lab.history.arms(node)[1], cases[:size]))
        if score is not None and score <= _STAGE_BAR:
            break
    if score is None:
        return Outcome(False, "it could not be scored")
    is_best = score > max(member.score for member in members(lab))
    return Outcome(is_best, f"it scored {score:.4g}", {"score": score})


def by_score_and_few_children(turn: Turn) -> list[Candidate]:
    held = members(turn.lab)
    children = Counter(member.node.parents[0] for member in held if member.node)
    weights = [
        1 / (1 + math.exp(-10 * (member.score - 0.5))) / (1 + children[member.candidate.id])
        for member in held
    ]
    return [turn.rng.choices(held, weights)[0].candidate]


def flat_puct(turn: Turn) -> list[Candidate]:
    """A node's rank, plus a bonus that shrinks with each version that descends from it."""
    held = members(turn.lab)
    visits = Counter(member.candidate.id for member in held)
    for member in reversed(held):
        if member.node:
            visits[member.node.parents[0]] += visits[member.candidate.id]
    bonus = math.sqrt(visits.total()) / len(held)
    worth = {
        member.candidate.id: rank / max(1, len(held) - 1)
        + bonus / (1 + visits[member.candidate.id])
        for rank, member in enumerate(sorted(held, key=lambda member: member.score))
    }
    return [max(held, key=lambda member: worth[member.candidate.id]).candidate]


def soft_top_four(turn: Turn) -> list[Candidate]:
    top = _best(members(turn.lab), 4)
    odds = [math.exp(20 * (member.score - top[0].score)) for member in top]
    weights = [0.3 / len(top) + 0.7 * odd / sum(odds) for odd in odds]
    return [turn.rng.choices(top, weights)[0].candidate]


def from_an_island(turn: Turn) -> list[Candidate]:
    """The parent, then the island's other elites."""
    elites = _best(islands(turn.lab)[turn.number % ISLANDS], _BINS**2)
    parent = elites[0] if turn.rng.random() < _EXPLOIT else turn.rng.choice(elites)
    return [member.candidate for member in (parent, *(m for m in elites if m is not parent))]


def islands(lab: Lab) -> list[list[Member]]:
    """Each island's elites: the best in each cell of a grid of length by variety of words."""
    base, *later = held = members(lab)
    homes, births = [[base] for _ in range(ISLANDS)], Counter[int]()
    for member in later:
        assert member.node
        home = member.node.notes["island"]
        homes[home].append(member)
        births[home] += 1
        if births[home] % _MIGRATION_INTERVAL == 0:
            homes[(home + 1) % ISLANDS] += _best(homes[home], 1)
    texts = [words("\n".join(lab.target.parts(member.candidate).values())) for member in held]
    lengths = _binned([len(text) for text in texts])
    varieties = _binned([len(set(text)) / max(1, len(text)) for text in texts])
    cell = {member.candidate.id: (lengths[n], varieties[n]) for n, member in enumerate(held)}
    return [
        list({cell[m.candidate.id]: m for m in reversed(_best(island, len(island)))}.values())
        for island in homes
    ]


def _binned(values: Sequence[float]) -> list[int]:
    low, span = min(values), max(values) - min(values)
    return [min(_BINS - 1, int(_BINS * (value - low) / (span or 1))) for value in values]


def _best(held: Sequence[Member], most: int) -> list[Member]:
    return sorted(held, key=lambda member: -member.score)[:most]
