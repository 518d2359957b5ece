"""`Optimizer`: a DSPy program back with a proof, or else unchanged."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dspy.teleprompt import Teleprompter

from evolution.domain.candidate import Origin
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.flow.on_cases import Setup
from evolution.library.cases import GivenCases
from evolution.library.examples import Examples
from evolution.library.functions import Function
from evolution.library.options import SEAMS, Options
from evolution.library.program import (
    MetricGrader,
    Program,
    ProgramAgent,
    ProgramTarget,
    unused_arguments,
)
from evolution.library.running import run
from evolution.library.skill_module import SkillModule
from evolution.models.budget import Budget


class Optimizer(Teleprompter):
    """Searches for better instructions, and proves them on examples that the search never saw.

    `metric(example, prediction, trace=None)` returns a score from 0 to 1, or a `dspy.Prediction`
    with `score` and `feedback`. `settings` are the keyword arguments of `evolution.evolve`.
    """

    def __init__(self, metric: Function, *, name: str | None = None, **settings: Any) -> None:
        unused_arguments(metric)
        for own in settings.keys() & {"agent", "scorer"}:
            raise InputError(f"Optimizer takes no `{own}`: it runs your program and metric.")
        functions = {role: settings.pop(role, None) for role in (*SEAMS, "propose")}
        self.metric, self.name = metric, name
        self._options = Options.of("Optimizer", functions, settings)

    def compile(self, student: Any, *, trainset: Iterable[Any], valset: Any = None) -> Any:
        """A copy of `student`, whose `result` holds the verdict. `valset` joins `trainset`."""
        program, options = Program(student), self._options
        outputs = {name for p in program.predictors.values() for name in p.signature.output_fields}
        examples = Examples([*trainset, *valset] if valset else trainset, outputs)
        for seam in options.functions.keys() & {"select", "combine"}:
            if len(program.predictors) > 1:
                raise InputError(f"`{seam}` works on one text, and this program has several.")
        usual = student.name if isinstance(student, SkillModule) else type(student).__name__
        name = usual if self.name is None else self.name

        def set_up(origin: Origin, budget: Budget, note: Note) -> tuple[Setup, GivenCases]:
            cases = GivenCases(examples.rows, note, has_scorer=True, called="trainset")
            timeout = options.settings.timeout
            target = ProgramTarget(
                name, origin, program.base, "program", predictors=program.predictors
            )
            agent = ProgramAgent(program, examples, budget, timeout)
            grader = MetricGrader(self.metric, examples, cases, timeout)
            return Setup(target=target, cases=cases.cases, agent=agent, grader=grader), cases

        named = replace(options, functions={**options.functions, "metric": self.metric})
        proven, result = run(named, name, program.base, set_up)
        compiled = program.copy(proven)
        compiled.result = result
        return compiled
