"""The proved change, measured again on a second model or other cases. It decides nothing."""

import copy
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from evolution.cases import golden, similar
from evolution.core.dataset_builder import Dataset, all_held_out
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.fitness import Grader
from evolution.core.proof.paired import Proof, run_pairs
from evolution.core.proof.verdict import points
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import EvolveError, InputError
from evolution.domain.progress import Note
from evolution.domain.rollout import Agent
from evolution.report.findings import Findings
from evolution.report.formats import percent
from evolution.session import Session
from evolution.store.journal import Journal
from evolution.text.lines import count

NAME = "transfer (reported only)"
_HEADER = ("Measured on", "Cases", "Before", "After", "Gain in points", "Interval")


@dataclass(frozen=True, slots=True)
class _Setting:
    name: str
    evaluator: Evaluator
    cases: Sequence[Case]


class Transfer:
    """A remark. Whatever goes wrong in it is told, and leaves the verdict as it is."""

    def __init__(
        self,
        session: Session,
        evaluator: Evaluator,
        dataset: Dataset,
        grader: Grades,
        agent_for: Callable[[Session], Agent] | None,
    ) -> None:
        """A wrong model, key or file shows here, before the search."""
        self._session, self._repeats = session, session.settings.repeats or 1
        self._settings: list[_Setting] = []
        if model := session.settings.transfer_model:
            second = _with_model(session, agent_for, model, grader)
            self._settings.append(_Setting(f"the second model, {model}", second, dataset.holdout))
        if place := session.settings.transfer_dataset:
            cases = _other_cases(str(place), dataset.cases, session.note)
            if isinstance(grader, Grader):
                Grader(session, cases)  # They may need a judge.
            self._settings.append(_Setting("the second set of cases", evaluator, cases))

    @property
    def rollouts(self) -> int:
        return 2 * self._repeats * sum(len(setting.cases) for setting in self._settings)

    def __call__(self, findings: Findings) -> Findings:
        if not self._settings:
            return findings
        is_comparison = not findings.course.optimizer and findings.verdict.name != "blocked"
        if not (proved := findings.proof) or not (findings.verdict.ships or is_comparison):
            return findings.with_checks(Check(NAME, "not run", "no change was proved on a holdout"))
        rows, checks, warnings = [_row("the holdout (the proof)", proved)], [], []
        for setting in self._settings:
            check, proof = self._measured(setting, findings, proved.alpha)
            rows += [_row(setting.name, proof)] if proof else []
            checks.append(check)
            said = f"Transfer {'not measured ' * (check.status == 'not run')}{check.detail}."
            self._session.progress.note(said)
            warnings += [said] if check.status != "passed" else []
        if len(rows) > 1:
            checks[-1] = replace(checks[-1], table=(_HEADER, *rows))
        return findings.with_checks(*checks).with_warnings(*warnings)

    def _measured(
        self, setting: _Setting, findings: Findings, alpha: float
    ) -> tuple[Check, Proof | None]:
        self._session.progress.stage(f"Measuring it on {setting.name}")
        arms = findings.target.base, findings.best
        try:
            pairs = run_pairs(setting.evaluator, *arms, setting.cases, self._repeats)
        except EvolveError as error:
            # A rollout's own error may quote a held-out case, so no report gets it.
            cause, _, last = str(error).partition(" The last error: ")
            if last:
                self._session.progress.note(last)
            return Check(NAME, "not run", f"on {setting.name}: {cause.rstrip('.')}"), None
        proof = Proof.of(pairs, alpha)
        return _check(setting.name, proof), proof


def _with_model(
    session: Session, agent_for: Callable[[Session], Agent] | None, model: str, grader: Grades
) -> Evaluator:
    if session.settings.agent_cmd or agent_for is None:
        raise InputError(
            "--transfer-model cannot change the model of this agent. "
            "Leave it out, and check the result with a run of the other agent."
        )
    if model == session.models["agent"].endpoint.model or model == session.models.name("agent"):
        raise InputError(f"--transfer-model is {model}, the agent's own. Name another.")
    # The same budget and workers, but another journal: none of its rollouts may join the proof's.
    other, journal = copy.copy(session), Journal(session.out and session.out / "transfer.sqlite")
    other.journal = session.cleanup.enter_context(closing(journal))
    other.settings = replace(session.settings, eval_model=model, eval_api_base=None)
    other.models = session.models.under(other.settings)
    return Evaluator(other, agent_for(other), grader)


def _other_cases(place: str, first: Sequence[Case], note: Note) -> Sequence[Case]:
    """Without those that the run has too, which would flatter the result."""
    given = golden.named_cases(place, note)
    families = [f for f in similar.families([*first, *given]) if len(f) <= similar.MAX_FAMILY]
    alike = {n - len(first) for family in families if min(family) < len(first) for n in family}
    asked = {case.question for case in first}
    fresh = [case for n, case in enumerate(given) if n not in alike and case.question not in asked]
    if not fresh:
        raise InputError(f"Every case of {place} is among the run's own. Give other cases.")
    if repeated := len(given) - len(fresh):
        note(f"Left out of --transfer-dataset: {count(repeated, 'case')} that the run has.")
    return all_held_out(fresh, note).holdout


def _check(name: str, proof: Proof) -> Check:
    found = "a gain" if proof.low > 0 else "a loss" if proof.high < 0 else "neither gain nor loss"
    detail = f"on {name}: {points(proof.gain)} points ({_interval(proof)}), which shows {found}"
    if proof.failed_rollouts:
        detail += f"; {count(proof.failed_rollouts, 'rollout')} failed"
    return Check(NAME, "failed" if proof.high < 0 else "passed", detail)


def _row(name: str, proof: Proof) -> tuple[str, ...]:
    scores = percent(proof.before.score), percent(proof.after.score)
    return name, str(len(proof.differences)), *scores, points(proof.gain), _interval(proof)


def _interval(proof: Proof) -> str:
    return f"{points(proof.low)} to {points(proof.high)}"
