"""Searches: a method in its lab, or a version that a person wrote."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from evolution.core.proof import verdict
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.errors import BudgetSpent
from evolution.flow.job import Found
from evolution.report.findings import Course, Variant
from evolution.search.finalists import Finalist
from evolution.search.history import NO_CANDIDATE, PROBE, Node
from evolution.search.lab import Lab
from evolution.search.method import Method
from evolution.search.proposals import NOTHING_LEFT
from evolution.text.lines import count


def ended(shown: Candidate, why: Verdict) -> Found:
    """A search that has nothing to offer, and knew so before it began."""
    return Found(why_none=lambda: why, shown=shown)


@dataclass(frozen=True, slots=True)
class Given:
    """The search of a comparison: it offers the version that it was given."""

    base: Candidate
    given: Candidate
    plan: Plan

    def __call__(self) -> Found:
        same = verdict.unproven("no_gain", "the two versions are the same, byte for byte")
        same = replace(same, next_step="Check that the two folders are the ones you meant.")
        if why := self.plan.refusal or (self.given == self.base and same):
            return ended(self.given, why)
        finalists, repeats = [Finalist(self.given)], self.plan.repeats
        return Found(finalists=finalists, why_none=lambda: same, shown=self.given, repeats=repeats)

    def candidate(self, id: str) -> Candidate:
        return self.given

    def course(self, best: Candidate) -> Course:
        return Course()


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a method stopped."""

    reason: str
    at_a_limit: bool = False


@dataclass(frozen=True, slots=True)
class MethodSearch:
    """What every search with a method has: the run of it, and the record of what it tried."""

    lab: Lab
    method: Method

    def candidate(self, id: str) -> Candidate:
        return self.lab.history.candidate(id)

    def course(self, best: Candidate) -> Course:
        history = self.lab.history
        shown = [n for n in history.nodes if PROBE not in n.notes or n.candidate == best]
        return Course(
            optimizer=self.method.name,
            proposer=self.lab.proposer.name,
            proposals=history.proposals,
            lineage=tuple(self._variant(node, best) for node in shown),
            candidates={candidate.id: candidate for candidate in history.candidates()},
            words={node.number: _words(node) for node in history.nodes},
            rejected=self._refusals(),
        )

    def explore(self, *, set_aside: int) -> Stop:
        """Let the method search, keeping `set_aside` rollouts for what follows."""
        lab = self.lab
        lab.budget.set_aside(set_aside)
        lab.progress.stage(f"Searching with {self.method.name}")
        try:
            self.method.search(lab)
        except BudgetSpent as limit:
            return Stop(str(limit), at_a_limit=True)
        finally:
            lab.budget.keep_back(0)
        ran_out = NOTHING_LEFT if lab.proposals.left > 0 else "it used all its iterations"
        return Stop(lab.proposals.gave_up or ran_out)

    def why_none(self, stop: Stop, no_gain: str) -> Verdict:
        history = self.lab.history
        refused = [refusal for refusal in self._refusals() if refusal.guardrail != NO_CANDIDATE]
        broke_one = any("guardrail" in outcome.notes for _, outcome in history.settled)
        if broke_one or (refused and not history.candidates()):
            return verdict.blocked(refused[0])
        if stop.at_a_limit:
            return verdict.unproven("budget", f"{stop.reason}, and no edit had helped yet")
        if not history.candidates():
            return verdict.unproven("no_candidate", "the proposer gave no usable edit")
        return verdict.unproven("no_gain", no_gain)

    def _refusals(self) -> tuple[Refusal, ...]:
        """By the cheap guardrails, and by those that a method checks as it goes."""
        history = self.lab.history
        cheap = [n.refusal for n in history.nodes if n.refusal and PROBE not in n.notes]
        outcomes = (outcome for _, outcome in history.settled if "guardrail" in outcome.notes)
        return *cheap, *(Refusal(found.notes["guardrail"], found.reason) for found in outcomes)

    def _variant(self, node: Node, best: Candidate) -> Variant:
        lab, candidate, val = self.lab, node.candidate, self.lab.val
        if candidate == best:  # Its validation may have stopped early, as the result's table says.
            val = lab.evaluator.met_by((lab.base, best), val)
        return Variant(
            number=node.number,
            id=candidate.id if candidate else None,
            parents=tuple(node.parents),
            author=node.author,
            rollouts=node.rollouts,
            val=lab.evaluator.mean(candidate, val) if candidate else None,
            estimate=lab.history.estimate(candidate) if candidate else None,
            growth_bytes=lab.growth_bytes(candidate) if candidate else None,
            refused=node.refusal.guardrail if node.refusal else None,
        )


def _words(node: Node) -> dict[str, str]:
    return {key: str(node.notes[key]) for key in ("title", "wrong", "why") if node.notes.get(key)}


@dataclass(frozen=True, slots=True)
class CaseSearch(MethodSearch):
    """A search on practice cases."""

    plan_now: Callable[[], Plan]
    """The plan, at what rollouts have cost so far."""
    record_splits: Callable[[], None]
    first_look: Callable[[], None]
    """Raises InputError if the baseline's first rollouts met only an empty sandbox."""
    objection: Callable[[], Verdict | None] = lambda: None
    """Why the baseline's first rollouts show that no search is called for."""

    def __call__(self) -> Found:
        lab = self.lab
        plan = self.plan_now()
        if refusal := plan.refusal:
            return ended(lab.base, refusal)
        self.record_splits()
        lab.budget.set_aside(plan.after_the_choice // plan.repeats)
        try:
            lab.progress.stage("Measuring the baseline")
            if objection := self.objection():
                return ended(lab.base, objection)
            if self._has_no_headroom():
                why = "the baseline passes every practice case"
                return ended(lab.base, verdict.unproven("no_headroom", why))
            self.first_look()
            plan = self.plan_now()
            lab.progress.update(for_the_proof=plan.proof)
            stop = self.explore(set_aside=plan.proof + plan.extras)
        except BudgetSpent as limit:
            stop = Stop(str(limit), at_a_limit=True)
        proposals = count(lab.history.proposals, "proposal")
        lab.progress.note(f"The search stopped after {proposals}: {stop.reason}.")
        lab.budget.set_aside(plan.after_the_choice)
        no_gain = "no edit did well enough on the practice cases to be worth a proof"
        return Found(
            finalists=self._finalists(),
            why_none=lambda: self.why_none(stop, no_gain),
            shown=lab.base,
            stopped=stop.reason,
            repeats=plan.repeats,
        )

    def _finalists(self) -> Iterator[Finalist]:
        for finalist in self.method.finalists(self.lab):
            self.lab.progress.stage("Checking a finalist")
            yield finalist

    def _has_no_headroom(self) -> bool:
        """Measures up to the first failure, among the cases that the method needs first."""
        lab, workers = self.lab, self.lab.settings.workers
        cases = [*lab.train, *lab.val] if self.method.validates_last else [*lab.val, *lab.train]
        for start in range(0, len(cases), workers):
            rollouts = lab.measure(lab.base, cases[start : start + workers])
            if lab.settings.objective != "score" or not all(r.passed for r in rollouts):
                return False
        return True
