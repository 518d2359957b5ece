"""Run each changed skill's cases before and after, within one budget for the whole check."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evolution.check.base import Base, Change
from evolution.check.edition import Edition, holds_cases
from evolution.check.evals import (
    Evals,
    edits_to_cases,
    evals_in,
    is_a_neighbours,
    name_of,
    requests_about,
    saved_cases,
)
from evolution.check.finding import Finding, Level, listed
from evolution.check.flags import COMPARISON_FLAGS
from evolution.check.gate import NOT_COMPARED, REGRESSED, UNPROVEN
from evolution.check.snapshot import Compared
from evolution.check.survey import Report
from evolution.core.changes.versions import digests
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import EvolveError, InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings, flag_name
from evolution.phases import RunRequest
from evolution.skills.cases import OF_A_REPLY
from evolution.skills.find import FILE_NAME, Skill, why_unusable
from evolution.store.ledger import Ledger

if TYPE_CHECKING:
    from evolution.flow.job import Job
    from evolution.models.budget import Budget
    from evolution.report.result import Result
    from evolution.session import Session


class _Within(Progress):
    """A comparison's progress, less its advice about flags that a check does not have."""

    def __init__(self, outer: Progress) -> None:
        self._outer = outer

    def note(self, text: str) -> None:
        if set(re.findall(r"--[a-z-]+", text)) <= set(map(flag_name, COMPARISON_FLAGS)):
            self._outer.note(text)

    def stage(self, name: str) -> None:
        self._outer.stage(name)

    def update(self, **figures: object) -> None:
        self._outer.update(**figures)


class Comparer:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._has_agent = bool(settings.agent or settings.agent_cmd or settings.eval_model)
        self._is_strict = settings.fail_on == "unproven"
        self._budgets: list[Budget] = []
        self._lines: list[str] = []
        self._stop: EvolveError | None = None
        self.unfinished: list[Edition] = []

    def key(self, change: Change) -> str:
        s = self._settings
        return fingerprint(change.skill.content.id, s.agent, s.agent_cmd, s.eval_model, s.fail_on)

    def __call__(self, base: Base, change: Change) -> Compared | None:
        old, new = change.before, change.after
        if not new or (old and old.content == new.content):
            return None
        if not old:
            return self._unless_stopped(new, lambda: self._introduced(base, new))
        if _was_proven(old, new):
            return Compared("", [], is_no_worse=True)
        is_wanted = change.reaches_agent and (self._has_agent or self._is_strict)
        if not (is_wanted or any(map(holds_cases, new.content.changed_from(old.content)))):
            return None
        note = self._progress.note if self._has_agent else lambda _: None
        before, after = evals_in(base.folder_of(old), note), evals_in(new.folder, lambda _: None)
        findings = list(edits_to_cases(new, before, after))
        if not is_wanted:
            return Compared("", findings, is_no_worse=False)
        compared = self._unless_stopped(new, lambda: self._compared(base, old, new, before, after))
        return replace(compared, findings=[*findings, *compared.findings])

    def report(self, changed: Mapping[Edition, str], findings: Sequence[Finding]) -> Report:
        rollouts, cost_usd = self._spent()
        stop_status = self._stop.exit_code if self._stop else 0
        skills, changes = list(changed), list(changed.values())
        return Report(skills, findings, changes, self._lines, stop_status, rollouts, cost_usd)

    def _unless_stopped(self, skill: Edition, compare: Callable[[], Compared]) -> Compared:
        try:
            return compare()
        except EvolveError as error:
            self._stop = self._stop or error
            self.unfinished.append(skill)
            self._lines.append(f"{skill.name}: not finished. {error}")
            detail = f"The comparison did not finish: {error}"
            return Compared("", [skill.found(NOT_COMPARED, "warning", detail)], is_no_worse=False)

    def _introduced(self, base: Base, new: Edition) -> Compared:
        """A new skill has nothing to lose. It can only take its neighbours' requests."""
        if not (self._has_agent and new.description and _is_usable(new)):
            return Compared("", [], is_no_worse=False)
        sides = None, Skill.at(new.folder / FILE_NAME)
        found = self._tried_among_neighbours(new, sides, requests_about(new, [], base))
        taken = [finding for finding in found if finding.finding == REGRESSED]
        for untried in (finding for finding in found if finding.finding == NOT_COMPARED):
            self._progress.note(f"{new.name}: {untried.detail}")
        return Compared(self.key(Change(None, new)), taken, is_no_worse=False)

    def _compared(
        self, base: Base, old: Edition, new: Edition, before: Evals, after: Evals
    ) -> Compared:
        if not (self._has_agent and _is_usable(old) and _is_usable(new)):
            why = f"its {FILE_NAME} is not text" if self._has_agent else "no agent is named"
            return Compared("", [self._skipped(new, why)], is_no_worse=False)
        saved = [] if before.cases else saved_cases(old, self._progress.note)
        cases = before.cases or saved or after.cases
        is_approved = bool(saved) or (base.is_reviewed and bool(before.cases))
        of_body = [
            replace(case, should_trigger=None)
            for case in cases
            if any(getattr(case, name) is not None for name in OF_A_REPLY)
        ]
        sides = Skill.at(base.folder_of(old) / FILE_NAME), Skill.at(new.folder / FILE_NAME)
        findings, is_no_worse = [], False
        if not is_approved and (case := next((c for c in of_body if c.check or c.setup), None)):
            why = (
                f"{case.where} runs a command that nobody has approved. Read it, and then merge "
                "the cases first, or run `evolve compare` with --dataset-path"
            )
            findings.append(self._skipped(new, why))
        elif of_body:
            result = self._run(new, sides, of_body, of_description=False)
            findings += self._findings(new, result, of_body, "")
            # Cases that came with a cut cannot vouch for it, nor can cases that always failed.
            is_no_worse = bool(before.cases or saved) and _is_unharmed(result)
        elif self._is_strict or before.why_unread:
            findings.append(self._skipped(new, before.why_unread or "it has no cases in evals/"))
        else:
            self._progress.note(f"{new.name} has no cases in evals/ to compare its replies on.")
        if _listing(old) != _listing(new) and old.description and new.description:
            findings += self._tried_among_neighbours(new, sides, requests_about(new, cases, base))
        return Compared(self.key(Change(old, new)), findings, is_no_worse)

    def _tried_among_neighbours(
        self, skill: Edition, sides: tuple[Skill | None, Skill], requests: Sequence[Case]
    ) -> list[Finding]:
        try:
            result = self._run(skill, sides, requests, of_description=True) if requests else None
        except InputError as error:  # As when the agent does not say which skill it loaded.
            detail = f"The description was not tried against its neighbours: {error}"
            return [skill.found(NOT_COMPARED, "warning", detail, at="description")]
        intro = "The new description changes which requests load it. "
        return list(self._findings(skill, result, requests, intro)) if result else []

    def _run(
        self,
        skill: Edition,
        sides: tuple[Skill | None, Skill],
        cases: Sequence[Case],
        of_description: bool,
    ) -> "Result":
        from evolution import start
        from evolution.skills.job import comparison_on

        def prepare(session: "Session") -> "Job":
            self._budgets.append(session.budget)
            return comparison_on(session, *sides, cases, of_description=of_description)

        title = f"{skill.name}'s description" if of_description else skill.name
        settings = self._with_what_is_left()
        self._progress.note(f"Comparing {title} before and after.")
        result = start.start(
            RunRequest("check", skill.name, {}, prepare, runs_like="compare"),
            settings,
            _Within(self._progress),
        )
        if result.reason == "budget":
            raise RunError(f"{result.summary} Raise --max-rollouts or --max-cost.")
        self._lines.append(f"{title}: {result.verdict}. {result.summary} See {result.out}")
        return result

    def _with_what_is_left(self) -> Settings:
        if self._stop:
            raise RunError("an earlier comparison stopped.")
        given, (rollouts, cost_usd) = self._settings, self._spent()
        rollouts_left = None if given.max_rollouts is None else given.max_rollouts - rollouts
        if rollouts_left is not None and rollouts_left < 1:
            raise RunError("--max-rollouts is used up. Raise it.")
        own = {name: getattr(given, name) for name in COMPARISON_FLAGS}
        return replace(
            Settings(**own),
            max_rollouts=rollouts_left,
            max_cost=None if given.max_cost is None else max(0, given.max_cost - cost_usd),
        )

    def _spent(self) -> tuple[int, float]:
        return sum(b.rollouts for b in self._budgets), sum(b.spent_usd for b in self._budgets)

    def _findings(
        self, skill: Edition, result: "Result", cases: Sequence[Case], intro: str
    ) -> Iterator[Finding]:
        named = {one.case: one for one in result.broken_cases}
        broken = [(case, named[name]) for case in cases if (name := case.id or case.where) in named]
        is_lost = (
            result.verdict == "regressed"
            or any(refusal.guardrail == "must_pass" for refusal in result.rejected)
            or any(one.is_sure and is_a_neighbours(case) for case, one in broken)
        )
        each = (
            f"{name_of(case)} passed {one.passes_before} of {one.runs} runs before and "
            f"{one.passes_after} after{'' if one.is_sure or is_lost else ', which may be luck'}"
            for case, one in broken
        )
        which = f"From passing to failing: {listed(each, 12)}. " if broken else ""
        if is_lost or broken:
            level: Level = "error" if is_lost or self._is_strict else "warning"
            yield skill.found(REGRESSED, level, f"{intro}{which}{result.summary}")
        elif result.verdict == "blocked":
            yield self._skipped(skill, result.summary)
        elif self._is_strict and not result.is_no_worse(self._settings.margin):
            yield skill.found(UNPROVEN, "error", f"{result.summary} {result.next_step}")

    def _skipped(self, skill: Edition, why: str) -> Finding:
        detail = f"The change was not compared: {why.rstrip('.')}."
        if self._is_strict:
            return skill.found(UNPROVEN, "error", detail)
        return skill.found(NOT_COMPARED, "warning", detail)


def _is_usable(skill: Edition) -> bool:
    return not why_unusable(skill.content.files.get(FILE_NAME, b"\0"))


def _was_proven(old: Edition, new: Edition) -> bool:
    """Whether this very change is one that a search here proved, as `evolve apply` installs."""
    return any(
        run.found_a_gain and run.files == digests(old.content, new.content)
        for run in Ledger(f"skill:{new.name}").runs()
    )


def _is_unharmed(result: "Result") -> bool:
    scores = result.scores["holdout"]
    is_level = bool(scores.before) and (scores.after or 0) >= (scores.before or 0)
    return is_level and not result.broken_cases and result.verdict not in ("regressed", "blocked")


def _listing(skill: Edition) -> list[str]:
    return f"{skill.description} {skill.fields.get('when_to_use', '')}".split()
