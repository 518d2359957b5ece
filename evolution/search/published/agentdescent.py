"""AgentDescent: workers write evidence cards against a snapshot, and one merger commits them.

A card is a screened node. A key is one run of changed lines.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from evolution.domain.candidate import Candidate
from evolution.search import edits, seams
from evolution.search.finalists import MOST_FINALISTS, Finalist
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Seams
from evolution.search.published import sampling
from evolution.search.published.gates import gaining, own_cases
from evolution.search.published.recipe import Recipe
from evolution.search.published.shaping import changes
from evolution.search.seams import measured_gain

_MOST_KEYS, _MOST_CHARS = 6, 32_000
_CHEAP_CASES, _DRAWS, _QUIET_STEPS, _BACKLOG = 8, 4000, 3, 3
_LEAST_TRUST = 0.75
FUSED = "fusion"

Staleness = Callable[[Lab, Node, Candidate, int], str | None]
"""From a stale card, its edit on the head, and its lag, to why it is dropped, or None."""


def write_card(lab: Lab, node: Node) -> Outcome:
    keys = changes(lab, *lab.history.arms(node))
    if len(keys) > _MOST_KEYS or any(sum(map(len, h.lines)) > _MOST_CHARS for _, h in keys):
        return Outcome(False, "it is larger than the trust region")
    delta = measured_gain(lab, *lab.history.arms(node), own_cases(lab, node))
    return Outcome(True, f"{100 * delta:+.1f} points on its own case", {"gain": delta})


def full(lab: Lab, card: Node, rebased: Candidate, lag: int) -> str | None:
    return None


def reflective(lab: Lab, card: Node, rebased: Candidate, lag: int) -> str | None:
    gain = measured_gain(lab, lab.history.head, rebased, own_cases(lab, card))
    return "on the newer text it made its own case worse" if gain < 0 else None


def guarded(lab: Lab, card: Node, rebased: Candidate, lag: int) -> str | None:
    if lag > (5 if _is_harness(lab) else 1):
        return f"it was {lag} versions stale"
    return reflective(lab, card, rebased, lag)


@dataclass(frozen=True, slots=True)
class Merger:
    staleness: Staleness = guarded

    def __call__(self, lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
        head = lab.history.head
        survivors = _without_conflicts(lab, self._on_head(lab, waiting))
        if len(survivors) == 1 and survivors[0][0].parents[0] == head.id:
            yield survivors[0][0]
        elif survivors:
            union = head
            for _, version in survivors:
                union, _ = edits.merged(lab.target, head, union, version)
            cards = [card for card, _ in survivors]
            parents = [head, *(lab.history.arms(card)[1] for card in cards)]
            yield lab.derive(union, parents, FUSED, notes={"cards": [c.number for c in cards]})

    def _on_head(self, lab: Lab, cards: Sequence[Node]) -> Iterator[tuple[Node, Candidate]]:
        history, newest_first = lab.history, [version.id for version in reversed(lab.history.heads)]
        for card in cards:
            snapshot, version = lab.history.arms(card)
            why_not = None
            if lag := newest_first.index(snapshot.id):
                version, _ = edits.merged(lab.target, snapshot, history.head, version)
                if version == history.head:
                    why_not = "the same edit had been made meanwhile"
                elif refusal := lab.history.refusal_of(version):
                    why_not = f"on the newer text it broke the {refusal.guardrail} guardrail"
                else:
                    why_not = self.staleness(lab, card, version, lag)
            if why_not:
                history.settle(card, Outcome(False, why_not, {"lag": lag}))
            else:
                yield card, version


def _without_conflicts(
    lab: Lab, cards: Iterable[tuple[Node, Candidate]]
) -> list[tuple[Node, Candidate]]:
    """A card must beat each earlier one that rewrites the same lines."""
    kept: list[tuple[Node, Candidate]] = []
    for card, version in cards:
        rivals = [k for k in kept if edits.merged(lab.target, lab.history.head, k[1], version)[1]]
        wins = all(_cheap_gain(lab, other, version) > 0 for _, other in rivals)
        for loser in [rival for rival, _ in rivals] if wins else [card]:
            lab.history.settle(loser, Outcome(False, "it lost to an edit of the same lines"))
        if wins:
            kept = [*(k for k in kept if k not in rivals), (card, version)]
    return kept


def beta_then_audit(lab: Lab, node: Node) -> Outcome:
    head, child = lab.history.arms(node)
    gain = measured_gain(lab, head, child, lab.val)
    earlier = [outcome for _, outcome in lab.history.settled if "chance" in outcome.notes]
    screenings = map(lab.history.screenings.get, node.notes.get("cards", [node.number]))
    cards = [card.notes["gain"] for card in screenings if card and "gain" in card.notes]
    chance = _chance_of_better(lab, node, cards, earlier)
    bar = 1 - max(0.01, 0.5 * 0.5 ** (len(lab.history.heads) / 64))
    agreed = (_cheap_gain(lab, head, child) > 0) == (gain > 0)
    notes = {"chance": chance, "gain": gain, "agreed": agreed}
    said = f"{100 * gain:+.1f} points on validation, better with a chance of {chance:.2f}"
    if chance <= bar or gain < 0:
        return Outcome(False, said, notes)
    if gain == 0 and (_is_harness(lab) or _trust(earlier) < _LEAST_TRUST):
        return Outcome(False, "the audit found no strict gain", notes | {"audited": True})
    return Outcome(True, said, notes)


def stable_versions(lab: Lab) -> list[Finalist]:
    """Newest first. A version is promoted after some quiet steps, or at the end of the run."""
    stable, dev, quiet = [], lab.base, 0
    for node, outcome in lab.history.settled:
        if outcome.accepted or "audited" in outcome.notes:
            dev, quiet = lab.history.arms(node)[1] if outcome.accepted else dev, 0
        elif "chance" in outcome.notes and (quiet := quiet + 1) == _QUIET_STEPS:
            stable.append(dev)
    return gaining(lab, [dev, *reversed(stable)])[:MOST_FINALISTS]


def _chance_of_better(
    lab: Lab, node: Node, cards: Sequence[float], earlier: Sequence[Outcome]
) -> float:
    import numpy

    def counts(deltas: Sequence[float]) -> list[float]:
        return [sum(min(1, 4 * abs(d)) for d in deltas if sign * d > 0) for sign in (1, -1)]

    prior = numpy.add(counts([o.notes["gain"] for o in earlier if not o.accepted]), 1.0)
    prior[0] += 2 * sum(outcome.accepted for outcome in earlier)
    pairs = [[lab.score(arm, case) for arm in lab.history.arms(node)] for case in lab.val]
    scored = numpy.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2)
    old, new = (prior + numpy.array([won, len(scored) - won]) for won in scored.sum(axis=0))
    rng = numpy.random.default_rng([lab.settings.seed, node.number])
    draws = [rng.beta(won, lost, _DRAWS) for won, lost in (old, new + counts(cards))]
    return float(numpy.mean(draws[1] > draws[0]))


def _trust(earlier: Sequence[Outcome]) -> float:
    trust = 1.0
    for outcome in earlier:
        trust = min(4, trust + 0.25) if outcome.notes["agreed"] else max(0.25, trust / 2)
    return trust


def _cheap_gain(lab: Lab, old: Candidate, new: Candidate) -> float:
    few = random.Random(lab.settings.seed).sample(list(lab.val), min(_CHEAP_CASES, len(lab.val)))
    return measured_gain(lab, old, new, few)


def _is_harness(lab: Lab) -> bool:
    """A skill is read now and then. Anything else has a wide blast radius."""
    return not lab.target.traits.is_loaded_by_name


AGENTDESCENT = Seams(
    select=seams.head,
    sample=sampling.one_failure,
    propose=Recipe(edit=f"Change at most {_MOST_KEYS} places. Others are editing the text too."),
    screen=write_card,
    combine=Merger(),
    accept=beta_then_audit,
    backlog=_BACKLOG,
)
