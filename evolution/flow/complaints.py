"""What complaints add to a job: a goal, a first look at whether they are real, and safeguards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from evolution.cases.complaints import (
    KEEP,
    Complaint,
    Complaints,
    as_list,
    correction_in,
    holds,
    is_labelled,
    without_names,
)
from evolution.cases.sources import Gathered
from evolution.core.assertions import COMPLAINED_OF
from evolution.core.constraints import PastedCases, edited_parts
from evolution.core.proof import verdict
from evolution.core.proof.paired import Proof, run_pairs
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Refusal
from evolution.domain.case import Case
from evolution.domain.check import Change, Check, Guardrail, on_holdout
from evolution.domain.errors import BudgetSpent, RunError
from evolution.domain.progress import Note
from evolution.domain.rollout import Pair, Rollout
from evolution.flow.first_look import FirstLook
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup, search_job
from evolution.report.findings import Findings
from evolution.session import Session
from evolution.text.lines import count, shorten

MOST_TRIED = 12
"""Cases for each complaint. One that comes up a quarter of the time is missed 3 times in 100."""
MOST_REPLAYED = 20
_AT_ONCE = 4
_GOAL = """\
The person who uses this text complains:
{complaints}

Change the text so that this stops, on requests like those in the evidence and on ones that you \
have not seen. State their rule in your own words, where the agent will see it in time, and mend \
any passage that says otherwise. Leave out their names and private details. Make the smallest edit \
that does that, and keep what already works, such as doing what the person plainly asks for."""


def complaint_job(session: Session, setup: Setup, gathered: Gathered) -> Job:
    """The usual search job, if there is no complaint."""
    complaints = gathered.complaints
    pasted = PastedCases(setup.target, gathered.fragments)
    private = Guardrail("candidate", partial(_private_details, pasted, complaints.private_names))
    hide = partial(hide_names, complaints.private_names)
    setup = replace(setup, guardrails=(*setup.guardrails, private), remarks=(*setup.remarks, hide))
    if not complaints.each:
        return search_job(session, setup)
    setup = replace(
        setup,
        goal=_GOAL.format(complaints=as_list(complaints.each)),
        objection=partial(_not_reproduced, complaints.each, session.note),
        guardrails=(*setup.guardrails, on_holdout(keeps_working)),
        remarks=(
            *setup.remarks,
            partial(_say_where_cases_came_from, complaints),
            _replay_real_uses,
        ),
    )
    return search_job(session, setup)


def _not_reproduced(complaints: Sequence[Complaint], note: Note, look: FirstLook) -> Verdict | None:
    """Only practice cases are tried, so the holdout is not chosen by how the baseline does."""
    own = [list(filter(complaint.covers, look.practice))[:MOST_TRIED] for complaint in complaints]
    if first := [case for cases in zip_longest(*own) for case in cases if case]:
        look.evaluator.measure(look.base, first[:_AT_ONCE])
        replace(look, practice=first)()  # An empty sandbox would say nothing either way.
    tried = [_until_it_shows(look, cases) for cases in own]
    has_real_cases = any(case.source != "synthetic" for case in look.practice)
    if all(some and not any(one.shows_it for one in some) for some in tried) and not has_real_cases:
        which = "the complaint does" if len(tried) == 1 else "the complaints do"
        cases = count(sum(map(len, tried)), "case")
        why = f"{which} not reproduce, as today's text passes all {cases} that were tried"
        if others := sum(not one.passed for some in tried for one in some):
            why = f"{which} not reproduce in {cases}, of which {others} failed for other reasons"
        advice = (
            "Say more in --complaint, such as the request and the reply, or add --eval-source "
            "sessiondb. Check that the agent and its model are the ones that you use."
        )
        return replace(verdict.unproven("no_headroom", why), next_step=advice)
    for number, some in enumerate(tried, 1):
        shown = sum(one.shows_it for one in some)
        outcome = "reproduces" if shown else "does not reproduce" if some else "is untested"
        note(
            f"Complaint {number} {outcome}: today's text shows it in {shown} of the first "
            f"{count(len(some), 'case')} tried."
        )
    return None


class _Tried(NamedTuple):
    passed: bool
    shows_it: bool


def _until_it_shows(look: FirstLook, cases: Sequence[Case]) -> list[_Tried]:
    tried: list[_Tried] = []
    for start in range(0, len(cases), _AT_ONCE):
        some = cases[start : start + _AT_ONCE]
        ran = zip(some, look.evaluator.measure(look.base, some), strict=True)
        tried += [_Tried(r.passed, _shows_it(case, r)) for case, r in ran if r.score is not None]
        if any(one.shows_it for one in tried):
            break
    return tried


def _shows_it(case: Case, rollout: Rollout) -> bool:
    """Where the writer marked no assert as the complaint's, any failure must be taken for it."""
    is_marked = any(assertion.complaint for assertion in case.asserts or ())
    return COMPLAINED_OF in rollout.feedback if is_marked else not rollout.passed


def _private_details(
    pasted: PastedCases, names: Sequence[str], change: Change
) -> Iterator[Refusal]:
    yield from pasted.refusals(change.candidate)
    for _, old, new in edited_parts(change.target, change.candidate):
        if any(holds(new, name) and not holds(old, name) for name in names):
            yield Refusal("pasted_case", "it holds a private name from history; leave names out")


def hide_names(names: Sequence[str], findings: Findings) -> Findings:
    """The proposer's account of its edits goes into the pull request."""
    words = {
        number: {key: without_names(names, text) for key, text in said.items()}
        for number, said in findings.course.words.items()
    }
    return replace(findings, course=replace(findings.course, words=words))


def keeps_working(pairs: Sequence[Pair]) -> Check:
    """The gain on the complaints could otherwise pay for a fix that goes too far."""
    kept = [pair for pair in pairs if is_labelled(pair.case, KEEP) and pair.is_scored]
    if not kept:
        return Check("keeps_working", "not run", "no held-out case is about what must keep working")
    proof = Proof.of(kept)
    cases = count(len(kept), "held-out case")
    detail = f"{verdict.points(proof.gain)} points on {cases} for what must keep working"
    if proof.high < 0:
        return Check("keeps_working", "failed", f"{detail}, which is more than noise")
    return Check("keeps_working", "passed", detail)


def _say_where_cases_came_from(complaints: Complaints, findings: Findings) -> Findings:
    """Of the history it gives only counts."""
    origins = [f'the complaint "{shorten(typed.text, 300)}"' for typed in complaints.typed]
    if themes := [complaint for complaint in complaints.each if complaint.corrections]:
        corrections = count(sum(theme.corrections for theme in themes), "correction")
        origins.append(
            f"{count(len(themes), 'complaint')} made of {corrections} in the user's history"
        )
    written = [case for case in findings.dataset.cases if case.source == "synthetic"]
    keeping = sum(is_labelled(case, KEEP) for case in written)
    return findings.with_warnings(
        f"The cases were written from {' and '.join(origins)}, by a model: "
        f"{len(written) - keeping} in which that would go wrong, and {keeping} for what must keep "
        "working. They show that fault far more often than real use does."
    )


def _replay_real_uses(findings: Findings) -> Findings:
    base, best = findings.target.base, findings.best
    real = [case for case in findings.dataset.cases if case.source == "sessiondb"]
    if best == base:
        return findings
    if not real:
        return findings.with_warnings(
            "No real use was replayed. --eval-source sessiondb adds those in the history."
        )
    real = sorted(real, key=lambda case: not correction_in(case))[:MOST_REPLAYED]
    try:
        pairs = [p for p in run_pairs(findings.evaluator, base, best, real, 1) if p.is_scored]
    except (BudgetSpent, RunError) as error:
        cause = "the limit was reached" if isinstance(error, BudgetSpent) else "the agent failed"
        return findings.with_warnings(f"The real uses could not be replayed: {cause}.")
    kinds = {
        "that had been corrected, which the search heard of": [
            p for p in pairs if correction_in(p.case)
        ],
        "that had not been corrected": [p for p in pairs if not correction_in(p.case)],
    }
    fared = (
        f"of {len(some)} {kind}, {sum(p.before[0].passed for p in some)} passed before and "
        f"{sum(p.after[0].passed for p in some)} after"
        for kind, some in kinds.items()
        if some
    )
    return findings.with_warnings(
        f"Real uses from the history were replayed: {'; '.join(fared) or 'none could be scored'}."
    )
