"""The run for a bug. One reproduction is no sample, so its proof is repetition, not statistics."""

from collections.abc import Iterator
from dataclasses import replace

from evolution.code.ladder import EDGES, REPRODUCTION, WHOLE, WITHOUT_BENCHMARKS, Ladder
from evolution.code.target import CodeTarget
from evolution.core.dataset_builder import Dataset
from evolution.core.gates.repository_tests import RepositoryTests
from evolution.core.proof import verdict
from evolution.core.proof.paired import DEFAULT_REPEATS
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.check import Check, Gate
from evolution.domain.errors import BudgetSpent, InputError
from evolution.flow.climbing import Climb
from evolution.flow.job import Job
from evolution.search import edits
from evolution.search.finalists import MOST_FINALISTS
from evolution.search.lab import PROBE
from evolution.session import Session
from evolution.text import hunks
from evolution.text.lines import count

REVIEW = "This changes code, and needs line-by-line review: passing tests do not show it is safe."
_WRITTEN_FROM_AN_ISSUE = (
    "A model wrote the regression test from an issue that anyone can edit, and your CI will run "
    "it. Review it too."
)
_MOST_CUTS = 16


class Fixing(Climb):
    def __init__(self, session: Session, job: Job, *, ladder: Ladder, goal: str) -> None:
        self.ladder, self.reproduction, self.edges = ladder, job.cases[0], tuple(job.cases[1:])
        dataset = Dataset((self.reproduction,), self.edges, ())
        super().__init__(session, job, dataset, fitness=WHOLE, goal=goal)
        self.findings.rows = {"train": "reproduction", "val": "hidden edge cases"}
        tests, *benchmarks = self.gates[len(self.review) :]
        ladder.gates = [self._tests(tests), *benchmarks]
        repeats = self.settings.repeats or DEFAULT_REPEATS
        self.plan_for(repeats=repeats, proof=2 * (repeats + len(self.edges)))

    def _tests(self, asked_for: Gate) -> Gate:
        """For code they run unasked."""
        settings, target = self.settings, self.target
        assert isinstance(target, CodeTarget)
        if settings.run_tests or settings.all_tests or settings.test_cmd:
            return asked_for
        why = f"no committed test names {target.name}. Give --test-cmd or --all-tests."
        try:
            if len(target.base.files) > len(target.editable):
                return RepositoryTests(self.session, target)
        except InputError as error:
            why = str(error)
        self.session.note(f"The repository's tests are not run: {why}")
        return lambda _: Check("tests", "not run", why)

    def _decide(self) -> Verdict:
        session, repeats = self.session, self.plan.repeats
        session.progress.stage("Running the reproduction on the baseline")
        if (passes := self._passes(self.base)) == repeats:
            gone = verdict.unproven("no_headroom", "the reproduction passes on the baseline")
            return replace(gone, next_step="Give a reproduction that exits 1 on this commit.")
        if passes:
            raise InputError(
                f"The reproduction passes {passes} of {repeats} runs on the baseline, so a pass "
                "would prove nothing. Make it fail every time."
            )
        self.evaluator.measure(self.base, self.edges)
        ranked = self.climb(set_aside=repeats + len(self.edges))
        fixes = [fix for fix in ranked if self._is_fix(fix)]
        self._note_failures()
        for fix in fixes[:MOST_FINALISTS]:
            session.progress.stage("Cutting the fix down, and proving it")
            versions = {version.id: version for version in (self._smallest(fix), fix)}.values()
            if self._refusal_in([gate(self._shipped(v)) for gate in self.review for v in versions]):
                continue
            for version in versions:
                if proven := self._proven(version):
                    self.findings.chosen = fix.id
                    return proven
        return self.why_none("no edit made the reproduction pass")

    def _passes(self, candidate: Candidate) -> int:
        runs = ((candidate, self.reproduction, n) for n in range(self.plan.repeats))
        return sum(rollout.passed for rollout in self.evaluator.run(runs))

    def _is_fix(self, candidate: Candidate) -> bool:
        checks = self.ladder.checks(candidate)
        return bool(checks) and checks[-1].status != "failed"

    def _note_failures(self) -> None:
        """An edit that leaves the bug in place has lost. Any other failure is a refusal."""
        proposed = (n.candidate for n in self.lab.history.nodes if PROBE not in n.notes)
        last = [check for c in proposed if c for check in self.ladder.checks(c)[-1:]]
        failed = [c for c in last if c.status == "failed" and c.guardrail != REPRODUCTION]
        self.findings.rejected += dict.fromkeys(Refusal(c.guardrail, c.detail) for c in failed)

    def _smallest(self, fix: Candidate) -> Candidate:
        """Take out one hunk at a time, last first, so that an import outlasts its uses."""
        kept, smallest = list(self._hunks(fix)), fix
        self.session.budget.set_aside(self.plan.repeats + len(self.edges) + 1)
        try:
            for hunk in kept[::-1][:_MOST_CUTS]:
                rest = [other for other in kept if other is not hunk]
                trial = edits.with_edits(self.target, self.base, rest)
                if rest and self._is_as_good(trial, fix):
                    kept, smallest = rest, trial
        except BudgetSpent as limit:
            self.session.note(f"The fix may hold idle hunks: {limit}.")
        self.session.budget.set_aside(0)
        return smallest

    def _is_as_good(self, trial: Candidate, fix: Candidate) -> bool:
        if not self.lab.derive(trial, [fix], "pruning", notes={PROBE: True}).candidate:
            return False
        (rollout,) = self.lab.measure(trial, [WITHOUT_BENCHMARKS])
        return self._is_fix(trial) and (rollout.score or 0) >= self.score(fix)

    def _hunks(self, fix: Candidate) -> Iterator[edits.Edit]:
        before, after = self.target.parts(self.base), self.target.parts(fix)
        for path, text in before.items():
            yield from (edits.Edit(path, hunk, ()) for hunk in hunks.diff(text, after[path]))

    def _shipped(self, fix: Candidate) -> Candidate:
        return fix.with_files(self.ladder.reproduction.files)

    def _proven(self, fix: Candidate) -> Verdict | None:
        """On the very files that ship, the regression test among them."""
        findings, ladder, repeats = self.findings, self.ladder, self.plan.repeats
        self.lab.measure(fix, [WHOLE])
        checks = ladder.checks(fix)
        if self._refusal_in(checks):
            return None
        shipped = self._shipped(fix)
        if (passes := self._passes(shipped)) < repeats:
            detail = f"it passes only {passes} of {repeats} runs"
            self._refusal_in([Check(REPRODUCTION, "failed", detail)])
            return None
        failing = sum(not r.passed for r in self.evaluator.measure(shipped, self.edges))
        proof = (
            f"The reproduction fails {repeats} of {repeats} runs before the change, and passes "
            f"{repeats} of {repeats} after it."
        )
        frozen = "signatures, registrations, error handling and safety checks are as they were"
        findings.best, findings.checks = shipped, [Check("frozen", "passed", frozen), *checks]
        findings.proof_text = f"{proof} It ships as a regression test: {ladder.reproduction.path}."
        findings.warnings = [REVIEW, *_warnings(checks, failing)]
        if self.reproduction.source == "synthetic":
            findings.warnings.append(_WRITTEN_FROM_AN_ISSUE)
        return Verdict("improved", proof, "Review the diff line by line before you merge it.")


def _warnings(checks: list[Check], failing_edges: int) -> Iterator[str]:
    not_run = {check.guardrail for check in checks if check.status == "not run"}
    if "tests" in not_run:
        yield "None of the repository's tests was run."
    if EDGES in not_run:
        yield "No hidden edge cases were written, so the fix is shown to work for one input only."
    if failing_edges:
        yield (
            f"Still failing: {count(failing_edges, 'model-written edge case')}. Either the fix is "
            "partial, or the model asked for something wrong."
        )
