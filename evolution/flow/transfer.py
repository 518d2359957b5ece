"""The proved change, measured again on a second model or other cases. It decides nothing."""

import copy
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from evolution.cases import golden, similar
from evolution.core.dataset_builder import all_held_out
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.fitness import Grader
from evolution.core.proof.paired import Proof, run_pairs
from evolution.core.proof.verdict import points
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import EvolveError, InputError
from evolution.flow.job import Job
from evolution.report.formats import percent
from evolution.report.result import Findings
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
    def __init__(self, session: Session, job: Job, findings: Findings, grader: Grades) -> None:
        """A wrong model, key or file shows here, before the search."""
        self._session, self._repeats = session, session.settings.repeats or 1
        self._findings, dataset = findings, findings.dataset
        self._settings: list[_Setting] = []
        if model := session.settings.transfer_model:
            evaluator = _with_model(session, job, model, grader)
            self._settings.append(
                _Setting(f"the second model, {model}", evaluator, dataset.holdout)
            )
        if place := session.settings.transfer_dataset:
            cases = _other_cases(session, str(place), dataset.cases)
            if job.grader is None:
                Grader(session, cases)  # They may need a judge.
            self._settings.append(_Setting("the second set of cases", findings.evaluator, cases))

    @property
    def rollouts(self) -> int:
        return 2 * self._repeats * sum(len(setting.cases) for setting in self._settings)

    def report(self, proved: Proof) -> None:
        """Whatever goes wrong here is told, and leaves the verdict as it is."""
        findings = self._findings
        rows = [_row("the holdout (the proof)", proved)]
        for setting in self._settings:
            self._session.progress.stage(f"Measuring it on {setting.name}")
            arms = findings.target.base, findings.best
            try:
                pairs = run_pairs(setting.evaluator, *arms, setting.cases, self._repeats)
            except EvolveError as error:
                # A rollout's own error may quote a held-out case, so no report gets it.
                cause, _, last = str(error).partition(" The last error: ")
                self._tell(Check(NAME, "not run", f"on {setting.name}: {cause.rstrip('.')}"))
                if last:
                    self._session.progress.note(last)
                continue
            proof = Proof.of(pairs, proved.alpha)
            rows.append(_row(setting.name, proof))
            self._tell(_check(setting.name, proof))
        if len(rows) > 1:
            findings.checks[-1] = replace(findings.checks[-1], table=(_HEADER, *rows))

    def skip(self) -> None:
        """Says so, if a transfer was asked for and the run ends without one."""
        findings = self._findings
        if self._settings and all(check.guardrail != NAME for check in findings.checks):
            findings.checks.append(Check(NAME, "not run", "no change was proved on a holdout"))

    def _tell(self, check: Check) -> None:
        self._findings.checks.append(check)
        said = f"Transfer {'not measured ' * (check.status == 'not run')}{check.detail}."
        self._session.progress.note(said)
        if check.status != "passed":
            self._findings.warnings.append(said)


def _with_model(session: Session, job: Job, model: str, grader: Grades) -> Evaluator:
    if session.settings.agent_cmd or job.agent_for is None:
        raise InputError(
            f"--transfer-model cannot change the model of this agent ({job.agent.name}). "
            "Leave it out, and check the result with a run of the other agent."
        )
    if model == session.models["agent"].endpoint.model or model == session.models.name("agent"):
        raise InputError(f"--transfer-model is {model}, the agent's own. Name another.")
    # The same budget and workers, but another journal: none of its rollouts may join the proof's.
    other, journal = copy.copy(session), Journal(session.out and session.out / "transfer.sqlite")
    other.journal = session.cleanup.enter_context(closing(journal))
    other.settings = replace(session.settings, eval_model=model, eval_api_base=None)
    other.models = session.models.under(other.settings)
    return Evaluator(other, job.agent_for(other), grader)


def _other_cases(session: Session, place: str, first: Sequence[Case]) -> Sequence[Case]:
    """Without those that the run has too, which would flatter the result."""
    given = golden.named_cases(place, session.note)
    families = [f for f in similar.families([*first, *given]) if len(f) <= similar.MAX_FAMILY]
    alike = {n - len(first) for family in families if min(family) < len(first) for n in family}
    asked = {case.question for case in first}
    fresh = [case for n, case in enumerate(given) if n not in alike and case.question not in asked]
    if not fresh:
        raise InputError(f"Every case of {place} is among the run's own. Give other cases.")
    if repeated := len(given) - len(fresh):
        session.note(f"Left out of --transfer-dataset: {count(repeated, 'case')} that the run has.")
    return all_held_out(fresh, session.note).holdout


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
