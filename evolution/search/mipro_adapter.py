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
from evolution.search.escape import catching_escapes, escaping
from evolution.search.history import NO_CANDIDATE
from evolution.search.lab import Lab
from evolution.text.lines import in_margins_of, shorten
from evolution.text.secrets import scrub

_AUTHOR = "miprov2"
_REFUSED = -1.0
"""Steers MIPROv2 away from an instruction that cannot ship. No rollout is spent on one."""
_MINIBATCH = 35


def search(lab: Lab) -> None:
    parts = lab.target.parts(lab.base)
    if main := lab.target.traits.main_part:
        parts = {main: parts[main]}
    if len(parts) != 1:
        raise InputError("miprov2 rewrites one text, and this target has several. Use gepa.")
    if not lab.settings.iterations:
        return
    texts = _Texts(lab, *next(iter(parts.items())))
    model = lab.session.models["proposer"]
    lm = dspy.LM(model.endpoint.model, engine=_Engine(lab), cache=False, num_retries=0)
    with _quiet(), catching_escapes():
        _Mipro(texts, lm).compile(
            _Program(texts),
            trainset=[_example(case) for case in lab.train],
            valset=[_example(case) for case in lab.val],
            num_trials=2 * lab.settings.iterations,
            minibatch=len(lab.val) > 2 * _MINIBATCH,
            minibatch_size=_MINIBATCH,
            program_aware_proposer=False,
        )


class _Texts:
    """Turns MIPROv2's instructions into candidates, and scores those."""

    def __init__(self, lab: Lab, part: str, text: str) -> None:
        self.lab, self._part, self._text = lab, part, text
        self.signature = dspy.Signature("request -> reply", scrub(text))
        # DSPy has already dedented and trimmed the text, but the baseline is the file's own bytes.
        self._candidates: dict[str, Candidate | None] = {self.signature.instructions: lab.base}

    def admit(self, instructions: str, request: str) -> None:
        lab = self.lab
        instructions = self.signature.with_instructions(instructions).instructions
        text = in_margins_of(self._text, instructions)
        candidate = lab.target.with_parts(lab.base, {self._part: text})
        node = lab.history.answer_to(request) or lab.admit(
            candidate, [lab.base], _AUTHOR, request=request
        )
        self._candidates.setdefault(instructions, node.candidate)

    def attempt(self, instructions: str, request: "_Request") -> Any:
        lab, case = self.lab, request.case
        candidate = self._candidates[instructions]
        if candidate is None:
            return dspy.Prediction(reply="", fitness=_REFUSED)
        (rollout,) = lab.measure(candidate, [case])
        lab.show_best(candidate)
        fitness = lab.fitness(case, rollout) - length_penalty(lab.growth_bytes(candidate))
        return dspy.Prediction(reply=rollout.reply.text, fitness=fitness)

    def __deepcopy__(self, memo: object) -> "_Texts":
        return self


class _Request(str):
    """What MIPROv2 shows its proposer, carrying the case that it stands for."""

    case: Case


def _example(case: Case) -> Any:
    request = _Request(shorten(scrub(case.task_input), 3000))
    request.case = case
    reply = scrub(case.expected or case.expected_behavior or case.expected_tool or "")
    return dspy.Example(request=request, reply=reply).with_inputs("request")


class _Program(dspy.Module):
    def __init__(self, texts: _Texts) -> None:
        super().__init__()
        self.answer = dspy.Predict(texts.signature)
        self._texts = texts

    def forward(self, request: _Request) -> Any:
        with escaping():
            prediction = self._texts.attempt(self.answer.signature.instructions, request)
        if dspy.settings.trace is not None:
            shown = dspy.Prediction(reply=prediction.reply)
            dspy.settings.trace.append((self.answer, {"request": str(request)}, shown))
        return prediction


class _Mipro(dspy.MIPROv2):
    def __init__(self, texts: _Texts, lm: Any) -> None:
        settings = texts.lab.settings
        super().__init__(
            metric=lambda example, prediction, trace=None: prediction.fitness,
            prompt_model=lm,
            task_model=lm,
            auto=None,
            num_candidates=settings.iterations + 1,
            max_bootstrapped_demos=0,
            max_labeled_demos=0,
            metric_threshold=0.9,
            num_threads=settings.workers,
            seed=settings.seed,
        )
        self._texts = texts

    def _propose_instructions(self, *arguments: Any, **options: Any) -> Any:
        from dspy.propose import GroundedProposer

        texts, lab = self._texts, self._texts.lab
        original = GroundedProposer.propose_instruction_for_predictor

        def propose_one(proposer: Any, **given: Any) -> str:
            # MIPROv2 pays for a first instruction and then puts the baseline in its place.
            if given["demo_set_i"] > 0:
                request = f"{_AUTHOR}-{given['demo_set_i']}"
                try:
                    proposed: str = original(proposer, **given)
                    texts.admit(proposed, request)
                    return proposed
                except dspy.AdapterParseError:  # Left alone, one such reply ends the whole search.
                    if not lab.history.answer_to(request):
                        refusal = Refusal(
                            NO_CANDIDATE, "the reply was cut off or held no instruction"
                        )
                        lab.refuse(refusal, [lab.base], _AUTHOR, request=request)
            return str(texts.signature.instructions)

        GroundedProposer.propose_instruction_for_predictor = propose_one
        try:
            return super()._propose_instructions(*arguments, **options)
        finally:
            GroundedProposer.propose_instruction_for_predictor = original


class _Engine:
    """MIPROv2's own model calls: metered, retried, and free when a resumed run repeats them."""

    def __init__(self, lab: Lab) -> None:
        self._session = lab.session
        self._asked: Counter[str] = Counter()

    def complete(self, request: Request) -> Response:
        session, model = self._session, self._session.models["proposer"]
        config = replace(request.config, max_tokens=session.models.longest_proposal())
        asked = fingerprint(repr((request.system, request.messages)))
        self._asked[asked] += 1
        session.progress.update()  # Its own calls come before any rollout, and can take minutes.

        def attempt() -> str:
            answer = model.answer_in(model.complete(replace(request, config=config)))
            # DSPy would repair a reply that was cut off into a shortened instruction.
            return "(cut off)" if answer.cut_off else scrub(answer.text)

        with escaping():
            try:
                key = f"{asked}-{self._asked[asked]}"
                text = session.journal.once("mipro_call", key, lambda: session.retry(attempt))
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
