"""The real MIPROv2, spending only through the Lab. It searches instructions, with no demos."""

import contextlib
import io
import logging
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dspy
from dspy.lm15 import Message, Request, Response, Usage

from evolution.core.fitness import length_penalty
from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import CallError, InputError, RunError
from evolution.programs.adapter import Fields
from evolution.programs.evolving import TextProgram
from evolution.programs.verbatim import Chat
from evolution.search.escape import catching_escapes, escaping
from evolution.search.history import NO_CANDIDATE
from evolution.search.lab import Lab
from evolution.store.rows import Row
from evolution.text.lines import in_margins_of, shorten
from evolution.text.masks import unmasked
from evolution.text.secrets import scrub

_AUTHOR = "miprov2"
_REFUSED = -1.0
"""Steers MIPROv2 away from an instruction that cannot ship. No rollout is spent on one."""
_MINIBATCH = 35


def search(lab: Lab) -> None:
    parts = lab.target.parts(lab.base)
    part = lab.target.traits.main_part or next(iter(parts))
    if len(parts) != 1 and not lab.target.traits.main_part:
        raise InputError("miprov2 rewrites one text, and this target has several. Use gepa.")
    if not lab.settings.iterations:
        return
    rollouts = _Rollouts(lab, part, parts[part])
    model = lab.adviser.models["proposer"]
    lm = dspy.LM(model.endpoint.model, engine=_Engine(lab), cache=False, num_retries=0)
    with _quiet(), catching_escapes(), dspy.context(adapter=rollouts):
        _Mipro(lab, rollouts, lm).compile(
            rollouts.program,
            trainset=[_example(case) for case in lab.train],
            valset=[_example(case) for case in lab.val],
            num_trials=2 * lab.settings.iterations,
            minibatch=len(lab.val) > 2 * _MINIBATCH,
            minibatch_size=_MINIBATCH,
        )


class _Request(str):
    """What MIPROv2 shows its proposer, carrying the case that it stands for."""

    case: Case


def _example(case: Case) -> Any:
    request = _Request(shorten(scrub(case.task_input), 3000))
    request.case = case
    reply = scrub(case.expected or case.expected_behavior or case.expected_tool or "")
    return dspy.Example(task_input=request, reply=reply).with_inputs("task_input")


class _Rollouts(Chat):
    """The adapter of the text's program: the run's agent answers for its predictor."""

    def __init__(self, lab: Lab, part: str, text: str) -> None:
        super().__init__()
        self._lab, self._part, self._text = lab, part, text
        self.program = TextProgram(scrub(text))
        self._candidates: dict[str, Candidate | None] = {self.program.text: lab.base}

    def admit(self, instructions: str, request: str) -> None:
        lab = self._lab
        text = unmasked(self._text, in_margins_of(self._text, instructions))
        candidate = lab.target.with_parts(lab.base, {self._part: text})
        node = lab.history.answer_to(request) or lab.history.admit(
            candidate, [lab.base], _AUTHOR, request=request
        )
        self._candidates.setdefault(instructions, node.candidate)

    def __call__(
        self, lm: Any, lm_kwargs: Fields, signature: Any, demos: object, inputs: Fields
    ) -> list[Fields]:
        lab, case = self._lab, inputs["task_input"].case
        with escaping():
            if (candidate := self._candidates[lm_kwargs["system"]]) is None:
                return [{"reply": "", "fitness": _REFUSED}]
            (rollout,) = lab.measure(candidate, [case])
            lab.show_best(candidate)
        fitness = lab.fitness(case, rollout) - length_penalty(lab.growth_bytes(candidate))
        return [{"reply": rollout.reply.text, "fitness": fitness}]

    def __deepcopy__(self, memo: object) -> "_Rollouts":
        return self


class _Mipro(dspy.MIPROv2):
    def __init__(self, lab: Lab, rollouts: _Rollouts, lm: Any) -> None:
        super().__init__(
            metric=lambda example, prediction, trace=None: prediction.fitness,
            prompt_model=lm,
            task_model=lm,
            auto=None,
            num_candidates=lab.settings.iterations + 1,
            max_bootstrapped_demos=0,
            max_labeled_demos=0,
            metric_threshold=0.9,
            num_threads=lab.settings.workers,
            seed=lab.settings.seed,
        )
        self._lab, self._rollouts = lab, rollouts

    def _propose_instructions(
        self, program: Any, trainset: Any, demos: Any, *_: object, **__: object
    ) -> dict[int, list[str]]:
        """DSPy's own pays for one that it drops, and ends the search at an unreadable reply."""
        from dspy.propose.grounded_proposer import TIPS, GroundedProposer

        lab, found = self._lab, [program.text]
        with dspy.context(adapter=None):
            proposer = GroundedProposer(
                self.prompt_model, program, trainset, program_aware=False, rng=self.rng
            )
            for number in range(1, self.num_candidates):
                request, tip = f"{_AUTHOR}-{number}", self.rng.choice(list(TIPS.values()))
                proposer.use_tip = bool(tip)
                try:
                    proposed = proposer.propose_instruction_for_predictor(
                        program, program.answer, 0, demos, number, {}, tip
                    )
                except dspy.AdapterParseError:
                    proposed = ""
                if proposed.strip():
                    self._rollouts.admit(proposed, request)
                elif not lab.history.answer_to(request):
                    refusal = Refusal(NO_CANDIDATE, "the reply was cut off or held no instruction")
                    lab.history.refuse(refusal, [lab.base], _AUTHOR, request=request)
                found.append(proposed if proposed.strip() else program.text)
        return {0: found}


class _Engine:
    """MIPROv2's own model calls: metered, retried, and free when a resumed run repeats them."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._asked: Counter[str] = Counter()

    def complete(self, request: Request) -> Response:
        adviser, model = self._lab.adviser, self._lab.adviser.models["proposer"]
        config = replace(request.config, max_tokens=adviser.models.longest_proposal())
        asked = fingerprint(repr((request.system, request.messages)))
        self._asked[asked] += 1
        self._lab.progress.update()  # Its own calls come before any rollout, and can take minutes.

        def attempt() -> str:
            answer = model.answer_in(model.complete(replace(request, config=config)))
            # DSPy would repair a reply that was cut off into a shortened instruction.
            return "(cut off)" if answer.cut_off else scrub(answer.text)

        with escaping():
            try:
                key = f"{asked}-{self._asked[asked]}"
                text = Row[str]("mipro_call").once(
                    adviser.journal, lambda: adviser.retry(attempt), key
                )
            except CallError as error:
                raise RunError(f"The proposer keeps failing. The last error: {error}") from None
        return Response(None, request.model, Message.assistant(text), "stop", Usage())

    def __deepcopy__(self, memo: object) -> "_Engine":
        return self


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """MIPROv2 prints instructions, examples and progress bars."""
    logging.disable(logging.ERROR)
    try:
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)
