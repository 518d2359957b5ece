"""From a search's finalists to the one candidate that meets the holdout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from evolution.core.guardrails import Guardrails, refusals_in
from evolution.core.proof import verdict
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Refusal
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent
from evolution.flow.job import Choice, Search
from evolution.search.finalists import Finalist
from evolution.store.journal import Journal
from evolution.store.rows import Row


@dataclass(frozen=True, slots=True)
class _StoredChoice:
    id: str
    stopped: str | None
    repeats: int
    checks: tuple[Check, ...]
    rejected: tuple[Refusal, ...]
    made_from: str | None = None
    verdict: Verdict | None = None


_CHOSEN = Row[_StoredChoice]("chosen")


def first_to_pass(search: Search, guardrails: Guardrails) -> Choice:
    """A refusal falls back to the runner-up, without spending the holdout."""
    try:
        found = search()
    except BudgetSpent as limit:
        return Choice(candidate=guardrails.target.base, verdict=verdict.cut_short(limit))
    none = Choice(
        candidate=found.shown, stopped=found.stopped, repeats=found.repeats, rejected=found.rejected
    )
    try:
        for finalist in found.finalists:
            checks = tuple(_checks(finalist, guardrails))
            if not (refusals := tuple(refusals_in(checks))):
                return replace(
                    none, candidate=finalist.candidate, made_from=finalist.made_from, checks=checks
                )
            shown = checks if finalist.candidate == found.shown else ()
            none = replace(none, rejected=(*none.rejected, *refusals), checks=shown)
    except BudgetSpent as limit:
        return replace(none, verdict=verdict.cut_short(limit))
    why = verdict.blocked(none.rejected[0]) if none.rejected else found.why_none()
    return replace(none, verdict=why)


def record_choice(journal: Journal, choice: Choice) -> None:
    """Only a run that a limit stopped may come out otherwise when it is resumed."""
    if choice.verdict is None or choice.verdict.reason != "budget":
        facts = choice.stopped, choice.repeats, tuple(choice.checks), tuple(choice.rejected)
        stored = _StoredChoice(choice.candidate.id, *facts, choice.made_from, choice.verdict)
        _CHOSEN.add(journal, stored)


def recall_choice(journal: Journal, search: Search) -> Choice | None:
    if (stored := _CHOSEN.get(journal)) is None:
        return None
    return Choice(
        candidate=search.candidate(stored.id),
        verdict=stored.verdict,
        made_from=stored.made_from,
        stopped=stored.stopped,
        repeats=stored.repeats,
        checks=stored.checks,
        rejected=stored.rejected,
    )


def _checks(finalist: Finalist, guardrails: Guardrails) -> Iterator[Check]:
    if any(refusals_in(finalist.checks)):
        return _until_failure(finalist.checks)
    own = guardrails.checks("finalist", finalist.candidate, unpruned=finalist.unpruned)
    return _until_failure(chain(own, finalist.checks))


def _until_failure(checks: Iterable[Check]) -> Iterator[Check]:
    for check in checks:
        yield check
        if check.status == "failed":
            return
