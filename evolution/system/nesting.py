"""A run inside a run would escape the outer one's limits, and could go on without end."""

import os
from contextlib import ExitStack

from evolution.domain.errors import InputError

MARK = "EVOLVE_INSIDE_RUN"


def refuse_nested_runs(cleanup: ExitStack) -> None:
    """Refuse to be one, and mark every program that this run starts."""
    own = str(os.getpid())
    if os.environ.get(MARK, own) != own or os.environ.get("EVOLVE_CANDIDATE"):
        raise InputError(
            "A run cannot start inside another run, whose limits it would escape. Take `evolve` "
            f"out of that run's commands. If there is no such run, unset {MARK} and "
            "EVOLVE_CANDIDATE."
        )
    os.environ[MARK] = own
    cleanup.callback(os.environ.pop, MARK, None)
