"""Send rollouts where there is still something to learn, and aim a proposal at what fails."""

import math
from collections.abc import Sequence
from statistics import fmean

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import BudgetSpent
from evolution.domain.rollout import PASS_MARK
from evolution.search import edits, seams
from evolution.search.brief import Evidence
from evolution.search.history import Node
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.race import finish
from evolution.search.race.beliefs import MOST_TRIES, PAGE, Belief, Beliefs, surety
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.secrets import scrub

FUSION = "fusion"
_FAILING = 2.9
"""Standard deviations below full marks: about two failures in a row."""
_SUSPECT = 1.8
_FRESH = 0.55
"""A pass with less weight than this is checked again, in case a later edit broke the case."""
_MOST_LOOKS = 4
_LEAST_PATIENCE = 6
_MOSTLY_PASSING = 0.55
_FEWEST_SHOWN, _CONTRASTS = 2, 2
_ROOM_TO_RACE = 4
_FEWEST_TO_ESTIMATE = 8


def sample(turn: Turn, parent: Candidate) -> Sequence[Evidence] | None:
    """Failures, led by one that the parent is sure to have, and a pass or two for contrast."""
    lab = turn.lab
    if lab.settings.objective == "shorter":
        return seams.round_robin(turn, parent)
    if patience_left(lab) <= 0:
        lab.proposals.gave_up = f"{Beliefs.of(lab).losing_streak} edits in a row did not help"
        return None
    lab.budget.keep_back(finish.kept_back(lab))
    pages = lab.fold(_pages)
    for number in range(turn.number, turn.number + len(pages)):
        cases = pages[number % len(pages)]
        if held := _sure_failures(turn, parent, cases):
            return _evidence(turn, parent, held, cases)
    return None


def patience_left(lab: Lab) -> int:
    """How many more edits may lose in a row. Each win, and a longer search, allow more."""
    beliefs = Beliefs.of(lab)
    patience = max(_LEAST_PATIENCE, round(2 * math.sqrt(lab.settings.iterations)))
    return patience + len(beliefs.heads) - 1 - beliefs.losing_streak


def _sure_failures(turn: Turn, parent: Candidate, cases: Sequence[Case]) -> list[Case]:
    """Roll out and claim cases until those held are failures. None are if nothing is left."""
    lab = turn.lab
    while True:
        beliefs, known = _known(lab, parent, cases)
        failing = _failing(beliefs, known, cases)
        unsure = [case for case in cases if case.key in known and _is_unsure(known[case.key])]
        unsure.sort(key=lambda case: (known[case.key].weight, beliefs.was_doubted(case)))
        covered = {case.key for key in turn.taken() for case in beliefs.kin(key)}
        # Another lane's edit is likely to fix the kin of its cases too, so those come last.
        in_order = sorted(
            failing + unsure, key=lambda case: (beliefs.looks_hopeless(case), case.key in covered)
        )
        held = turn.claim(in_order, _failures_wanted(turn, known))
        if not held:
            return []
        sure, to_run = ([c for c in held if (c in failing) == is_sure] for is_sure in (True, False))
        spare = lab.budget.rollouts_to_spare
        if sure and spare is not None and spare < _ROOM_TO_RACE + len(to_run):
            if spare < 2:
                raise BudgetSpent("the limit leaves too few rollouts to test another edit")
            return sure
        if sure and _may_be_a_slip(known[sure[0].key], known):
            to_run.append(sure[0])
        if not to_run:
            return sure
        lab.run(lab.evaluator.another(parent, case) for case in to_run)


def _evidence(
    turn: Turn, parent: Candidate, held: Sequence[Case], cases: Sequence[Case]
) -> list[Evidence]:
    lab, lead = turn.lab, held[0]
    kin = lab.fold(Beliefs).kin(lead.key)
    cases = list({case.key: case for case in (*cases, *kin)}.values())
    beliefs, known = _known(lab, parent, cases)
    seen = [belief.seen for belief in known.values() if belief.seen is not None]
    if len(seen) >= min(_FEWEST_TO_ESTIMATE, len(lab.train) / 2):
        lab.history.record_estimate(parent, fmean(seen))
    more = _failing(beliefs, known, cases if turn.lanes == 1 else kin)
    more = [case for case in more if case not in held and not beliefs.looks_hopeless(case)]
    shown = turn.claim([*held, *more], lab.proposer.batch_size)
    latest = {key: belief.latest for key, belief in known.items() if belief.latest}
    passing = [case for case in cases if case.key in latest and latest[case.key].passed]
    contrasts = beliefs.relevance.nearest([lead.task_input], passing)[:_CONTRASTS]
    shown = (shown + contrasts)[: lab.proposer.batch_size]
    return [Evidence(case, latest[case.key]) for case in shown if case.key in latest]


def propose(turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]) -> Node:
    """Edits that did nothing alone are tried together, for free, before another is paid for."""
    lab, parent = turn.lab, parents[0]
    beliefs = Beliefs.of(lab)
    lost = {n.number: n for item in reversed(evidence) for n in beliefs.lost[item.case.key]}
    if evidence and (fusion := _fusion(lab, beliefs, parent, evidence[0].case)):
        return fusion
    return lab.propose(parent, evidence, guidance=_lessons(lab, [*lost.values()][-3:])).result()


def _pages(lab: Lab) -> list[list[Case]]:
    """A turn starts on one page, so that its work does not grow with the number of cases."""
    cases = sorted(lab.train, key=lambda case: fingerprint(lab.settings.seed, case.key))
    pages = math.ceil(len(cases) / PAGE)
    return [cases[number::pages] for number in range(pages)]


def _known(lab: Lab, parent: Candidate, cases: Sequence[Case]) -> tuple[Beliefs, dict[str, Belief]]:
    """Less the cases on which the parent gives no score."""
    beliefs, errors = Beliefs.of(lab), lab.evaluator.failures
    working = (case for case in cases if (parent.id, case.key) not in errors)
    return beliefs, {case.key: beliefs.about(parent, case) for case in working}


def _failing(beliefs: Beliefs, known: dict[str, Belief], cases: Sequence[Case]) -> list[Case]:
    """The least tried first, and of those the worst."""
    failing = [c for c in cases if c.key in known and _has_failed(known[c.key])]
    failing.sort(key=lambda c: (beliefs.tries[c.key], round(known[c.key].seen or 0, 1)))
    return [case for case in failing if beliefs.tries[case.key] < MOST_TRIES]


def _may_be_a_slip(lead: Belief, known: dict[str, Belief]) -> bool:
    """Where most cases fail, a failure is seldom luck, and the race will show if it was."""
    seen = [belief.seen for belief in known.values() if belief.seen is not None]
    if fmean(seen) < _MOSTLY_PASSING or lead.own >= _MOST_LOOKS:
        return False
    is_thin = bool(lead.variance) and (lead.weight < 2 or lead.has_passed)
    return not lead.own or is_thin or _shortfall(lead) < _FAILING


def _shortfall(belief: Belief) -> float:
    return surety(1 - belief.mean, belief.variance)


def _has_failed(belief: Belief) -> bool:
    """Its last rollout failed, and that does not look like a slip."""
    if belief.latest is None or belief.latest.passed:
        return False
    if not belief.has_passed:
        return True
    return _shortfall(belief) >= (_SUSPECT if belief.own < _MOST_LOOKS else _FAILING)


def _is_unsure(belief: Belief) -> bool:
    if belief.seen is None or belief.weight < _FRESH:
        return not _has_failed(belief)
    is_patchy = belief.seen < min(PASS_MARK, 0.7) and belief.own < _MOST_LOOKS
    return is_patchy and bool(belief.variance) and not _has_failed(belief)


def _failures_wanted(turn: Turn, known: dict[str, Belief]) -> int:
    """Enough for the proposals that are left to see every failure, and to keep all lanes fed."""
    lab = turn.lab
    failures = sum(1 - b.seen if b.seen is not None else 0.75 for b in known.values())
    failures *= len(lab.fold(_pages))
    to_cover = math.ceil(failures / max(1, lab.proposals.left))
    if not lab.fold(Beliefs).tally["broad"]:  # Until an edit mends several, more would go unused.
        to_cover = min(to_cover, lab.proposer.batch_size // turn.lanes)
    fair_share = max(1, math.ceil(failures / turn.lanes)) if turn.lanes > 1 else math.inf
    return int(min(lab.proposer.batch_size, max(_FEWEST_SHOWN, to_cover), fair_share))


def _fusion(lab: Lab, beliefs: Beliefs, parent: Candidate, lead: Case) -> Node | None:
    history, tally = lab.history, beliefs.tally
    idle = [
        node
        for node in beliefs.lost[lead.key]
        if node.request and not history.outcomes[node.number].notes["broken"]
    ][-4:]
    is_paying = tally["fusions"] < 4 + 6 * tally["good_fusions"]
    if len(idle) < 2 or not is_paying or beliefs.lost[lead.key][-1].author == FUSION:
        return None
    fused = parent
    for node in idle:
        assert node.candidate
        fused, _ = edits.merged(
            lab.target, history.candidate(node.parents[0]), fused, node.candidate
        )
    if fused.id == parent.id or any(fused == node.candidate for node in idle):
        return None
    parents = [parent, *(node.candidate for node in idle if node.candidate)]
    node = lab.derive(fused, parents, FUSION, evidence=(lead.key,))
    return node if node.candidate and node.number not in history.screenings else None


def _lessons(lab: Lab, lost: Sequence[Node]) -> str:
    told = []
    for node in lost:
        outcome = lab.history.outcomes[node.number]
        lines = shorten(scrub("\n".join(outcome.notes["lines"])), 600)
        parts = outcome.notes.get("parts") if len(lab.target.parts(lab.base)) > 1 else None
        where = f" in {', '.join(parts)}" if parts else ""
        told.append(f"This edit was tried{where}, and {outcome.reason}:\n{fenced(lines, 'diff')}")
    return "\n\n".join(dict.fromkeys(told))
