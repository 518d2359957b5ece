"""Jobs that are scored on cases: a search with its proof, or the proof alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.core import benchmark_gate, dataset_builder, meaning
from evolution.core.changes.versions import review_gates
from evolution.core.constraints import PastedCases
from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.fitness import Grader
from evolution.core.guardrails import (
    LIMITS,
    MUST_PASS,
    SECRETS,
    Change,
    Guardrail,
    Guardrails,
    on_finalists,
)
from evolution.core.must_pass import must_pass_check
from evolution.core.proof.interval import ALPHA
from evolution.core.proof.looks import DEFAULT_REPEATS
from evolution.core.proof.paired import run_pairs
from evolution.core.proof.plan import NO_SKILL_SAMPLE, Plan, ProofSize, Wants, reach
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Target, label_of
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent, identity_of
from evolution.flow import resources
from evolution.flow.baselines import reuse_baseline
from evolution.flow.budgeting import Purse, planned
from evolution.flow.first_look import (
    FirstLook,
    Repair,
    count_commands,
    notice_one_reply,
    watch_a_comparison,
)
from evolution.flow.groundwork import evaluator_for, open_lab, publisher_for
from evolution.flow.job import Job, Remark
from evolution.flow.proving import PairedProver, has_a_fixed_proof
from evolution.flow.remarks import sample_without
from evolution.flow.searching import CaseSearch, Given
from evolution.flow.transfer import Transfer
from evolution.models.estimates import unit_costs
from evolution.search.brief import Proposer
from evolution.search.cuts import Cutter
from evolution.search.method import Method
from evolution.search.methods import chosen_method
from evolution.search.proposers import chosen_proposer
from evolution.session import Session
from evolution.store.ledger import Ledger


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """What a phase brings to such a job."""

    target: Target
    cases: Sequence[Case]
    agent: Agent
    grader: Grades | None = None
    """Default: each case's own answer, check or rubric."""
    proposer: Proposer | None = None
    """Default: the one that the settings name."""
    is_proposer_named: bool = False
    """The user gave `proposer`, so it is asked even where cuts would need none."""
    method: Method | None = None
    """Default: the one that the settings name."""
    absent: Candidate | None = None
    """The target taken away, to show how the agent does without it."""
    goal: str | None = None
    """What the proposer is asked for. Default: what the objective says."""
    guardrails: Sequence[Guardrail] = ()
    remarks: Sequence[Remark] = ()
    resources: Sequence[str] = ()
    """The files and folders that may change. Of several, each is credited with its own gain."""
    agent_for: Callable[[Session], Agent] | None = None
    """The same agent over another session's model, for --transfer-model."""
    repair: Repair | None = None
    """Mends the worlds of written cases, if the skill's first commands go unanswered."""
    objection: Callable[[FirstLook], Verdict | None] = lambda _: None
    """May try the baseline on practice cases, and end the run before the search."""


def search_job(session: Session, setup: Setup) -> Job:
    target, settings, ledger = setup.target, session.settings, Ledger(label_of(setup.target))
    method = setup.method or chosen_method(settings)
    dataset = _split(session, setup.cases, ledger)
    proposer = _proposer(session, setup, method, dataset.train)
    grader = setup.grader or Grader(session, setup.cases)
    evaluator = evaluator_for(session, target.base, dataset, setup.agent, grader)
    publisher = publisher_for(session, target)
    transfer = Transfer(session, evaluator, dataset, grader, setup.agent_for)
    own = [
        Guardrail("finalist", partial(_practice_checks, session, evaluator, dataset)),
        *map(on_finalists, review_gates(target)),
        *setup.guardrails,
        # Last, since a baseline can take hours, and any other mistake should show before it.
        *map(on_finalists, benchmark_gate.gates(session, target)),
    ]
    guardrails = Guardrails.for_search(target, dataset.train + dataset.val, own)
    practice = dataset.train, dataset.val or dataset.train
    lab = open_lab(
        session, guardrails, evaluator, proposer, *practice, repairs=method.repairs, goal=setup.goal
    )

    # A guardrail on the holdout, such as that of each tool's rate, needs to see all of it.
    is_whole = any(guardrail.stage == "holdout" for guardrail in setup.guardrails)
    is_whole = is_whole or has_a_fixed_proof(session.journal)
    each = unit_costs(
        session.models, settings, target, setup.agent, dataset.cases, extra_calls=method.extra_calls
    )
    purse = Purse(session.budget, each, settings.iterations)
    wants = Wants(
        search=method.rollouts(lab),
        least_search=method.least(lab),
        no_skill=min(NO_SKILL_SAMPLE, len(dataset.holdout)) if setup.absent else 0,
        transfer=transfer.rollouts,
        resources=len(setup.resources),
    )
    usual = purse.usual_rollouts and purse.usual_rollouts - wants.search - wants.no_skill
    size = ProofSize(dataset.holdout, settings.repeats, is_whole, usual)
    if settings.max_cost is not None:  # Cheaper rollouts buy no more repeats than were quoted.
        size = replace(size, most_repeats=planned(purse, dataset, size, wants).repeats)
    prover = PairedProver(session, evaluator, target, size, transfer.rollouts)
    alpha = prover.alpha()

    def plan_now() -> Plan:
        plan = planned(purse, dataset, size, wants)
        proposals = min(purse.proposals_paid_for(), method.proposals_within(lab, plan.search))
        proposals = 0 if plan.shortfall else proposals
        return replace(plan, alpha=alpha, proposals=proposals, extra_calls=method.extra_calls)

    in_order = [*lab.train, *dataset.val] if method.validates_last else [*dataset.val, *lab.train]
    look = FirstLook(session, evaluator, target.base, in_order, dataset.cases, setup.repair)
    if not (setup.grader or settings.dry_run) and (identity := identity_of(setup.agent)):
        reuse_baseline(session, evaluator, target.base, in_order, identity)
    splits = {case.question: case.split for case in dataset.cases if case.split}
    return Job(
        target=target,
        search=CaseSearch(
            lab,
            method,
            plan_now,
            partial(ledger.record_splits, splits),
            look,
            partial(setup.objection, look),
        ),
        guardrails=guardrails,
        prover=prover,
        remarks=(
            transfer,
            partial(resources.credit, session, setup.resources),
            partial(sample_without, session, setup.absent),
            partial(count_commands, session),
            partial(notice_one_reply, session),
            *setup.remarks,
        ),
        publisher=publisher,
        plan=_announced(session, plan_now()),
        dataset=dataset,
        evaluator=evaluator,
        agent=setup.agent,
    )


def comparison_job(session: Session, setup: Setup, after: Candidate) -> Job:
    """`after` is a version that a person wrote. It meets all the cases, and gets no branch."""
    target, settings = setup.target, session.settings
    dataset = dataset_builder.all_held_out(setup.cases, session.note)
    grader = setup.grader or Grader(session, setup.cases)
    evaluator = evaluator_for(session, target.base, dataset, setup.agent, grader, given=after)
    watch_a_comparison(session, evaluator, [target.base, after], len(dataset.holdout))
    transfer = Transfer(session, evaluator, dataset, grader, setup.agent_for)
    size, compared = ProofSize(dataset.holdout, settings.repeats, True), target.base.id + after.id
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
            partial(count_commands, session),
            partial(notice_one_reply, session),
            *setup.remarks,
        ),
        publisher=None,
        plan=_announced(session, replace(plan, alpha=prover.alpha())),
        dataset=dataset,
        evaluator=evaluator,
        agent=setup.agent,
    )


def _split(session: Session, cases: Sequence[Case], ledger: Ledger) -> Dataset:
    dataset = dataset_builder.split(cases, ledger.splits(), session.note)
    if not dataset.train:
        raise InputError(
            f"None of the {len(dataset.cases)} cases is left for training. Add cases, or give "
            "some `split: train`. Cases of one group, and near-duplicates, stay together."
        )
    if not dataset.val:
        session.note("No case is left for validation, so training cases choose the finalist.")
    sizes = len(dataset.train), len(dataset.val), len(dataset.holdout)
    session.progress.note("Cases: {} train, {} val, {} holdout.".format(*sizes))
    return dataset


def _proposer(session: Session, setup: Setup, method: Method, train: Sequence[Case]) -> Proposer:
    settings = session.settings
    if settings.objective != "shorter" or not method.takes_proposer_cmd:
        return setup.proposer or chosen_proposer(session, setup.target)
    is_named = settings.proposer_cmd or settings.optimizer_model or setup.is_proposer_named
    other = (setup.proposer or chosen_proposer(session, setup.target)) if is_named else None
    return Cutter(setup.target, train, other)


def _announced(session: Session, plan: Plan) -> Plan:
    if plan.alpha < ALPHA:
        session.progress.note(
            f"This proof shares an error allowance with others, so it is tested at {plan.alpha:.2%}"
            ". New held-out cases would allow more."
        )
    session.progress.note(reach(session.settings, plan))
    session.progress.update(planned=plan.total)
    return plan


def _practice_checks(
    session: Session, evaluator: Evaluator, dataset: Dataset, change: Change
) -> Iterator[Check]:
    """Cheapest first."""
    target, candidate, practice = change.target, change.candidate, dataset.train + dataset.val
    # A proposer that has read the holdout spoils the proof, even if the copy was pruned.
    pasted = PastedCases(target, dataset.cases)
    if pasted.first_in(candidate) or pasted.first_in(change.unpruned or candidate):
        yield Check("pasted_case", "failed", "it holds the text of a held-out case")
    cuts_wanted = session.settings.objective == "shorter"
    yield meaning.meaning_check(target, candidate, practice, cuts_wanted)
    yield meaning.purpose_check(session, target, candidate)
    if marked := [case for case in practice if case.must_pass]:
        yield must_pass_check(run_pairs(evaluator, target.base, candidate, marked, DEFAULT_REPEATS))
