"""The job that is scored on cases: a search with its proof."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.core import benchmark_gate, dataset_builder, meaning
from evolution.core.changes.versions import review_gates
from evolution.core.constraints import PastedCases
from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.fitness import Grader
from evolution.core.guardrails import Guardrails
from evolution.core.must_pass import must_pass_check
from evolution.core.proof.looks import DEFAULT_REPEATS
from evolution.core.proof.paired import run_pairs
from evolution.core.proof.plan import NO_SKILL_SAMPLE, Plan, ProofSize, Wants
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Target, label_of
from evolution.domain.case import Case
from evolution.domain.check import Change, Check, Guardrail, on_finalists
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent, identity_of
from evolution.flow import resources
from evolution.flow.baselines import reuse_baseline
from evolution.flow.budgeting import Purse, announced, planned
from evolution.flow.first_look import (
    FirstLook,
    Repair,
    count_commands,
    notice_one_reply,
)
from evolution.flow.groundwork import evaluator_for, open_lab, publisher_for
from evolution.flow.job import Job, Remark
from evolution.flow.no_skill import sample_without
from evolution.flow.proving import PairedProver, has_a_fixed_proof
from evolution.flow.searching import CaseSearch
from evolution.flow.transfer import Transfer
from evolution.models.estimates import unit_costs
from evolution.search.brief import Proposer
from evolution.search.cuts import Cutter
from evolution.search.lab import Lab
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
    target, ledger = setup.target, Ledger(label_of(setup.target))
    method = setup.method or chosen_method(session.settings)
    dataset = _split(session, setup.cases, ledger)
    proposer = _proposer(session, setup, method, dataset.train)
    grader = setup.grader or Grader(session, setup.cases)
    evaluator = evaluator_for(session, target.base, dataset, setup.agent, grader)
    publisher = publisher_for(session, target)
    transfer = Transfer(session, evaluator, dataset, grader, setup.agent_for)
    guardrails = _guardrails(session, setup, evaluator, dataset)
    practice = dataset.train, dataset.val or dataset.train
    lab = open_lab(
        session, guardrails, evaluator, proposer, *practice, repairs=method.repairs, goal=setup.goal
    )
    prover, plan_now = _budgeted(session, setup, dataset, lab, method, transfer.rollouts)
    look = _first_look(session, setup, dataset, lab, method)
    splits = {case.question: case.split for case in dataset.cases if case.split}
    seal = partial(ledger.record_splits, splits)
    budget, progress, note = session.budget, session.progress, session.note
    return Job(
        target=target,
        search=CaseSearch(lab, method, plan_now, seal, look, partial(setup.objection, look)),
        guardrails=guardrails,
        prover=prover,
        remarks=(
            transfer,
            partial(resources.credit, setup.resources, budget, progress),
            *(
                [partial(sample_without, setup.absent, budget, progress, note)]
                if setup.absent
                else []
            ),
            partial(count_commands, note),
            partial(notice_one_reply, progress.note),
            *setup.remarks,
        ),
        publisher=publisher,
        plan=announced(plan_now(), session.settings, progress),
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


def _guardrails(
    session: Session, setup: Setup, evaluator: Evaluator, dataset: Dataset
) -> Guardrails:
    target = setup.target
    own = [
        Guardrail("finalist", partial(_practice_checks, session, evaluator, dataset)),
        *map(on_finalists, review_gates(target)),
        *setup.guardrails,
        # Last, since a baseline can take hours, and any other mistake should show before it.
        *map(on_finalists, benchmark_gate.gates(session, target)),
    ]
    return Guardrails.for_search(target, dataset.train + dataset.val, own)


def _budgeted(
    session: Session, setup: Setup, dataset: Dataset, lab: Lab, method: Method, for_transfer: int
) -> tuple[PairedProver, Callable[[], Plan]]:
    """A proof that fits the limits, and the plan, which follows what rollouts turn out to cost."""
    target, settings = setup.target, session.settings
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
        transfer=for_transfer,
        resources=len(setup.resources),
    )
    usual = purse.usual_rollouts and purse.usual_rollouts - wants.search - wants.no_skill
    size = ProofSize(
        dataset.holdout,
        settings.repeats,
        is_whole,
        usual,
        is_steady=session.models.is_greedy,
        seeks_no_worse=settings.objective == "shorter",
    )
    if settings.max_cost is not None:  # Cheaper rollouts buy no more repeats than were quoted.
        size = replace(size, most_repeats=planned(purse, dataset, size, wants).repeats)
    prover = PairedProver(session, lab.evaluator, target, size, for_transfer)
    alpha = prover.alpha()

    def plan_now() -> Plan:
        plan = planned(purse, dataset, size, wants)
        proposals = min(purse.proposals_paid_for(), method.proposals_within(lab, plan.search))
        proposals = 0 if plan.shortfall else proposals
        return replace(plan, alpha=alpha, proposals=proposals, extra_calls=method.extra_calls)

    return prover, plan_now


def _first_look(
    session: Session, setup: Setup, dataset: Dataset, lab: Lab, method: Method
) -> FirstLook:
    """Also takes over the baseline's rollouts that earlier searches paid for."""
    in_order = [*lab.train, *dataset.val] if method.validates_last else [*dataset.val, *lab.train]
    look = FirstLook(
        lab.settings, lab.progress, lab.evaluator, lab.base, in_order, dataset.cases, setup.repair
    )
    if not (setup.grader or session.settings.dry_run) and (identity := identity_of(setup.agent)):
        reuse_baseline(session, lab.evaluator, lab.base, in_order, identity)
    return look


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
    yield meaning.purpose_check(target, candidate, session.models, session.retry, session.journal)
    if marked := [case for case in practice if case.must_pass]:
        yield must_pass_check(run_pairs(evaluator, target.base, candidate, marked, DEFAULT_REPEATS))
