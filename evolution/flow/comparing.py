"""The job of a comparison: the proof alone, of a version that a person wrote."""

from dataclasses import replace
from functools import partial

from evolution.core import benchmark_gate, dataset_builder
from evolution.core.fitness import Grader
from evolution.core.guardrails import LIMITS, MUST_PASS, SECRETS, Guardrails
from evolution.core.proof.plan import ProofSize, Wants
from evolution.domain.candidate import Candidate
from evolution.domain.check import on_finalists
from evolution.flow.budgeting import Purse, announced, planned
from evolution.flow.first_look import (
    count_commands,
    notice_one_reply,
    watch_a_comparison,
)
from evolution.flow.groundwork import evaluator_for
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup
from evolution.flow.proving import PairedProver
from evolution.flow.searching import Given
from evolution.flow.transfer import Transfer
from evolution.models.estimates import unit_costs
from evolution.session import Session


def comparison_job(session: Session, setup: Setup, after: Candidate) -> Job:
    """`after` meets all the cases, and gets no branch."""
    target, settings = setup.target, session.settings
    dataset = dataset_builder.all_held_out(setup.cases, session.note)
    grader = setup.grader or Grader(session, setup.cases)
    evaluator = evaluator_for(session, target.base, dataset, setup.agent, grader, given=after)
    watch_a_comparison(session.settings, evaluator, [target.base, after], len(dataset.holdout))
    transfer = Transfer(session, evaluator, dataset, grader, setup.agent_for)
    size, compared = (
        ProofSize(dataset.holdout, settings.repeats, True, is_steady=session.models.is_greedy),
        target.base.id + after.id,
    )
    prover = PairedProver(session, evaluator, target, size, transfer.rollouts, compared)
    each = unit_costs(session.models, settings, target, setup.agent, dataset.cases)
    purse = Purse(session.budget, each, 0)
    plan = planned(purse, dataset, size, Wants(transfer=transfer.rollouts))
    guardrails = [
        *(replace(cheap, stage="finalist") for cheap in (SECRETS, LIMITS)),
        MUST_PASS,
        *setup.guardrails,
        *map(on_finalists, benchmark_gate.gates(session, target)),
    ]
    return Job(
        target=target,
        search=Given(target.base, after, plan),
        guardrails=Guardrails(target, guardrails),
        prover=prover,
        remarks=(
            transfer,
            partial(count_commands, session.note),
            partial(notice_one_reply, session.progress.note),
            *setup.remarks,
        ),
        publisher=None,
        plan=announced(replace(plan, alpha=prover.alpha()), settings, session.progress),
        dataset=dataset,
        evaluator=evaluator,
        agent=setup.agent,
    )
