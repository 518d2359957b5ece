"""Mechanisms borrowed from published methods. Each names the seams where it is not plain."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from evolution.search import population
from evolution.search.lab import Lab
from evolution.search.loop import Seams
from evolution.search.method import Method
from evolution.search.published import agentdescent, archive, darwinx, gates, recipes, sampling
from evolution.search.published.agentdescent import AGENTDESCENT, Merger
from evolution.search.published.recipe import Recipe
from evolution.search.published.shaping import (
    additions,
    first_edits,
    last_lessons,
    new_lessons,
    shaped_by,
)
from evolution.search.seams import PLAIN

STEPWISE = replace(PLAIN, schedules=("serial",))
"""Each step reads what the last one left."""
AUTOGENESIS = replace(STEPWISE, sample=sampling.one_failure, screen=gates.helps_own_cases)
UNGATED = replace(STEPWISE, accept=gates.always, kept_back=gates.one_validation)
ARCHIVE = replace(population.ARCHIVE, screen=None, schedules=("serial", "rounds", "barrier-free"))


def _rollouts(own: int, validations: float) -> Callable[[Lab], int]:
    """For each proposal: rollouts of training cases, and passes over the validation cases."""

    def estimate(lab: Lab) -> int:
        each = own + validations * len(lab.val)
        return round(2 * len(lab.val) + lab.settings.iterations * each)

    return estimate


def _fused_rollouts(lab: Lab) -> int:
    """The cards that wait together share one validation."""
    lanes = 1 if lab.settings.schedule == "serial" else lab.settings.workers
    return _rollouts(6, min(0.65, 1.4 / lanes))(lab)


def _repeated_rollouts(lab: Lab) -> int:
    return _rollouts(13, 0.7 if lab.adviser.models.is_greedy else 1.2)(lab)


def _record(*, search: Seams, **fields: Any) -> Method:
    steps = search.propose.steps if isinstance(search.propose, Recipe) else ()
    fields.setdefault("extra_calls", len(steps))
    return Method(search=search, **fields)


_method = partial(_record, objectives=("score",), rollouts=_rollouts(6, 1))
_autogenesis = partial(_method, rollouts=_rollouts(6, 0.5), needs_guidance=True)
_agentdescent = partial(_method, rollouts=_fused_rollouts, finalists=agentdescent.stable_versions)
_ungated = partial(_method, rollouts=_rollouts(6, 0), finalists=gates.validated_heads)

PUBLISHED = (
    _agentdescent(
        name="agentdescent",
        summary="Parallel edits as evidence cards, fused and put to a Beta test. Drops stale ones.",
        search=AGENTDESCENT,
    ),
    _agentdescent(
        name="agentdescent-reflective",
        summary="As agentdescent, but a stale edit is always rebased and checked again.",
        search=replace(AGENTDESCENT, combine=Merger(agentdescent.reflective)),
    ),
    _agentdescent(
        name="agentdescent-full",
        summary="As agentdescent, but a stale edit is rebased unchecked.",
        search=replace(AGENTDESCENT, combine=Merger(agentdescent.full)),
    ),
    _method(
        name="darwinx",
        summary="A child must extend what its parent solves. Complementary lineages are merged.",
        search=darwinx.DARWINX,
        rollouts=_repeated_rollouts,
        extra_calls=1,  # The teacher is asked once for a case, and not about every one.
        finalists=darwinx.confirmed_versions,
    ),
    _autogenesis(
        name="reflection",
        summary="Autogenesis: reflects on one failure, remembering earlier reflections.",
        search=replace(AUTOGENESIS, propose=recipes.REFLECTION),
    ),
    _method(
        name="textgrad",
        summary="A variant of hill climbing: a critique comes before each edit, and ties are kept.",
        search=replace(STEPWISE, propose=recipes.TEXTGRAD, accept=gates.no_loss_on_val),
        needs_guidance=True,
    ),
    _autogenesis(
        name="grpo",
        summary="A variant of reflection: shows four rollouts of a case, with their advantages.",
        search=replace(AUTOGENESIS, sample=sampling.one_group, propose=recipes.GRPO),
    ),
    _autogenesis(
        name="reinforce++",
        summary="A variant of reflection: shows one rollout's reward, less a penalty for drift.",
        search=replace(AUTOGENESIS, propose=recipes.REINFORCE),
    ),
    _ungated(
        name="ace",
        summary="A playbook that only grows, by lessons unlike those that it has. No score gate.",
        search=replace(UNGATED, propose=recipes.ACE, combine=shaped_by(new_lessons)),
    ),
    _method(
        name="evoskill",
        summary="One new ability from a batch of failures, over a frontier of five.",
        search=replace(
            ARCHIVE,
            sample=sampling.only_failures,
            propose=recipes.EVOSKILL,
            accept=archive.keep_top,
        ),
    ),
    _method(
        name="skillopt",
        summary="A shrinking number of edits a step, for a strict gain. Remembers refused edits.",
        search=replace(STEPWISE, propose=recipes.SKILLOPT, combine=shaped_by(first_edits)),
    ),
    _method(
        name="adas",
        summary="The proposer sees every design with its fitness, and revises its idea twice.",
        search=replace(ARCHIVE, propose=recipes.ADAS),
        needs_guidance=True,
    ),
    _method(
        name="dgm",
        summary="Keeps all, draws parents by score and few children, and scores in stages.",
        search=replace(
            ARCHIVE,
            select=archive.by_score_and_few_children,
            accept=archive.keep_staged,
            kept_back=gates.one_validation,
        ),
        finalists=gates.validated_heads,
    ),
    _method(
        name="openevolve",
        summary="Three islands of elites, by length and variety, with migration.",
        search=replace(ARCHIVE, select=archive.from_an_island, propose=recipes.OPENEVOLVE),
    ),
    _method(
        name="era",
        summary="Tree search: the parent has the best rank, plus a bonus for few visits.",
        search=replace(ARCHIVE, select=archive.flat_puct),
    ),
    _method(
        name="aflow",
        summary="A soft draw among the best four. The proposer sees what was tried on that parent.",
        search=replace(ARCHIVE, select=archive.soft_top_four, propose=recipes.AFLOW),
    ),
    _ungated(
        name="self-refine",
        summary="Feedback, then a rewrite, until the feedback finds nothing. No score gate.",
        search=replace(UNGATED, propose=recipes.SELF_REFINE),
        needs_guidance=True,
    ),
    _ungated(
        name="reflexion",
        summary="Each failure becomes a lesson, and only the last three stay. No score gate.",
        search=replace(
            UNGATED,
            sample=sampling.one_failure,
            propose=recipes.REFLEXION,
            combine=shaped_by(last_lessons),
        ),
    ),
    _ungated(
        name="voyager",
        summary="Adds a procedure for one goal, in up to four tries, if a rerun passes.",
        search=replace(
            UNGATED,
            sample=sampling.same_goal_again,
            propose=recipes.VOYAGER,
            combine=shaped_by(additions),
            accept=gates.passes_own_cases,
        ),
    ),
)
