"""What the run's stages found, in one value."""

from evolution.core.guardrails import refusals_in
from evolution.domain.candidate import Candidate
from evolution.flow.job import Choice, Decision, Job
from evolution.report.findings import Findings


def findings_of(job: Job, best: Candidate, choice: Choice, decision: Decision) -> Findings:
    course = job.search.course(best)
    return Findings(
        target=job.target,
        agent=job.agent.name,
        dataset=job.dataset,
        evaluator=job.evaluator,
        rows=job.rows,
        plan=job.plan,
        course=course,
        best=best,
        chosen=choice.made_from or best.id,
        stopped=choice.stopped,
        checks=(*choice.checks, *decision.checks),
        rejected=(*course.rejected, *choice.rejected, *refusals_in(decision.checks)),
        verdict=decision.verdict,
        proof=decision.proof,
        pairs=tuple(decision.pairs),
        breaks=tuple(decision.breaks),
        proof_text=decision.proof_text,
        holdout_uses=decision.holdout_uses,
        warnings=tuple(decision.warnings),
    )
