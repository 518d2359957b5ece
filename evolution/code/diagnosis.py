"""Where a bug lies: asked before a run that names no module, and after one that fixed nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evolution.code.modules import Modules
from evolution.code.reproduction import Reproduction
from evolution.code.target import CodeTarget, python_files
from evolution.code.trials import Trials
from evolution.domain.candidate import Origin
from evolution.domain.errors import BudgetSpent, CallError, InputError
from evolution.models.estimates import foresee
from evolution.programs.asking import ask
from evolution.report.findings import Findings
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

_OUTLINED, _LISTED, _MOST_MODULES = 20, 200, 3
_OUTSIDE = "That lies outside what may change."


@dataclass(frozen=True, slots=True)
class _Diagnosis:
    text: str
    modules: list[str] | None


_DIAGNOSIS = Row[_Diagnosis]("diagnosis")


def located(session: Session, origin: Origin, report: str, has_model: bool) -> list[str]:
    """The modules that may change."""
    modules = Modules(origin)
    ranked, why = modules.ranked(report), "No model was asked"
    listed = list(dict.fromkeys([*ranked, *modules.sources]))
    shown = {
        "bug_report": report,
        "outlines": modules.outlines(listed[:_OUTLINED], report) if has_model else "",
        "other_modules": "\n".join(listed[_OUTLINED:_LISTED]),
    }
    if has_model and session.settings.dry_run:
        foresee(session.budget, session.models["writer"], 1, len(str(shown)), 200)
    elif has_model:
        session.progress.stage("Finding the module")
        found = _asked(session, "Locate", **shown)
        if chosen := modules.among(found.modules or ())[:_MOST_MODULES]:
            session.note(f"The bug seems to lie in {', '.join(chosen)}. {found.text}")
            return chosen
        if found.modules is not None or not ranked:
            raise InputError(
                f"The fault seems to lie outside the Python code of {origin.root}, which is all "
                f"that a fix may change. The model's diagnosis: {found.text}\n"
                "If that is wrong, name the module with --tool."
            )
        why = "The model named no module"
    if not ranked:
        raise InputError(f"No module of {origin.root} matches the bug. Name one with --tool.")
    session.note(f"{why}, so {ranked[0]} was chosen by its words. --tool names another.")
    return ranked[:1]


def diagnosed(session: Session, target: CodeTarget, report: str, tried: str) -> str:
    """A sentence or three for the user. The run has its outcome by now, whatever this gives."""
    modules = Modules(target.origin)
    others = [path for path in modules.ranked(f"{report}\n{tried}") if path not in target.editable]
    try:
        found = _asked(
            session,
            "Diagnose",
            bug_report=report,
            what_may_change=target.brief,
            what_was_tried=tried,
            code=target.parts(target.base),
            outlines=modules.outlines(others[:_OUTLINED], report),
        )
    except (CallError, BudgetSpent) as error:
        return f"No diagnosis could be had: {error}."
    outside = [path for path in modules.among(found.modules or ()) if path not in target.editable]
    return f"The model's diagnosis: {found.text} {_how_to_reach(outside)}".strip()


@dataclass(frozen=True, slots=True)
class WhyUnfixed:
    """A remark on a run in which no edit passed."""

    session: Session
    target: CodeTarget
    trials: Trials
    program: Reproduction
    report: str
    has_model: bool

    def __call__(self, findings: Findings) -> Findings:
        if findings.verdict.ships or findings.verdict.reason in ("budget", "no_headroom"):
            return findings
        target, trial = self.target, self.trials(self.program, self.target.base)
        if self.has_model:
            refusals = dict.fromkeys(f"Refused: {refusal.detail}" for refusal in findings.rejected)
            tried = [self.program.source, trial.output, findings.verdict.summary, *refusals][:8]
            said = diagnosed(self.session, target, self.report, "\n".join(tried))
        elif trial.raised_in in {*python_files(target.origin)} - {
            self.program.path,
            *target.editable,
        }:
            said = (
                f"The error is raised in {trial.raised_in}. {_how_to_reach([str(trial.raised_in)])}"
            )
        else:
            return findings
        if _OUTSIDE in said:  # More iterations would not help.
            step = "Run it again with the --tool that reaches the fault."
            findings = replace(findings, verdict=replace(findings.verdict, next_step=step))
        return findings.with_warnings(said)


def _how_to_reach(paths: Sequence[str]) -> str:
    flags = " ".join(f"--tool {path}" for path in paths)
    return f"{_OUTSIDE} To allow it, add: {flags}" if paths else ""


def _asked(session: Session, question: str, **inputs: Any) -> _Diagnosis:
    def work() -> _Diagnosis:
        from evolution.programs import diagnosing

        model, signature = session.models["writer"], getattr(diagnosing, question)
        answer = session.retry(lambda: ask(model, signature, **inputs))
        return _Diagnosis(shorten(scrub(" ".join(answer.diagnosis.split())), 900), answer.modules)

    return _DIAGNOSIS.once(session.journal, work, question)
