"""Have a model write the reproduction, and the edge cases that the proposer never sees."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from evolution.code.reproduction import Reproduction, placed
from evolution.code.target import CodeTarget
from evolution.code.trials import Trial, Trials
from evolution.domain.candidate import text_bytes
from evolution.domain.errors import InputError
from evolution.models.estimates import foresee
from evolution.programs.asking import UnusableAnswer, ask
from evolution.programs.judging import review
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import count

EDGE_CASES = 5
RUNS = 3
_ATTEMPTS = 3
_PAGE_CHARS = 50_000
_BRIEF_BYTES, _SCRIPT_TOKENS = 2500, 200


@dataclass(frozen=True, slots=True)
class EdgeCase:
    program: Reproduction
    shows_bug: bool
    """It fails on the base. The others pass there."""


_REPRODUCTION = Row[str]("reproduction")
_EDGE_CASES = Row[list[EdgeCase]]("edge_cases")


class Writer:
    """What it writes is journalled, so a resumed run has the same scripts."""

    def __init__(self, session: Session, target: CodeTarget, trials: Trials, report: str) -> None:
        self._session, self._target, self._trials = session, target, trials
        self._model, self._report = session.models["writer"], report

    def reproduction(self, name: str) -> Reproduction:
        source = _REPRODUCTION.once(self._session.journal, lambda: self._reproduce(name))
        return placed(name, source)

    def edge_cases(self, reproduction: Reproduction) -> list[EdgeCase]:
        """The journal holds them in the run's folder, whose place no proposer is told."""
        write = partial(self._edges, reproduction)
        return _EDGE_CASES.once(self._session.journal, write, reproduction.path)

    def foresee(self, *, reproduction: bool) -> None:
        """For a dry run: the edge cases and, if it is to be written, the reproduction."""
        read_bytes = len(self._report) + text_bytes(self._target, self._target.base) + _BRIEF_BYTES
        call = partial(foresee, self._session.budget, self._model, 1)
        call(read_bytes, EDGE_CASES * _SCRIPT_TOKENS)
        if reproduction:
            call(read_bytes, _SCRIPT_TOKENS)
            call(len(self._report) + _BRIEF_BYTES, _SCRIPT_TOKENS)  # To check it.

    def _reproduce(self, name: str) -> str:
        from evolution.programs.reproducing import Reproduce

        self._session.progress.stage("Writing a reproduction")
        earlier: dict[str, str] = {}
        for _ in range(_ATTEMPTS):
            source = self._ask(Reproduce, **earlier)[0]
            if not (problem := self._problem(placed(name, source))):
                return source
            earlier = {"your_last_script": source, "why_it_will_not_do": problem}
        raise InputError(
            f"In {_ATTEMPTS} attempts, the model wrote no script that shows the reported bug in "
            f"{', '.join(self._target.editable)}. Of the last one: {problem}\n"
            "Check --tool, or give your own with --repro FILE."
        )

    def _problem(self, program: Reproduction) -> str | None:
        from evolution.programs.reproducing import SameFault

        for number in range(RUNS):
            trial = self._trials(program, self._target.base)
            if trial.passed:
                return "it fails only sometimes" if number else "it passes on the present code"
            if problem := _fault_in(trial):
                return f"{problem}\n{trial.output}"
        shown = {"bug_report": self._report, "script": program.source, "output": trial.output}
        said = review(self._session.retry, self._model, SameFault, **shown)
        other = f"it fails for another reason than the reported one: {said.feedback}"
        return None if said.score > 0.5 else other

    def _edges(self, reproduction: Reproduction) -> list[EdgeCase]:
        from evolution.programs.reproducing import WriteEdgeCases

        self._session.progress.stage("Writing hidden edge cases")
        try:
            sources = self._ask(
                WriteEdgeCases, reproduction=reproduction.source, how_many=EDGE_CASES
            )
        except UnusableAnswer as error:
            self._session.note(f"No edge case could be read: {error}.")
            return []
        fresh = [source for source in dict.fromkeys(sources) if source != reproduction.source]
        kept = []
        for program in (placed("edge", source) for source in fresh[:EDGE_CASES]):
            first, second = (self._trials(program, self._target.base) for _ in range(2))
            if not _fault_in(first) and first.passed == second.passed:
                kept.append(EdgeCase(program, shows_bug=not first.passed))
        if dropped := len(fresh[:EDGE_CASES]) - len(kept):
            self._session.note(f"Left out as broken or unsteady: {count(dropped, 'edge case')}.")
        return kept

    def _ask(self, signature: type, **more: Any) -> list[str]:
        code = {}
        for path, text in self._target.parts(self._target.base).items():
            for start in range(0, len(text), _PAGE_CHARS):  # A longer section would be cut.
                title = f"{path}, from character {start}" if start else path
                code[title] = text[start : start + _PAGE_CHARS]
        write = partial(ask, self._model, signature, bug_report=self._report, code=code, **more)
        return list(self._session.retry(write).scripts)


def _fault_in(trial: Trial) -> str | None:
    if trial.refusal:
        return trial.refusal.detail
    return trial.mistake or (None if trial.used_the_code else "it never imports the code")
