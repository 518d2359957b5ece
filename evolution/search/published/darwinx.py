"""DarwinX: a child must extend what its parent solves, and complementary lineages are merged."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.search import edits
from evolution.search.finalists import MOST_FINALISTS, Finalist
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Seams, Turn
from evolution.search.published import signals
from evolution.search.published.gates import gaining, own_cases

_CONFIRM_REPEATS, _MOST_MERGED = 4, 4
_SIBLINGS = 2
"""Each recombination costs a confirmation of its own, so rounds are narrow."""
_TOLERATED_LOSS = 1.0
"""In cases."""
_LUCK, _DIFFERENT, _FIRM = 0.35, 0.6, 0.8
"""Pass rates: a fall that is no loss, a gap that is no tie, and a case that is surely solved."""
RECOMBINED = "recombination"


@dataclass(frozen=True, slots=True)
class Variant:
    candidate: Candidate
    solved: frozenset[str]
    lineage: tuple[str, ...]
    """Its own id and its ancestors', nearest first."""
    gain: float = 0.0
    """Over the base, in cases."""
    is_confirmed: bool = True


def variants(lab: Lab) -> dict[str, Variant]:
    found = {lab.base.id: Variant(lab.base, _solved(lab, lab.base), (lab.base.id,))}
    for node, outcome in list(lab.history.settled):
        if node.candidate and "class" in outcome.notes and node.candidate.id not in found:
            child, notes = node.candidate, outcome.notes
            ancestors = (name for p in node.parents if p in found for name in found[p].lineage)
            lineage = tuple(dict.fromkeys([child.id, *ancestors]))
            facts = notes["lineage_gain"], notes["confirmed"]
            found[child.id] = Variant(child, _solved(lab, child), lineage, *facts)
    return found


def highest_lineage_gain(turn: Turn) -> list[Candidate]:
    """Half of the time, a tie goes to the one with fewer children."""
    children = Counter(node.parents[0] for node in turn.lab.history.nodes)
    best, spreads = _confirmed(turn.lab), turn.rng.random() < 0.5
    return [max(best, key=lambda v: (v.gain, -spreads * children[v.candidate.id])).candidate]


def screen(lab: Lab, node: Node) -> Outcome:
    """The cases that it aims at, and one that the parent solved."""
    parent, child = lab.history.arms(node)
    aims = own_cases(lab, node)
    canary = [case for case in lab.train if case not in aims and _solves(lab, parent, case)][:1]
    gain, loss = _gain_and_loss(lab, parent, child, aims + canary, signals.REPEATS)
    passed = gain > 0 and loss <= _TOLERATED_LOSS
    return Outcome(passed, f"screened at {gain:+.1f} cases", {"gain": gain, "loss": loss})


def preserve_and_extend(lab: Lab, node: Node) -> Outcome:
    parent, child = lab.history.arms(node)
    repeats = _CONFIRM_REPEATS if _scores_vary(lab) else 1
    gain, loss = _gain_and_loss(lab, parent, child, lab.val, repeats)
    known, solved = variants(lab), _solved(lab, child)
    parents = [known[name].candidate for name in node.parents if name in known]
    lost = [c for c in lab.val if any(_move(lab, p, child, c) <= -_DIFFERENT for p in parents)]
    kind = _class_of(solved, known[parent.id].solved)
    confirmed = gain > 0 and loss <= _TOLERATED_LOSS and len(lost) <= (repeats > 1)
    total = round(known[parent.id].gain + gain, 9)
    notes = {"class": kind, "gain": gain, "loss": loss, "lineage_gain": total}
    is_best = confirmed and total > _confirmed(lab)[0].gain
    reason = f"{kind}: {gain:+.1f} cases in all, {len(lost)} no longer solved"
    return Outcome(is_best, reason, notes | {"confirmed": confirmed})


def each_then_recombined(lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
    yield from waiting
    known, first = variants(lab), _confirmed(lab)[0]
    tried = {
        (node.parents[0], other)
        for node in lab.history.nodes
        if node.author == RECOMBINED and (node.refusal or node.number in lab.history.outcomes)
        for other in node.notes["with"]
    }
    others = [
        other
        for name, other in known.items()
        if name not in first.lineage
        and first.candidate.id not in other.lineage
        and (first.candidate.id, name) not in tried
        and first.solved - other.solved
    ]
    child, covered, chosen = first.candidate, first.solved, [first.candidate]
    while others and len(chosen) < _MOST_MERGED:
        other = max(others, key=lambda variant: len(variant.solved - covered))
        if other.solved <= covered:
            break
        ancestor = next(known[name].candidate for name in other.lineage if name in first.lineage)
        child, _ = edits.merged(lab.target, ancestor, child, other.candidate)
        covered |= other.solved
        chosen.append(other.candidate)
    if chosen[1:]:
        yield lab.derive(child, chosen, RECOMBINED, notes={"with": [c.id for c in chosen[1:]]})


def confirmed_versions(lab: Lab) -> list[Finalist]:
    """Stepping stones and archived variants never ship, whatever their mean."""
    return gaining(lab, [variant.candidate for variant in _confirmed(lab)])[:MOST_FINALISTS]


def _confirmed(lab: Lab) -> list[Variant]:
    return sorted((v for v in variants(lab).values() if v.is_confirmed), key=lambda v: -v.gain)


def _class_of(solved: frozenset[str], by_parent: frozenset[str]) -> str:
    if solved == by_parent:
        return "neutral"
    if solved > by_parent:
        return "improver"
    return "stepping stone" if solved < by_parent else "archived"


def _gain_and_loss(
    lab: Lab, parent: Candidate, child: Candidate, cases: Sequence[Case], repeats: int
) -> tuple[float, float]:
    """Sums over pass rates. A case is repeated only while the two still differ on it."""
    doubted = cases
    for n in range(repeats):
        lab.evaluator.run((arm, case, n) for case in doubted for arm in (parent, child))
        doubted = [case for case in doubted if abs(_move(lab, parent, child, case)) >= _DIFFERENT]
    moves = [(lab.score(parent, case) or 0, _move(lab, parent, child, case)) for case in cases]
    luck = _LUCK if repeats > 1 else 0
    loss = sum(-move for old, move in moves if old >= _FIRM and move < -luck)
    return round(sum(move for _, move in moves), 9), round(loss, 9)


def _move(lab: Lab, parent: Candidate, child: Candidate, case: Case) -> float:
    return lab.gain(child, [case], over=parent)[0]


def _solves(lab: Lab, candidate: Candidate, case: Case) -> bool:
    return (lab.score(candidate, case) or 0) > 0.5


def _solved(lab: Lab, candidate: Candidate) -> frozenset[str]:
    return frozenset(case.key for case in lab.val if _solves(lab, candidate, case))


def _scores_vary(lab: Lab) -> bool:
    """If no repeat has ever differed, more of them would buy nothing."""
    first: dict[tuple[str, str], float | None] = {}
    log = list(lab.evaluator.log)
    return any(first.setdefault((r.candidate_id, r.case_key), r.score) != r.score for r in log)


DARWINX = Seams(
    select=highest_lineage_gain,
    sample=signals.two_failures,
    propose=signals.RECIPE,
    screen=screen,
    combine=each_then_recombined,
    accept=preserve_and_extend,
    schedules=("rounds", "serial", "barrier-free"),
    lanes=lambda lab: min(lab.settings.workers, _SIBLINGS),
)
