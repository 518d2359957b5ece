"""The run for a bug. One reproduction is no sample, so its proof is repetition, not statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.code.ladder import EDGES, REPRODUCTION, WHOLE, WITHOUT_BENCHMARKS, Ladder
from evolution.code.target import CodeTarget
from evolution.core import benchmark_gate
from evolution.core.changes.versions import review_gates
from evolution.core.dataset_builder import Dataset
from evolution.core.gates.repository_tests import RepositoryTests
from evolution.core.guardrails import Guardrails, refusals_in
from evolution.core.proof import verdict
from evolution.core.proof.looks import DEFAULT_REPEATS
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.case import Case
from evolution.domain.check import CandidateCheck, Change, Check, Guardrail
from evolution.domain.errors import BudgetSpent, InputError
from evolution.flow.groundwork import evaluator_for, publisher_for
from evolution.flow.job import Choice, Decision, Found, Job
from evolution.flow.lineage import keep_lineage
from evolution.flow.one_score import ScoreSearch, lab_for, method_for, own_grade, plan_for
from evolution.flow.searching import ended
from evolution.search import edits
from evolution.search.brief import Proposer
from evolution.search.finalists import MOST_FINALISTS, Finalist
from evolution.search.history import PROBE
from evolution.session import Session
from evolution.text import hunks
from evolution.text.lines import count

REVIEW = "This changes code, and needs line-by-line review: passing tests do not show it is safe."
_MODEL_WRITTEN = (
    "A model wrote the regression test from the bug report, and your CI will run it. Review it too."
)
_MOST_CUTS = 16


def fixing_job(
    session: Session,
    target: CodeTarget,
    ladder: Ladder,
    proposer: Proposer,
    dataset: Dataset,
    goal: str,
) -> Job:
    """The dataset's one training case is the reproduction, and its others are the edge cases."""
    method, repeats = method_for(session.settings), session.settings.repeats or DEFAULT_REPEATS
    evaluator = evaluator_for(session, target.base, dataset, ladder, own_grade)
    publisher = publisher_for(session, target)
    tests, *benchmarks = benchmark_gate.gates(session, target)
    ladder.gates = [_tests(session, target, tests), *benchmarks]
    cheap = Guardrails.for_search(target, [WHOLE])
    lab = lab_for(session, cheap, evaluator, proposer, fitness=WHOLE, goal=goal)
    proof = 2 * (repeats + len(dataset.val))
    plan = plan_for(lab, method, session.models, ladder, repeats=repeats, proof=proof)
    search = _FixSearch(lab, method, plan, ladder, dataset.train[0], dataset.val)
    return Job(
        target=target,
        search=search,
        guardrails=Guardrails(target, [*cheap.members, Guardrail("finalist", search.unsteadiness)]),
        prover=partial(_proved, search),
        remarks=[partial(keep_lineage, session)],
        publisher=publisher,
        plan=plan,
        dataset=dataset,
        evaluator=evaluator,
        agent=ladder,
        rows={"train": "reproduction", "val": "hidden edge cases"},
    )


def _tests(session: Session, target: CodeTarget, asked_for: CandidateCheck) -> CandidateCheck:
    """For code they run unasked."""
    settings = session.settings
    if settings.run_tests or settings.all_tests or settings.test_cmd:
        return asked_for
    why = f"no committed test names or reaches {target.name}. Give --test-cmd or --all-tests."
    try:
        if len(target.base.files) > len(target.editable):
            return RepositoryTests(session, target)
    except InputError as error:
        why = str(error)
    session.note(f"The repository's tests are not run: {why}")
    return lambda _: Check("tests", "not run", why)


@dataclass(frozen=True, slots=True)
class _FixSearch(ScoreSearch):
    """Its finalists are the very files that ship, the regression test among them."""

    ladder: Ladder
    reproduction: Case
    edges: Sequence[Case]

    def __call__(self) -> Found:
        lab, repeats = self.lab, self.plan.repeats
        if refusal := self.plan.refusal:
            return ended(lab.base, refusal)
        lab.progress.stage("Running the reproduction on the baseline")
        if (passes := self._passes(lab.base)) == repeats:
            gone = verdict.unproven("no_headroom", "the reproduction passes on the baseline")
            next_step = "Give a reproduction that exits 1 on this commit."
            return ended(lab.base, replace(gone, next_step=next_step))
        if passes:
            raise InputError(
                f"The reproduction passes {passes} of {repeats} runs on the baseline, so a pass "
                "would prove nothing. Make it fail every time."
            )
        lab.measure(lab.base, [*self.edges, WHOLE])
        stop = self.explore(set_aside=repeats + len(self.edges))
        return Found(
            finalists=self._finalists([fix for fix in self.improvements() if self._is_fix(fix)]),
            why_none=lambda: self.why_none(stop, "no edit made the reproduction pass"),
            shown=lab.base,
            stopped=stop.reason,
            rejected=tuple(self._failures()),
            repeats=repeats,
        )

    def candidate(self, id: str) -> Candidate:
        shipped = map(self._shipped, self.lab.history.candidates())
        return next(one for one in (self.lab.base, *shipped) if one.id == id)

    def unsteadiness(self, change: Change) -> Iterator[Refusal]:
        if (passes := self._passes(change.candidate)) < self.plan.repeats:
            yield Refusal(REPRODUCTION, f"it passes only {passes} of {self.plan.repeats} runs")

    def _finalists(self, fixes: Sequence[Candidate]) -> Iterator[Finalist]:
        frozen = "signatures, registrations, error handling and safety checks are as they were"
        reviews = review_gates(self.lab.target)
        for fix in fixes[:MOST_FINALISTS]:
            self.lab.progress.stage("Cutting the fix down, and proving it")
            versions = {version.id: version for version in (self._smallest(fix), fix)}.values()
            reviewed = tuple(review(self._shipped(v)) for review in reviews for v in versions)
            if any(refusals_in(reviewed)):
                yield Finalist(self._shipped(fix), reviewed)
                continue
            for version in versions:
                self.lab.measure(version, [WHOLE])
                checks = Check("frozen", "passed", frozen), *self.ladder.checks(version)
                yield Finalist(self._shipped(version), checks, made_from=fix.id)

    def _passes(self, candidate: Candidate) -> int:
        runs = ((candidate, self.reproduction, n) for n in range(self.plan.repeats))
        return sum(rollout.passed for rollout in self.lab.evaluator.run(runs))

    def _is_fix(self, candidate: Candidate) -> bool:
        checks = self.ladder.checks(candidate)
        return bool(checks) and checks[-1].status != "failed"

    def _failures(self) -> list[Refusal]:
        """An edit that leaves the bug in place has lost. Any other failure is a refusal."""
        proposed = (n.candidate for n in self.lab.history.nodes if PROBE not in n.notes)
        last = [check for c in proposed if c for check in self.ladder.checks(c)[-1:]]
        return list(dict.fromkeys(refusals_in(c for c in last if c.guardrail != REPRODUCTION)))

    def _smallest(self, fix: Candidate) -> Candidate:
        """Take out one hunk at a time, last first, so that an import outlasts its uses."""
        lab, kept, smallest = self.lab, list(self._hunks(fix)), fix
        lab.budget.set_aside(self.plan.repeats + len(self.edges) + 1)
        try:
            for hunk in kept[::-1][:_MOST_CUTS]:
                rest = [other for other in kept if other is not hunk]
                trial = edits.with_edits(lab.target, lab.base, rest)
                if rest and self._is_as_good(trial, fix):
                    kept, smallest = rest, trial
        except BudgetSpent as limit:
            lab.adviser.note(f"The fix may hold idle hunks: {limit}.")
        lab.budget.set_aside(0)
        return smallest

    def _is_as_good(self, trial: Candidate, fix: Candidate) -> bool:
        if not self.lab.derive(trial, [fix], "pruning", notes={PROBE: True}).candidate:
            return False
        (rollout,) = self.lab.measure(trial, [WITHOUT_BENCHMARKS])
        return self._is_fix(trial) and (rollout.score or 0) >= self.score(fix)

    def _hunks(self, fix: Candidate) -> Iterator[edits.Edit]:
        before, after = self.lab.target.parts(self.lab.base), self.lab.target.parts(fix)
        for path, text in before.items():
            yield from (edits.Edit(path, hunk, ()) for hunk in hunks.diff(text, after[path]))

    def _shipped(self, fix: Candidate) -> Candidate:
        return fix.with_files(self.ladder.reproduction.files)


def _proved(search: _FixSearch, fix: Candidate, choice: Choice) -> Decision:
    """The reproduction has been repeated on both versions by now."""
    repeats, path = choice.repeats, search.ladder.reproduction.path
    failing = sum(not r.passed for r in search.lab.measure(fix, search.edges))
    proof = (
        f"The reproduction fails {repeats} of {repeats} runs before the change, and passes "
        f"{repeats} of {repeats} after it."
    )
    written = [_MODEL_WRITTEN] if search.reproduction.source == "synthetic" else []
    return Decision(
        Verdict("improved", proof, "Review the diff line by line before you merge it."),
        proof_text=f"The reproduction ships as a regression test: {path}.",
        warnings=[REVIEW, *_warnings(choice.checks, failing), *written],
    )


def _warnings(checks: Sequence[Check], failing_edges: int) -> Iterator[str]:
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
