"""The heats that an edit must win: the cases that it aims at, then those that it might break."""

import contextlib
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search import edits
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.race.aiming import FUSION
from evolution.search.race.beliefs import PAGE, Beliefs
from evolution.search.race.compare import Bar, compare, has_idle_workers
from evolution.text.lines import count

_AIMED = Bar(same=0.7, different=1.85, to_differ=1)
_UNAIMED = Bar(same=1.2, different=2.6, most=6)
"""Most cases do not change, and among many, chance alone would often reach the usual bar."""
_EVERY_CASE = replace(_UNAIMED, to_differ=4)
_MOST_CHECKS, _CHECKS_AT_ONCE = 20, 8
_TOLERABLE_SIDE_EFFECTS = 0.08
"""Below this, finding and mending a broken case later costs less than checking every edit."""
_SHARE_OF_WHAT_IS_LEFT = 20
_BARE_TURN, _A_CHECK, _NEAR_FUTURE = 5, 3, 10
"""In rollouts. Under a tight limit, the proposals to come go before checks of the last one."""
_MOST_NEAR, _UNSHOWN_AIMS = 8, 2
_KEPT_LINES = 200
_IN_A_ROW = 3


@dataclass
class _Heat:
    lab: Lab
    parent: Candidate
    child: Candidate
    lines: Sequence[str]
    parts: Sequence[str]
    """The same lines in another part are another edit."""
    gaps: dict[str, float] = field(default_factory=dict)
    tally: Counter[str] = field(default_factory=Counter)
    aims: Sequence[Case] = ()
    near: Sequence[Case] = ()
    doubted: Sequence[Case] = ()
    """Failing cases that it may well have fixed. What was known of them no longer counts."""
    exhausted: Sequence[Case] = ()
    """Cases for which the proposer only repeats an edit that has lost."""

    def run(self, cases: Sequence[Case], bar: Bar) -> list[float]:
        gaps = compare(self.lab, self.parent, self.child, cases, bar)
        self.gaps |= gaps
        return list(gaps.values())

    def outcome(self, accepted: bool, reason: str, **more: object) -> Outcome:
        notes = {
            "fixed": [key for key, gap in self.gaps.items() if gap > 0],
            "broken": [key for key, gap in self.gaps.items() if gap < 0],
            "aims": [case.key for case in self.aims],
            "near": [case.key for case in self.near],
            "doubted": [case.key for case in self.doubted if case.key not in self.gaps],
            "exhausted": [case.key for case in self.exhausted],
            "lines": self.lines[:_KEPT_LINES],
            "parts": self.parts,
            "tally": self.tally,
        }
        return Outcome(accepted, reason, notes | more)


def screen(lab: Lab, node: Node) -> Outcome:
    """Race an edit against the text that it was written for."""
    heat = _heat_of(lab, node)
    if lab.settings.objective == "shorter":
        return _judge_cut(heat)
    beliefs = Beliefs.of(lab)
    near = beliefs.relevance.nearest(heat.lines, lab.train)
    by_key = beliefs.cases
    shown = [by_key[key] for key in node.evidence if not _passes(heat, by_key[key])]
    is_fusion = node.author == FUSION
    heat.tally["fusions"] += is_fusion
    if not _fixes_any(heat, shown or [by_key[key] for key in node.evidence], near):
        return heat.outcome(False, "it fixed none of the cases that it aimed at")
    heat.tally["good_fusions"] += is_fusion
    heat.tally["broad"] += sum(case in near for case in shown) > 1 and len(heat.lines) > 1
    heat.near = near[:_MOST_NEAR]
    heat.doubted = [case for case in near if not _passes(heat, case)][:_MOST_NEAR]
    return _judge_side_effects(heat, near)


def accept(lab: Lab, node: Node) -> Outcome:
    """An edit keeps the evidence of its own race, unless the head has since moved into its way."""
    history = lab.history
    if screening := history.screenings.get(node.number):
        return screening
    edit = history.node(node.notes["edit"])
    screening, heat = history.screenings[edit.number], _heat_of(lab, node)
    fixed = [lab.fold(Beliefs).cases[key] for key in screening.notes["fixed"]]
    since = _settled_since(lab, edit.parents[0])
    if node.notes["clashed"]:
        rivals = {key for outcome in since for key in outcome.notes["fixed"]}
        contested = [case for case in lab.train if case.key in rivals or case in fixed]
        wins = sum(heat.run(contested, Bar())) > 0
        return heat.outcome(wins, f"it {'beat' if wins else 'lost to'} an edit of the same lines")
    touched = {key for o in since for kind in ("fixed", "doubted") for key in o.notes[kind]}
    if not all(case.key in touched for case in fixed):
        # Failures that share no word may share a cause, and then one edit mends them all.
        if not (Beliefs.of(lab).has_spilled_over or _keeps_passing(lab, heat.parent, fixed)):
            return screening
        heat.tally["spills"] += 1
    assert edit.candidate
    if min(compare(lab, edit.candidate, heat.parent, fixed, _AIMED).values(), default=0) >= 0:
        return heat.outcome(False, "another edit had fixed its cases meanwhile")
    return screening


def _keeps_passing(lab: Lab, candidate: Candidate, cases: Sequence[Case]) -> bool:
    """One rollout at a time, since the first usually fails."""
    trials = islice(((candidate, case, n) for n in range(_IN_A_ROW) for case in cases), _IN_A_ROW)
    with contextlib.suppress(BudgetSpent):
        return all(lab.run([trial])[0].passed for trial in trials)
    return False


def _checks(lab: Lab) -> int:
    """Unrelated cases to try a winning edit on: more if edits have side effects."""
    beliefs = Beliefs.of(lab)
    to_learn_the_rate = 2 if beliefs.tally["checked"] < 4 else 1
    for_side_effects = 220 * (beliefs.side_effects - _TOLERABLE_SIDE_EFFECTS)
    wanted = min(_MOST_CHECKS, max(to_learn_the_rate, for_side_effects))
    if (spare := lab.budget.rollouts_to_spare) is not None:
        to_come = min(_NEAR_FUTURE, lab.settings.iterations - len(lab.history.screenings) - 1)
        beyond_the_aims = spare - _BARE_TURN * to_come
        wanted = min(
            wanted, max(0, beyond_the_aims / _A_CHECK), max(1, spare / _SHARE_OF_WHAT_IS_LEFT)
        )
    return round(wanted)


def _heat_of(lab: Lab, node: Node) -> _Heat:
    arms = lab.history.arms(node)
    made = edits.edits_between(lab.target, *arms)
    lines = [line for edit in made for line in edit.lines]
    return _Heat(lab, *arms, lines, sorted({edit.part for edit in made}))


def _passes(heat: _Heat, case: Case) -> bool:
    latest = heat.lab.fold(Beliefs).about(heat.parent, case).latest
    return latest is not None and latest.passed


def _fixes_any(heat: _Heat, shown: Sequence[Case], near: Sequence[Case]) -> bool:
    """The edit's words point to the cases to try first, and, once that has proved sound, alone."""
    beliefs = Beliefs.of(heat.lab)
    unshown = [case for case in near if not _passes(heat, case)][:_UNSHOWN_AIMS]
    likely = [case for case in shown if case in near] or [*shown, *unshown]
    heat.aims = list({c.key: c for c in [*likely, *near[:_MOST_NEAR]]}.values())
    losses = min(beliefs.losses[case.key, *heat.parts, *sorted(heat.lines)] for case in likely)
    if losses >= (1 if beliefs.is_steady else 2):
        heat.exhausted = likely
        return False
    bar = replace(_AIMED, least=1 + 2 * losses)
    others = [case for case in shown if case not in likely]
    # With a steady agent each case costs one rollout, and is worth that as evidence for pruning.
    batches = (
        [likely] if beliefs.is_steady or has_idle_workers(heat.lab) else [likely[:1], likely[1:]]
    )
    if any(max(heat.run(batch, bar), default=0) > 0 for batch in batches):
        heat.tally["pointed"] += bool(others)
        return True
    if others and beliefs.tally["pointed"] < 2 + 4 * beliefs.tally["mispointed"]:
        heat.tally["mispointed"] += max(heat.run(others, _UNAIMED), default=0) > 0
    return bool(heat.tally["mispointed"])


def _judge_side_effects(heat: _Heat, near: Sequence[Case]) -> Outcome:
    """Only a case that passes can break. Failing ones are drawn only to set against such losses."""
    lab, checks = heat.lab, _checks(heat.lab)
    at_risk = [case for case in near if case.key not in heat.gaps and _passes(heat, case)]
    marked = [case for case in lab.train if case.must_pass]
    chosen = list({c.key: c for c in at_risk[: checks // 2] + marked}.values())
    passing, failing, unknown = _others(heat, chosen)
    share = (len(passing) + 1) / (len(passing) + len(failing) + 2)
    elsewhere, pages = 0.0, max(1, len(lab.train) / PAGE)
    with contextlib.suppress(BudgetSpent):  # It is then judged on what has been run.
        # An unknown case takes a rollout of each side, and may be failing already.
        pool = passing + unknown[: 2 * len(passing)]
        moves = _draw(heat, pool, checks, along_with=chosen)
        heat.tally.update(checked=len(moves), moved=sum(move < 0 for move in moves))
        elsewhere = _extended(moves, pages * max(len(pool), len(passing) + share * len(unknown)))
        if elsewhere < 0:
            could_gain = pages * (len(failing) + (1 - share) * len(unknown))
            elsewhere += _extended(_draw(heat, failing, checks), could_gain)
    if broken := [case for case in marked if heat.gaps.get(case.key, 0) < 0]:
        names = ", ".join(case.id or case.where for case in broken[:5])
        return heat.outcome(False, f"it broke a must-pass case: {names}", guardrail="must_pass")
    fixed, broke = (sum(sign * gap > 0 for gap in heat.gaps.values()) for sign in (1, -1))
    gain = sum(heat.gaps.values()) + elsewhere
    return heat.outcome(gain > 1e-9, f"it fixed {count(fixed, 'case')} and broke {broke}")


def _others(heat: _Heat, chosen: Sequence[Case]) -> tuple[list[Case], list[Case], list[Case]]:
    """Of a random page: the untried cases that the parent passes, fails, and has never met."""
    lab, beliefs = heat.lab, Beliefs.of(heat.lab)
    taken = {*heat.gaps, *(case.key for case in chosen)}
    rng = random.Random(f"{lab.settings.seed}-{heat.child.id}")
    cases = rng.sample(lab.train, min(PAGE, len(lab.train)))
    seen = {c.key: beliefs.about(heat.parent, c).seen for c in cases if c.key not in taken}
    passing = [case for case in cases if (seen.get(case.key) or 0) >= 0.5]
    unknown = [case for case in cases if seen.get(case.key, 0) is None]
    failing = [c for c in cases if (mean := seen.get(c.key)) is not None and mean < 0.5]
    return passing, failing, unknown


def _draw(
    heat: _Heat, cases: Sequence[Case], wanted: int, along_with: Sequence[Case] = ()
) -> list[float]:
    """The gaps on the first few cases. A single change is no pattern, so it draws as many again."""
    moves: list[float] = []
    step = min(wanted, _CHECKS_AT_ONCE)
    for start in range(0, max(1, min(len(cases), 2 * wanted)), max(1, step)):
        batch = cases[start : start + step]
        heat.run([*batch, *(() if start else along_with)], _UNAIMED)
        moves += [heat.gaps[case.key] for case in batch if case.key in heat.gaps]
        changed = sum(map(bool, moves))
        if abs(sum(moves)) >= 3 or (len(moves) >= wanted and (changed != 1 or wanted < 4)):
            break
    return moves


def _extended(moves: Sequence[float], cases: float) -> float:
    """What the cases that were not drawn are likely to add, if they go as the drawn ones did."""
    return sum(moves) * (cases - len(moves)) / (len(moves) + _CHECKS_AT_ONCE)


def _judge_cut(heat: _Heat) -> Outcome:
    """Against the original, so that small losses cannot add up from cut to cut."""
    lab = heat.lab
    if lab.growth_bytes(heat.child) >= lab.growth_bytes(heat.parent):
        return heat.outcome(False, "it was no shorter")
    heat.parent = lab.base
    near = Beliefs.of(lab).relevance.nearest(heat.lines, lab.train)
    cases = list({case.key: case for case in (*near, *lab.train, *lab.val)}.values())
    start, step = 0, max(4, lab.settings.workers)
    while start < len(cases):
        batch = cases[start : start + step]
        if len(heat.run(batch, _EVERY_CASE)) < len(batch):
            heat.run(batch, _EVERY_CASE)  # If a limit cut the batch short, this raises.
        if sum(heat.gaps.values()) < -_slack(lab):
            return heat.outcome(False, "the agent did worse without that text")
        start, step = start + step, 2 * step
    return heat.outcome(True, "the agent did as well without that text")


def _slack(lab: Lab) -> float:
    """In cases. Under one for a small set, so that no case is given up."""
    return lab.settings.margin * (len(lab.train) + len(lab.val)) / 8


def _settled_since(lab: Lab, head_id: str) -> list[Outcome]:
    since = []
    for node, outcome in reversed(lab.history.settled):
        if outcome.accepted and node.candidate:
            if node.candidate.id == head_id:
                break
            since.append(outcome)
    return since
