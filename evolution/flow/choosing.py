"""From a search's finalists to the one candidate that meets the holdout."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from evolution.core.guardrails import Guardrails, refusals_in
from evolution.core.proof import verdict
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent
from evolution.flow.job import Choice, Search
from evolution.search.finalists import Finalist
from evolution.store.journal import Journal
from evolution.store.rows import Row

_CHOSEN = Row[Choice]("chosen")


def choose_once(search: Search, guardrails: Guardrails, journal: Journal) -> Choice:
    """Only a run that a limit stopped may come out otherwise when it is resumed."""
    if choice := _CHOSEN.get(journal):
        return choice
    choice = _first_to_pass(search, guardrails)
    is_open = choice.verdict and choice.verdict.reason == "budget"
    return choice if is_open else _CHOSEN.add(journal, choice)


def _first_to_pass(search: Search, guardrails: Guardrails) -> Choice:
    """A refusal falls back to the runner-up, without spending the holdout."""
    none = Choice(id=guardrails.target.base.id)
    try:
        found = search()
        none = Choice(
            id=found.shown.id, stopped=found.stopped, repeats=found.repeats, rejected=found.rejected
        )
        for finalist in found.finalists:
            checks = tuple(_checks(finalist, guardrails))
            if not (refusals := tuple(refusals_in(checks))):
                return replace(
                    none, id=finalist.candidate.id, made_from=finalist.made_from, checks=checks
                )
            shown = checks if finalist.candidate == found.shown else ()
            none = replace(none, rejected=(*none.rejected, *refusals), checks=shown)
    except BudgetSpent as limit:
        return replace(none, verdict=verdict.cut_short(limit))
    why = verdict.blocked(none.rejected[0]) if none.rejected else found.why_none()
    return replace(none, verdict=why)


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
