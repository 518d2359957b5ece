"""The one door: every rollout of every engine is reserved, run, graded and journalled here."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Protocol

from evolution.agents.cluster import ClusterAgent
from evolution.agents.notices import ROLLOUTS_ALIKE, one_notice, refuse_a_notice
from evolution.agents.world import InWorld, Scene, lay_out
from evolution.core.blind import account_for_a_judge
from evolution.core.trace import MAX_KEPT_CHARS, fit_to_store
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent, CallError, InputError, RunError
from evolution.domain.rollout import PASS_MARK, Agent, Grade, Reply, Rollout, mean_score
from evolution.session import Session
from evolution.store.rows import Row
from evolution.system.folders import scratch_folder
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

OUTAGE = 8
"""This many failed rollouts in a row end the run, unless one that worked before still does."""

ROLLOUT = Row[Rollout]("rollout")
ERROR = Row[str]("error")


@dataclass(frozen=True, slots=True)
class _FreshStart:
    void: int
    """The first so many rollouts met a faulty world, and no longer count."""
    repaired: Mapping[str, Case]
    """What runs in place of the case with each key."""


_FRESH_START = Row[_FreshStart]("fresh_start")

Trial = tuple[Candidate, Case, int]
"""A candidate, a case, and the number of the repeat."""


class Grades(Protocol):
    def __call__(self, case: Case, reply: Reply, folder: Path) -> Grade: ...


class _NotGraded(Exception):
    """The agent answered but the grader failed, so running the agent again would not help."""


class Evaluator:
    def __init__(self, session: Session, agent: Agent, grader: Grades) -> None:
        address = session.settings.cluster
        self._agent = ClusterAgent(session, agent, address) if address else InWorld(session, agent)
        self._session, self._grader = session, grader
        self._lock = threading.RLock()
        self._under_way: dict[tuple[str, str, int], Future[Rollout]] = {}
        self._scored: dict[str, dict[str, dict[int, Rollout]]] = {}
        self._failures_in_a_row = 0
        self._outage = ""
        self._probing = threading.Lock()
        self._first_to_work: tuple[Candidate, Case] | None = None
        self.log: list[Rollout] = []
        """Every scored rollout, in the order in which they ended. In a search it only grows."""
        self.failures: Counter[tuple[str, str]] = Counter()
        """Rollouts of this process that gave no score, by candidate id and case key."""
        self.errors = len(ERROR.all(session.journal))
        self.after_each: Callable[[], None] = lambda: None
        """Called when a rollout has joined the log, before any other does."""
        self._given_up: InputError | None = None
        starts = _FRESH_START.all(session.journal)
        self._start = starts[-1] if starts else _FreshStart(0, {})
        self.fresh_starts = len(starts)
        for rollout in ROLLOUT.all(session.journal)[self._start.void :]:
            self._keep(rollout)

    def submit(self, candidate: Candidate, case: Case, repeat: int = 0) -> Future[Rollout]:
        """A repeat that was already scored is free. A failure is never remembered."""
        key = candidate.id, case.key, repeat
        with self._lock:
            if known := self._scored.get(candidate.id, {}).get(case.key, {}).get(repeat):
                self._first_to_work = self._first_to_work or (candidate, case)
                done: Future[Rollout] = Future()
                done.set_result(known)
                return done
            if key not in self._under_way:
                self._under_way[key] = self._session.workers.submit(
                    self._run, candidate, case, repeat
                )
            return self._under_way[key]

    def run(self, trials: Iterable[Trial]) -> list[Rollout]:
        """The rollouts, in order. Only the thread that drives a run may wait here."""
        futures = [self.submit(*trial) for trial in trials]
        try:
            rollouts = [future.result() for future in futures]
        except BudgetSpent:
            for future in futures:  # So that none of them starts later, on the proof's share.
                future.exception()
            raise
        if rollouts and not self._scored:
            raise RunError(f"No rollout has worked. The last error: {rollouts[-1].feedback}")
        return rollouts

    def measure(
        self, candidate: Candidate, cases: Sequence[Case], repeat: int = 0
    ) -> list[Rollout]:
        return self.run((candidate, case, repeat) for case in cases)

    def known(self, candidate: Candidate, case: Case) -> list[Rollout]:
        """Every scored rollout of this pair that the run has paid for."""
        with self._lock:
            repeats = self._scored.get(candidate.id, {}).get(case.key, {})
            return [repeats[number] for number in sorted(repeats)]

    def met_by(self, arms: Sequence[Candidate], cases: Iterable[Case]) -> list[Case]:
        """The cases on which each of them has a score."""
        return [case for case in cases if all(self.known(arm, case) for arm in arms)]

    def mean(self, candidate: Candidate, cases: Sequence[Case]) -> float | None:
        """Of what is paid for. None unless nearly all were scored: a few are no measure."""
        scores = [mean_score(self.known(candidate, case)) for case in cases]
        known = [score for score in scores if score is not None]
        return fmean(known) if known and len(known) >= 0.8 * len(cases) else None

    def another(self, candidate: Candidate, case: Case) -> Trial:
        """The first repeat of this pair that has no score yet."""
        with self._lock:
            repeats = self._scored.get(candidate.id, {}).get(case.key, {})
            return candidate, case, next(n for n in count() if n not in repeats)

    def as_run(self, case: Case) -> Case:
        return self._start.repaired.get(case.key, case)

    def adopt(self, rollouts: Iterable[Rollout]) -> None:
        """Take in what an earlier run paid for."""
        with self._lock:
            for rollout in rollouts:
                self._keep(ROLLOUT.add(self._session.journal, rollout))

    def start_afresh(self, repaired: Mapping[str, Case]) -> None:
        """Forget every score so far, and from now on run these in place of the cases so keyed."""
        with self._lock:
            under_way = list(self._under_way.values())
        wait(under_way)
        self._forget(repaired)

    def give_up(self, error: InputError) -> InputError:
        """The world is at fault. Once the user has mended it, a resume must not use its scores."""
        with self._lock:
            self._given_up = error
            self._forget(self._start.repaired)
        return error

    def _forget(self, repaired: Mapping[str, Case]) -> None:
        with self._lock:
            start = _FreshStart(self._start.void + len(self.log), repaired)
            self._start = _FRESH_START.add(self._session.journal, start)
            self.fresh_starts += 1
            self._scored.clear()
            self.log.clear()

    def _run(self, candidate: Candidate, case: Case, repeat: int) -> Rollout:
        session, key = self._session, (candidate.id, case.key, repeat)
        try:
            try:
                reply, grade, seconds = session.retry(
                    lambda: self._attempt(candidate, case), paced=True
                )
                score, feedback = float(grade.score), grade.feedback
            except (CallError, _NotGraded) as error:
                reply, score, feedback, seconds = Reply(""), None, str(error), 0.0
            rollout = Rollout(
                candidate_id=candidate.id,
                case_key=case.key,
                repeat=repeat,
                reply=fit_to_store(reply),
                score=score,
                feedback=shorten(scrub(feedback), MAX_KEPT_CHARS),
                seconds=seconds,
            )
            self._record(rollout, candidate, case)
            if score is None:
                self._stop_at_an_outage(rollout.feedback)
            else:
                self._first_to_work = self._first_to_work or (candidate, case)
            return rollout
        finally:
            with self._lock:
                del self._under_way[key]

    def _attempt(self, candidate: Candidate, case: Case) -> tuple[Reply, Grade, float]:
        if self._outage:
            raise RunError(self._outage)
        if self._given_up:
            raise self._given_up
        case = self.as_run(case)
        with self._session.budget.rollout(), scratch_folder() as folder:
            lay_out(case, folder)
            started = time.monotonic()
            reply = self._agent(Scene.of(case), candidate, folder)
            seconds = time.monotonic() - started
            if case.rubrics:
                reply = replace(reply, account=account_for_a_judge(reply, candidate))
            try:
                grade = self._grader(case, reply, folder)
            except CallError as error:
                raise _NotGraded(str(error)) from error
            refuse_a_notice(reply, case, candidate, passed=grade.score > PASS_MARK)
            return reply, grade, seconds

    def _record(self, rollout: Rollout, candidate: Candidate, case: Case) -> None:
        session = self._session
        with self._lock:
            if self._given_up:
                raise self._given_up
            if rollout.score is None:
                ERROR.add(session.journal, rollout.feedback)
                if not self.failures:
                    cause = shorten(rollout.feedback, 300)
                    session.progress.note(f"A rollout failed, so it has no score: {cause}")
                self.errors += 1
                self.failures[rollout.candidate_id, rollout.case_key] += 1
                self._failures_in_a_row += 1
            else:
                ROLLOUT.add(session.journal, rollout)
                self._keep(rollout)
                self._failures_in_a_row = 0
                if len(self.log) in ROLLOUTS_ALIKE and (
                    no := one_notice(self.log, case, candidate)
                ):
                    raise self.give_up(no)
                self.after_each()
            session.progress.update(
                rollouts=session.budget.rollouts,
                errors=self.errors,
                spent_usd=session.budget.spent_usd,
            )

    def _stop_at_an_outage(self, error: str) -> None:
        with self._probing:
            if self._failures_in_a_row < OUTAGE:
                return
            if self._outage or not self._another_still_works():
                self._outage = f"{OUTAGE} rollouts in a row failed. The last error: {error}"
                raise RunError(self._outage)
            self._failures_in_a_row = 0

    def _another_still_works(self) -> bool:
        """An edit or some cases can make the agent fail. Each resume would meet them again."""
        if self._first_to_work is None:
            return False
        try:
            with self._session.retry.pace.slot():
                self._attempt(*self._first_to_work)
        except (CallError, _NotGraded):
            return False
        return True

    def _keep(self, rollout: Rollout) -> None:
        by_case = self._scored.setdefault(rollout.candidate_id, {})
        by_case.setdefault(rollout.case_key, {})[rollout.repeat] = rollout
        self.log.append(rollout)
