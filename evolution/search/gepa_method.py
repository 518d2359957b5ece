"""`gepa`: the real engine, with the strategies that suit the run. It is imported when it starts."""

from collections.abc import Iterable
from dataclasses import replace

from evolution.search import race
from evolution.search.finalists import Finalist, finalists
from evolution.search.lab import Lab
from evolution.search.method import reflective_least, reflective_rollouts
from evolution.search.race import finish
from evolution.store.rows import Row

_AT_ONCE = Row[int]("gepa_at_once")
"""Marks a run that began over the Pareto front, and must replay as many proposals a round."""


def _uses_the_front(lab: Lab) -> bool:
    """A cut, or a search for one score, has no failing cases to race an edit on."""
    has_no_aim = (
        lab.settings.objective == "shorter" or len({c.key for c in (*lab.train, *lab.val)}) == 1
    )
    return has_no_aim or _AT_ONCE.get(lab.history.journal) is not None


def _search(lab: Lab) -> None:
    from evolution.search import gepa_adapter, gepa_racing

    if _uses_the_front(lab):
        gepa_adapter.search(lab, _AT_ONCE.get(lab.history.journal) or 1)
    else:
        gepa_racing.search(lab)


def _finalists(lab: Lab) -> Iterable[Finalist]:
    return finalists(lab) if _uses_the_front(lab) else finish.finalists(lab)


GEPA = replace(
    race.METHOD,
    name="gepa",
    summary="GEPA: reflection on failures, in rounds. Edits are raced, and the winners merged.",
    search=_search,
    finalists=_finalists,
    rollouts=lambda lab: (reflective_rollouts if _uses_the_front(lab) else race.rollouts)(lab),
    least=lambda lab: (reflective_least if _uses_the_front(lab) else race.least)(lab),
    engine_schedules=("rounds", "serial"),
)
