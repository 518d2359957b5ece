"""The error rate of each proof, so that retries, and a year of weekly runs, share an allowance."""

import time
from collections.abc import Collection

from evolution.core.proof.interval import ALPHA
from evolution.store.ledger import HOLDOUT_USE, Ledger

RETRY_ALLOWANCE = 0.02
YEARLY_ALLOWANCE = 0.10
FRESH_ALPHA = 0.01
FRESH_A_YEAR = 5
RETRY_REPEATS = 6
"""A stricter test needs less noise to see the same gain."""
_YEAR_SECONDS = 365 * 86_400


def retry_alpha(failed_tries: int) -> float:
    """However many retries there are, their shares add up to the allowance."""
    return RETRY_ALLOWANCE / (failed_tries * (failed_tries + 1)) if failed_tries else ALPHA


def attended_alpha(ledger: Ledger, questions: Collection[str], compared: str | None) -> float:
    """A try is a search, or a comparison of the same two versions, on mostly these cases.

    A proven gain ends the series, and so does a holdout that has doubled.
    """
    asked, tries = set(questions), 0
    verdicts = {run.run: run.verdict for run in ledger.runs()}
    for use in ledger.rows(HOLDOUT_USE):
        is_the_same = 2 * len(asked.intersection(use.questions)) > len(asked)
        # A comparison that failed showed nothing. A search may be under way beside this one.
        has_told = compared is None or use.run in verdicts
        if is_the_same and has_told and use.compared == compared:
            tries = 0 if verdicts.get(use.run) in ("improved", "shorter") else tries + 1
    return retry_alpha(tries)


def alpha_for(was_used: bool, fresh_this_year: int, runs_a_week: int) -> float:
    """Half the allowance is for holdouts that nothing has met, and half is spread over the rest.

    The shares add up to the allowance over all targets, however the proofs depend on one another.
    A share that shrank with each use would leave nothing for a gain that comes late in the year.
    """
    if not was_used and fresh_this_year < FRESH_A_YEAR:
        return FRESH_ALPHA
    return (YEARLY_ALLOWANCE - FRESH_A_YEAR * FRESH_ALPHA) / (52 * runs_a_week)


def unattended_alpha(ledger: Ledger, questions: Collection[str], runs_a_week: int) -> float:
    recent = [use for use in Ledger().rows(HOLDOUT_USE) if time.time() - use.at < _YEAR_SECONDS]
    fresh = sum(use.alpha == FRESH_ALPHA for use in recent)
    return alpha_for(bool(ledger.holdout_users(questions)), fresh, runs_a_week)
