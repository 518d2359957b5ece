"""`evolve`: a plain text, with the caller's functions."""

from collections.abc import Callable
from typing import Any

from evolution.domain.candidate import Origin
from evolution.domain.progress import Note
from evolution.flow.on_cases import Setup
from evolution.library import functions
from evolution.library.cases import Cases, GivenCases
from evolution.library.functions import Function
from evolution.library.options import Options, check_texts
from evolution.library.running import Result, run
from evolution.library.target import TextTarget, candidate_of
from evolution.models.budget import Budget


def evolve(
    text: str,
    cases: Cases,
    *,
    agent: Callable[[str, str], Any],
    scorer: Function | None = None,
    select: Function | None = None,
    sample: Function | None = None,
    propose: Function | None = None,
    combine: Function | None = None,
    accept: Function | None = None,
    name: str = "prompt",
    **settings: Any,
) -> Result:
    """Search for a better `text`, and prove it on cases that the search never saw.

    `agent(text, request)` returns a reply, and `scorer(case, reply)` a score from 0 to 1.
    `settings` are the command's flags, such as `optimizer_model` and `max_rollouts`.
    Raises InputError for bad arguments, and EvolveError when the run cannot go on.
    """
    given = {"select": select, "sample": sample, "combine": combine, "accept": accept}
    given |= {"scorer": scorer, "propose": propose, "agent": agent}
    check_texts(text=text)
    options, base = Options.of("evolve", given, settings), candidate_of(text)

    def set_up(origin: Origin, budget: Budget, note: Note) -> tuple[Setup, GivenCases]:
        read = GivenCases(cases, note, has_scorer=scorer is not None)
        timeout = options.settings.timeout
        setup = Setup(
            target=TextTarget(name, origin, base, max_bytes=options.settings.max_bytes),
            cases=read.cases,
            agent=functions.FunctionAgent(agent, budget, timeout),
            grader=scorer and functions.FunctionGrader(scorer, read, timeout),
        )
        return setup, read

    return run(options, name, base, set_up)[1]
