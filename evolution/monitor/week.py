"""One pass of the weekly loop: watch, choose, evolve, and say what is worth saying."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evolution.check.checking import since_last
from evolution.check.finding import Finding, errors, listed
from evolution.check.gate import is_open_loss
from evolution.check.survey import survey
from evolution.core.changes import versions
from evolution.core.pr_builder import slug
from evolution.core.proof.allowance import RETRY_REPEATS
from evolution.domain.case import fingerprint
from evolution.domain.errors import EvolveError, InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import MonitorSettings, Settings
from evolution.monitor import metrics, reviews, trends, triage
from evolution.monitor.digest import Digest
from evolution.monitor.labels import request_for
from evolution.monitor.spending import (
    Outlay,
    WeeklyBudget,
    history_judge,
    outlays,
    with_way_forward,
)
from evolution.session import new_run_folder
from evolution.start import start
from evolution.store.config import Config, overridden
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.system.folders import state_home
from evolution.system.forge import Forge
from evolution.text.lines import count
from evolution.text.secrets import scrub


@dataclass(frozen=True, slots=True)
class _Told:
    marks: list[str]


_TOLD = Row[_Told]("told")


class Week:
    def __init__(
        self, config: Config, flags: Mapping[str, Any], monitor: MonitorSettings, progress: Progress
    ) -> None:
        """`flags` are the run settings that the user typed."""
        self._config, self._flags, self._monitor = config, flags, monitor
        self._progress, self._budget = progress, WeeklyBudget(monitor)
        self._digest = Digest()
        self._uses: metrics.Uses = {}
        self._findings: list[Finding] = []
        self._unsettled: set[str] = set()
        for label in ("", *config.targets):  # A mistake in them is bad input, and no failed run.
            self._settings(label)

    def look(self) -> Digest:
        """The triage alone. It calls no model, contacts nobody and stores nothing."""
        self._uses = metrics.all_uses(self._progress.note, store=False)
        self._survey()
        self._rank()
        return self._digest

    def act(self) -> Digest:
        digest = self._digest
        with _only_monitor():
            spent_before = self._budget.spent_usd
            with self._alone("The check"):
                self._check_changes()
            self._read_history()
            self._follow_reviews()
            self._survey()
            self._tell_of_errors()
            self._rank()
            for ranked in (ranked for ranked in digest.ranked if not ranked.held_back):
                if spent := self._budget.why_spent():
                    digest.found.append(f"{ranked.target} must wait: {spent}.")
                    continue
                with self._alone(ranked.target):
                    self._evolve(ranked.target)
            digest.spent = self._budget.account()
            digest.has_news |= self._budget.spent_usd > spent_before or bool(digest.errors)
            digest.page = trends.write(self._uses, digest.ranked, digest.in_full())
        return digest

    def _check_changes(self) -> None:
        """What `evolve check --base last` does, within the week's budget."""
        digest, outlay = self._digest, Outlay()
        settings = self._budget.limited(replace(self._settings(""), out=None))
        self._budget.reserve(outlay)
        try:
            report = since_last(settings, self._progress)
            outlay.rollouts, outlay.usd = report.rollouts, report.cost_usd or 0.0
        finally:
            outlay.record()
        if report.changes:
            digest.changed.append(f"{listed(report.changes)}, since the last good check.")
        for finding in report.findings:
            line = f"{finding.skill}: {finding.detail}"
            if finding.level == "error" or is_open_loss(finding):
                self._unsettled.add(finding.skill)
                digest.tell(digest.waiting, line)
            else:
                digest.tell(digest.found, line)
        if not report.is_finished:
            digest.tell(digest.found, *report.comparisons)

    def _read_history(self) -> None:
        with ExitStack() as cleanup:
            judge = None
            if self._monitor.judge_history:
                judging = history_judge(self._settings(""), self._budget.usd_left, self._progress)
                judge = cleanup.enter_context(judging)
            self._uses = metrics.all_uses(self._progress.note, store=True, judge=judge)

    def _follow_reviews(self) -> None:
        digest, forges = self._digest, dict[Path, Forge]()
        for label in versions.targets():
            with self._alone(label):
                digest.tell(digest.changed, *reviews.follow(label, forges))
            if advice := reviews.rollback_advice(label, self._uses.get(label, [])):
                digest.tell(digest.waiting, advice)
            if review := triage.awaiting_review(versions.versions_of(label)):
                digest.waiting.append(f"{label}: {review}")

    def _survey(self) -> None:
        with self._alone("The check"):
            self._findings = list(survey(self._settings(""), self._progress.note).findings)

    def _tell_of_errors(self) -> None:
        """One that was told of last week is listed again, but is no news."""
        found = [
            f for f in self._findings if triage.is_urgent(f) and f.skill not in self._unsettled
        ]
        marks = {fingerprint(f.skill, f.finding, sorted(f.marks)) for f in found}
        told = next((set(row.marks) for row in reversed(Ledger().rows(_TOLD))), set())
        if marks != told:
            Ledger().add(_TOLD, _Told(sorted(marks)))
        if found:
            where = listed(
                dict.fromkeys(f"{f.skill} ({f.finding.replace('_', ' ')})" for f in found)
            )
            self._digest.found.append(f"{count(len(found), 'fault')} in {where}. See: evolve check")
            self._digest.has_news |= bool(marks - told)

    def _rank(self) -> None:
        recent, named = metrics.recent(self._uses), self._config.targets
        findings = defaultdict(list)
        for finding in self._findings:
            findings[f"skill:{finding.skill}"].append(finding)
        used = {label for label, uses in recent.items() if uses}
        broken = {label for label, own in findings.items() if errors(own)}
        ranked = [
            triage.rank(
                label,
                triage.Signs(
                    recent.get(label, []),
                    findings[label],
                    label in named,
                    label.partition(":")[2] in self._unsettled,
                ),
                self._settings(label),
                self._monitor,
            )
            for label in {*named, *used, *broken}
        ]
        self._digest.ranked = sorted(ranked, key=lambda r: (-r.priority, -r.uses, r.target))

    def _settings(self, label: str) -> Settings:
        own = overridden(self._config.settings, self._config.targets.get(label, {}))
        return Settings(**overridden(own, self._flags))

    def _evolve(self, label: str) -> None:
        request = replace(request_for(label), weekly_runs=self._monitor.weekly_runs)
        ledger, settings = Ledger(label), self._settings(label)
        evidence = triage.evidence_mark(settings)
        last = next(reversed(outlays(label)), Outlay())
        # A run that failed halfway is taken up again, so that nothing is paid for twice.
        unfinished = last.resumable and last.evidence == evidence and Path(last.out).exists()
        folder = new_run_folder(slug(request.name))
        folder = settings.out / folder.name if settings.out else folder
        out = Path(last.out) if unfinished else folder.absolute()
        seen_until = max((use.at for use in self._uses.get(label, [])), default=time.time())
        outlay = Outlay(out=str(out), evidence=evidence, seen_until=seen_until)
        settings = _with_sources(settings, has_history=label in self._uses)
        proofs = [run.proof for run in ledger.runs() if run.proof["repeats"]]
        if proofs and proofs[-1]["repeats"] > 1 and not settings.repeats:
            settings = replace(settings, repeats=RETRY_REPEATS)
        self._progress.note(f"Starting a run for {label}.")
        with self._budget.share(label, replace(settings, out=out), outlay) as limited:
            result = start(request, limited, self._progress)
            # A run that the week's budget cut short has not tested its evidence.
            outlay.verdict = None if result.reason == "budget" else result.verdict
        place = (
            result.pull_request
            or result.branch
            or (result.apply and f"evolve apply {shlex.quote(str(out))}")
        )
        if result.suggestion:
            place = f"A suggestion was kept: evolve apply {shlex.quote(str(out))} --unproven"
        if place:
            self._digest.tell(self._digest.waiting, f"{label}: {result.summary} {place}")
        else:
            self._digest.found.append(f"{label}: {result.summary}")

    @contextmanager
    def _alone(self, label: str) -> Iterator[None]:
        """One target's failure, of whatever kind, does not stop the others."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - reported in the digest and the exit status
            said = str(error) if isinstance(error, EvolveError | OSError) else repr(error)
            self._digest.errors.append(f"{label} failed: {with_way_forward(scrub(said))}")


def _with_sources(settings: Settings, has_history: bool) -> Settings:
    """Corrections become cases wherever there is a model to judge them."""
    has_model = settings.eval_model or settings.optimizer_model or settings.judge_model
    if settings.eval_source or not has_history or (settings.agent_cmd and not has_model):
        return settings
    return replace(
        settings, eval_source=("sessiondb", "golden" if settings.dataset_path else "synthetic")
    )


@contextmanager
def _only_monitor() -> Iterator[None]:
    state_home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(state_home() / "monitor.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("Another monitor is running. `evolve status` shows its run.") from None
    try:
        yield
    finally:
        lock.release()
