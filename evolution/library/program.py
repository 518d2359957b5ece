"""Any DSPy program as a target, an agent and a grader."""

import contextvars
import inspect
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dspy

from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.case import Case, Task
from evolution.domain.errors import InputError
from evolution.domain.rollout import Grade, Reply, ToolCall, Usage
from evolution.library.cases import GivenCases
from evolution.library.examples import Examples, as_text
from evolution.library.functions import Function, Guarded, result_of, takes, wrong_return
from evolution.library.target import FILE_NAME, TextTarget
from evolution.models.budget import Budget
from evolution.programs.verbatim import Verbatim
from evolution.text.frontmatter import Document


class Program:
    """A module, whose predictors' instructions are a candidate's files."""

    def __init__(self, module: Any) -> None:
        if not isinstance(module, dspy.Module):
            raise InputError(f"compile() takes a dspy.Module, not {type(module).__name__}.")
        if isinstance(getattr(module, "result", None), dspy.Module):
            raise InputError("compile() keeps its verdict in `result`. Rename that submodule.")
        self._module = module
        self.predictors = _by_file(module)
        if not self.predictors:
            raise InputError(f"{type(module).__name__} has no predictor whose text could change.")
        texts = {path: _instructions(held) for path, held in self.predictors.items()}
        self.base = Candidate({path: text.encode(errors="replace") for path, text in texts.items()})

    def copy(self, candidate: Candidate) -> Any:
        """The one way in which a text reaches the program, to be scored or to be returned."""
        module = self._module.deepcopy()
        predictors = _by_file(module)
        for path in candidate.changed_from(self.base):
            predictor, text = predictors[path], candidate.files[path].decode()
            if isinstance(predictor, Verbatim):
                predictor.text = text
            else:
                predictor.signature = predictor.signature.with_instructions(text)
        return module


def _by_file(module: Any) -> dict[str, Any]:
    named = module.named_predictors()
    if len(named) == 1:
        return {FILE_NAME: named[0][1]}
    return {f"{quote(name, safe='[]')}.md": predictor for name, predictor in named}


def _instructions(predictor: Any) -> str:
    return predictor.text if isinstance(predictor, Verbatim) else predictor.signature.instructions


@dataclass(kw_only=True)
class ProgramTarget(TextTarget):
    predictors: Mapping[str, Any]

    @property
    def brief(self) -> str:
        steps = ", ".join(f"{k} ({p.signature.signature})" for k, p in self.predictors.items())
        return (
            f"{super().brief}\n- Each text is the instructions of one step of a DSPy program, "
            f"whose inputs and outputs cannot change: {steps}."
        )

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        return self.adopt(candidate, super().with_parts(candidate, changes))

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """DSPy tidies instructions when it sends, saves or loads them, so that is done first."""
        tidied = {
            path: _tidied(edited.files[path].decode()).encode()
            for path in edited.changed_from(parent)
            if not isinstance(self.predictors[path], Verbatim)
            and edited.files[path] != self.base.files[path]
        }
        return edited.with_files(tidied)

    def frame(self, path: str) -> str:
        return getattr(self.predictors[path], "head", "")

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        yield from super().refusals(candidate)
        for path in candidate.changed_from(self.base):
            old, new = (
                Document.of(v.files[path].decode().lstrip()) for v in (self.base, candidate)
            )
            if self.frame(path) and new.head and not old.head:
                yield Refusal("structure", "the body starts with a second frontmatter block")


def _tidied(text: str) -> str:
    while (tidy := inspect.cleandoc(text)) != text:
        text = tidy
    return text


@dataclass(frozen=True, slots=True)
class _Predicted(Reply):
    prediction: Any = None
    """For the metric. It is not stored."""


class ProgramAgent:
    """Runs under the DSPy settings of the thread that made it, such as a `dspy.context`."""

    def __init__(
        self, program: Program, examples: Examples, budget: Budget, timeout: float
    ) -> None:
        self.name = "a DSPy program, on its own models"
        self._program, self._examples, self._budget = program, examples, budget
        self._run = Guarded("the program", in_this_context(self._predict), timeout)
        self._lock = threading.Lock()
        self._copies: dict[str, Any] = {}

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        with self._budget.call("agent") as bill:
            bill.usage = Usage()
            reply: Reply = self._run(self._module(candidate), self._examples.inputs(task.text))
        return reply

    def _module(self, candidate: Candidate) -> Any:
        with self._lock:
            if candidate.id not in self._copies:
                module = self._copies[candidate.id] = self._program.copy(candidate)
                for predictor in module.predictors():  # A cache would make all repeats one answer.
                    predictor.config["cache"] = False
            return self._copies[candidate.id]

    @staticmethod
    def _predict(module: Any, inputs: Mapping[str, Any]) -> Reply:
        trace: list[tuple[Any, Mapping[str, Any], Any]] = []
        with dspy.context(trace=trace):
            call = module if hasattr(type(module), "forward") else module.acall
            prediction = result_of(lambda: call(**inputs))
        names = {id(predictor): path for path, predictor in _by_file(module).items()}
        steps = (
            ToolCall(names.get(id(step), "a fixed step"), _shown(given), result=_words(gave))
            for step, given, gave in (trace if len(trace) > 1 else ())
        )
        return _Predicted(_words(prediction), tuple(steps), prediction=prediction)


def _shown(inputs: Mapping[str, Any]) -> dict[str, str]:
    return {name: as_text({name: value}) for name, value in inputs.items()}


def _words(output: Any) -> str:
    return as_text(dict(output.items()) if isinstance(output, dspy.Example) else {"reply": output})


class MetricGrader:
    def __init__(
        self, metric: Function, examples: Examples, cases: GivenCases, timeout: float
    ) -> None:
        self._call = Guarded("metric", in_this_context(metric), timeout)
        self._examples, self._cases, self._rest = examples, cases, unused_arguments(metric)

    def __call__(self, case: Case, reply: Reply, folder: Path) -> Grade:
        assert isinstance(reply, _Predicted)
        example = self._examples.example(self._cases.row(case))
        score = given = self._call(example, reply.prediction, *self._rest)
        feedback = None
        if isinstance(given, dspy.Example | Mapping):
            score, feedback = given.get("score"), given.get("feedback")
        if not (hasattr(score, "__float__") and 0 <= score <= 1):
            wanted = "a score from 0 to 1, or dspy.Prediction(score=..., feedback=...)"
            raise wrong_return("metric", given, wanted)
        told = f"Expected reply: {case.expected}" if case.expected else ""
        return Grade(float(score), str(feedback or told))


def unused_arguments(metric: Any) -> tuple[None, ...]:
    """None for each of `trace`, `pred_name` and `pred_trace` that the metric demands."""
    for count in range(4):
        if takes(metric, 2 + count):
            return (None,) * count
    raise InputError("`metric` must be a function of (example, prediction, trace=None).")


def in_this_context(function: Function) -> Function:
    context = contextvars.copy_context()
    return lambda *arguments: context.copy().run(result_of, function, *arguments)
