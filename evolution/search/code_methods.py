"""The population methods. They were made for code, and work on any target."""

from evolution.search import darwinian, eve, evolver_adapter, population
from evolution.search.method import Method

REPAIRS = 3

CODE_METHODS = (
    Method(
        name="darwinian",
        summary="A population: parents by score and novelty, and a log of what was tried.",
        search=darwinian.DARWINIAN,
        rollouts=population.rollouts,
        repairs=REPAIRS,
    ),
    Method(
        name="darwinian-evolver",
        summary="The real Darwinian Evolver (AGPL), as an outside process in a venv of its own.",
        search=evolver_adapter.search,
        rollouts=evolver_adapter.rollouts,
        repairs=REPAIRS,
    ),
    Method(
        name="eve",
        summary="EvE: agents race from the same references, and their guidance evolves by Elo.",
        search=eve.EVE,
        extra_calls=1,
        rollouts=population.rollouts,
        repairs=REPAIRS,
    ),
)
