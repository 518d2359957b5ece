"""One pass of the weekly loop: watch, choose, evolve, and say what is worth saying."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evolution.core.changes import versions
from evolution.core.pr_builder import slug
from evolution.core.proof.allowance import RETRY_REPEATS
from evolution.domain.errors import EvolveError, InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import MonitorSettings, Settings
from evolution.monitor import metrics, reviews, trends, triage
from evolution.monitor.labels import request_for
from evolution.monitor.spending import WeeklyBudget, history_judge
from evolution.monitor.triage import Ranked
from evolution.session import new_run_folder
from evolution.start import start
from evolution.store.config import Config, overridden
from evolution.store.ledger import Ledger
from evolution.system.folders import state_home
from evolution.system.forge import Forge
from evolution.text.secrets import scrub


@dataclass(slots=True)
class Digest:
    ranked: list[Ranked] = field(default_factory=list)
    news: list[str] = field(default_factory=list)
    """What a person should hear of: a proven change, a review's outcome, a rollback to consider."""
    quiet: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    page: Path | None = None


class Week:
    def __init__(
        self, config: Config, flags: Mapping[str, Any], monitor: MonitorSettings, progress: Progress
    ) -> None:
        """`flags` are the run settings that the user typed."""
        self._config, self._flags, self._monitor = config, flags, monitor
        self._progress, self._budget = progress, WeeklyBudget(monitor)
        self._digest = Digest()
        self._uses: metrics.Uses = {}

    def look(self) -> Digest:
        """The triage alone. It calls no model, contacts nobody and stores nothing."""
        self._uses = metrics.all_uses(self._progress.note, store=False)
        self._rank()
        return self._digest

    def act(self) -> Digest:
        digest = self._digest
        with _only_monitor():
            with ExitStack() as cleanup:
                judge = None
                if self._monitor.judge_history:
                    judge = cleanup.enter_context(
                        history_judge(self._settings(""), self._budget, self._progress)
                    )
                self._uses = metrics.all_uses(self._progress.note, store=True, judge=judge)
            forges: dict[Path, Forge] = {}
            for label in versions.targets():
                with self._alone(label):
                    digest.news += reviews.follow(label, forges)
                if advice := reviews.rollback_advice(label, self._uses.get(label, [])):
                    digest.news.append(advice)
            self._rank()
            for ranked in (ranked for ranked in digest.ranked if not ranked.held_back):
                if spent := self._budget.why_spent():
                    digest.quiet.append(f"{ranked.target} must wait: {spent}.")
                    continue
                with self._alone(ranked.target):
                    self._evolve(ranked.target)
            digest.page = trends.write(self._uses, digest.ranked, digest.news + digest.errors)
        return digest

    def _rank(self) -> None:
        recent, listed = metrics.recent(self._uses), self._config.targets
        ranked = [
            triage.rank(
                label, recent.get(label, []), label in listed, self._settings(label), self._monitor
            )
            for label in {*listed, *(label for label, uses in recent.items() if uses)}
        ]
        self._digest.ranked = sorted(ranked, key=lambda r: (-r.priority, -r.uses, r.target))

    def _settings(self, label: str) -> Settings:
        own = overridden(self._config.settings, self._config.targets.get(label, {}))
        return Settings(**overridden(own, self._flags))

    def _evolve(self, label: str) -> None:
        request = replace(request_for(label), weekly_runs=self._monitor.weekly_runs)
        ledger, settings = Ledger(label), self._settings(label)
        evidence = triage.evidence_mark(settings)
        last = next(reversed(ledger.rows("monitor_run")), {})
        # A run that failed halfway is taken up again, so that nothing is paid for twice.
        unfinished = (
            last.get("resumable") and last["evidence"] == evidence and Path(last["out"]).exists()
        )
        folder = new_run_folder(slug(request.name))
        folder = settings.out / folder.name if settings.out else folder
        out = Path(last["out"]) if unfinished else folder.absolute()
        seen_until = max((use.at for use in self._uses.get(label, [])), default=time.time())
        facts = {"out": str(out), "evidence": evidence, "seen_until": seen_until}
        settings = _with_sources(settings, has_history=label in self._uses)
        proofs = [run["proof"] for run in ledger.runs() if run["proof"]["repeats"]]
        if proofs and proofs[-1]["repeats"] > 1 and not settings.repeats:
            settings = replace(settings, repeats=RETRY_REPEATS)
        self._progress.note(f"Starting a run for {label}.")
        with self._budget.share(ledger, replace(settings, out=out), facts) as (limited, row):
            result = start(request, limited, self._progress)
            # A run that the week's budget cut short has not tested its evidence.
            row["verdict"] = None if result.reason == "budget" else result.verdict
        place = result.pull_request or result.branch or (result.apply and f"evolve apply {out}")
        if place:
            self._digest.news.append(f"{label}: {result.summary} {place}")
        else:
            self._digest.quiet.append(f"{label}: {result.summary}")

    @contextmanager
    def _alone(self, label: str) -> Iterator[None]:
        """One target's failure, of whatever kind, does not stop the others."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - reported in the digest and the exit status
            said = str(error) if isinstance(error, EvolveError | OSError) else repr(error)
            self._digest.errors.append(f"{label} failed: {scrub(said)}")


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
