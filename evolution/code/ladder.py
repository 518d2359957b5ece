"""A fix's fitness: how far it climbs. Each rung costs more than the last, and a failure ends it."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from evolution.code.reproduction import Reproduction
from evolution.code.trials import Trials
from evolution.code.writer import EdgeCase
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Task
from evolution.domain.check import CandidateCheck, Check
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Reply
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.text.lines import count
from evolution.text.secrets import scrub

REPRODUCTION, EDGES = "reproduction", "edge_cases"
WHOLE = Case(task_input="Fix the bug", split="train")
WITHOUT_BENCHMARKS = Case(task_input="Fix it, unbenchmarked", split="train")
_RUNGS = 4
_EDGE_RUNG = 2
_CLIMB = Row[list[Check]]("climb")
_RUNG = Row[Check]("rung")
_EDGES = Row[list[bool]]("edges")


class Ladder:
    """The agent of a bug's run. A task is the whole climb, or the path of one program to run."""

    footprint = Footprint(conversations=0)

    def __init__(
        self,
        journal: Journal,
        trials: Trials,
        reproduction: Reproduction,
        edges: Sequence[EdgeCase],
    ) -> None:
        self.name = f"{reproduction.path} and the guardrails"
        self.reproduction, self.edges, self.trials = reproduction, edges, trials
        self.gates: Sequence[CandidateCheck] = ()
        """The tests, then the benchmarks."""
        self._journal = journal
        self._programs = {p.path: p for p in (reproduction, *(edge.program for edge in edges))}
        self._one_gate_at_a_time = threading.Lock()

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        if program := self._programs.get(task.text):
            trial = self.trials(program, candidate)
            said = trial.refusal.detail if trial.refusal else trial.output
            return Reply(said, score=float(trial.passed))
        checks: list[Check] = []
        for check in self._rungs(candidate, with_benchmarks=task == WHOLE.task):
            checks.append(check)
            if check.status == "failed":
                break
        _CLIMB.add(self._journal, checks, candidate.id)
        fixed, bugs = self._edge_counts(candidate) if len(checks) > _EDGE_RUNG else (0, 0)
        share = fixed / bugs if bugs else 1.0
        if checks[-1].status == "failed":
            rungs = (
                min(len(checks), _RUNGS) - 1 + (share / 2 if checks[-1].guardrail == EDGES else 0)
            )
            return Reply(f"{checks[-1].guardrail}: {checks[-1].detail}", score=rungs / _RUNGS)
        said = "; ".join(check.detail for check in checks)
        return Reply(said, score=(_RUNGS - 1 + share) / _RUNGS)

    def checks(self, candidate: Candidate) -> list[Check]:
        """Those of its last climb."""
        return _CLIMB.get(self._journal, candidate.id) or []

    def _rungs(self, candidate: Candidate, *, with_benchmarks: bool) -> Iterator[Check]:
        trial = self.trials(self.reproduction, candidate)
        if trial.refusal:
            yield Check(trial.refusal.guardrail, "failed", trial.refusal.detail)
        if not trial.passed:
            yield Check(REPRODUCTION, "failed", f"exit status {trial.status}\n{trial.output}")
        yield Check(REPRODUCTION, "passed", f"{self.reproduction.path} passes")
        yield self._gate(0, candidate)
        yield self._edge_check(candidate)
        for number in range(1, len(self.gates)) if with_benchmarks else ():
            yield self._gate(number, candidate)

    def _gate(self, number: int, candidate: Candidate) -> Check:
        with self._one_gate_at_a_time:
            check = partial(self.gates[number], candidate)
            return _RUNG.once(self._journal, lambda: _scrubbed(check()), f"{candidate.id}-{number}")

    def _edge_check(self, candidate: Candidate) -> Check:
        """Only counts come out. A model wrote them and may be wrong, so a majority is enough."""
        if not self.edges:
            return Check(EDGES, "not run", "no hidden edge cases were written")
        results = zip(self.edges, self._edge_results(candidate), strict=True)
        if broken := sum(not passed and not edge.shows_bug for edge, passed in results):
            detail = f"it breaks {count(broken, 'hidden edge case')} that passed before"
            return Check(EDGES, "failed", detail)
        fixed, bugs = self._edge_counts(candidate)
        detail = f"it mends {fixed} of the {count(bugs, 'hidden edge case')} showing the bug"
        detail += f", and keeps the {len(self.edges) - bugs} that passed before"
        return Check(EDGES, "failed" if bugs and 2 * fixed <= bugs else "passed", detail)

    def _edge_counts(self, candidate: Candidate) -> tuple[int, int]:
        results = zip(self.edges, self._edge_results(candidate), strict=True)
        of_the_bug = [passed for edge, passed in results if edge.shows_bug]
        return sum(of_the_bug), len(of_the_bug)

    def _edge_results(self, candidate: Candidate) -> list[bool]:
        def run() -> list[bool]:
            return [self.trials(edge.program, candidate).passed for edge in self.edges]

        return _EDGES.once(self._journal, run, candidate.id)


def _scrubbed(check: Check) -> Check:
    return replace(check, detail=scrub(check.detail))
