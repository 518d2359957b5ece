"""A search for one score, such as a bug's or an objective's, where there are no cases to split."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evolution.core.dataset_builder import Dataset
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent, InputError
from evolution.domain.rollout import Grade, Reply
from evolution.domain.settings import Settings
from evolution.flow.job import Job
from evolution.flow.proving import Run
from evolution.flow.scratch_refs import keep_lineage
from evolution.flow.searching import Search
from evolution.search.code_methods import REPAIRS
from evolution.search.lab import Lab
from evolution.search.methods import Method, chosen_method
from evolution.search.proposers import chosen_proposer
from evolution.session import Session


class Climb(Search):
    """A subclass decides. It shares Search's record of the variants, and none of its statistics."""

    def __init__(
        self, session: Session, job: Job, dataset: Dataset, *, fitness: Case, goal: str
    ) -> None:
        """The search sees only `fitness`. `dataset` is what the report shows."""
        settings = session.settings
        self.method = method_for(settings)
        proposer = job.proposer or chosen_proposer(session, job.target)
        Run.__init__(self, session, job, dataset)
        self.fitness = fitness
        repairs = REPAIRS if settings.repairs is None else settings.repairs
        cases = [fitness]
        self.lab = Lab(session, job.target, self.evaluator, proposer, cases, cases, repairs, goal)
        self.findings.optimizer, self.findings.proposer = self.method.name, proposer.name

    def finish(self, decided: Verdict) -> dict[str, Any]:
        keep_lineage(self.lab)
        return super().finish(decided)

    def plan_for(self, *, repeats: int, proof: int) -> None:
        search = self.method.rollouts(self.lab)
        if limit := self.settings.max_rollouts:
            search = max(0, min(search, limit - proof))
        self.plan = Plan(repeats=repeats, search=search, proof=proof, extras=0, least=proof + 2)

    def climb(self, *, set_aside: int) -> list[Candidate]:
        """Search, and give those that beat the base: best first, and of equals the smallest."""
        session, lab, findings = self.session, self.lab, self.findings
        session.budget.set_aside(set_aside)
        session.progress.stage(f"Searching with {self.method.name}")
        try:
            lab.measure(self.base, [self.fitness])
            self.method.search(lab)
            is_early = lab.proposals_left > 0
            findings.stopped = "nothing was left to try" if is_early else "it used its iterations"
        except BudgetSpent as limit:
            findings.stopped, self.is_out_of_budget = str(limit), True
        finally:
            session.budget.keep_back(0)
        better = [c for c in lab.history.candidates() if lab.gain(c, [self.fitness])[0] > 0]
        return sorted(better, key=lambda c: (-self.score(c), abs(lab.growth_bytes(c))))

    def score(self, candidate: Candidate) -> float:
        return self.lab.score(candidate, self.fitness) or 0.0

    def why_none(self, no_gain: str) -> Verdict:
        found = self._why_none(no_gain)
        if found.reason not in ("no_gain", "no_candidate"):
            return found
        return replace(found, next_step="Try more --iterations, or a stronger proposer.")


def method_for(settings: Settings) -> Method:
    """Raises InputError for settings that a run without cases cannot honour."""
    given = {
        "--dataset-path": settings.dataset_path,
        "--eval-source": settings.eval_source,
        "--cluster": settings.cluster,
        "--agent": settings.agent,
        "--agent-cmd": settings.agent_cmd,
        "--toolsets": settings.toolsets,
        "--transfer-model": settings.transfer_model,
        "--transfer-dataset": settings.transfer_dataset,
        "--proposer examples": settings.proposer == "examples",
        "--objective shorter": settings.objective == "shorter",
    }
    if flag := next((name for name, value in given.items() if value), None):
        raise InputError(f"{flag} is for a run that is scored on cases. Leave it out here.")
    return chosen_method(settings)


def reply_with(score: float, feedback: str) -> Reply:
    """With no cases, what runs a candidate also scores it. `grade` reads this back."""
    return Reply(f"fitness {float(score)!r}\n{feedback}")


def grade(case: Case, reply: Reply, folder: Path) -> Grade:
    score, _, feedback = reply.text.removeprefix("fitness ").partition("\n")
    return Grade(float(score), feedback)
