"""The tool-using example: each case can be passed, and none by doing nothing."""

import shlex
from pathlib import Path

import pytest
from support.server import session_for

from evolution.agents.command import CommandAgent
from evolution.cases.read import read_cases
from evolution.core.dataset_builder import split
from evolution.core.evaluator import Evaluator
from evolution.core.fitness import Grader
from evolution.core.soundness import why_unsound
from evolution.domain.candidate import Candidate
from evolution.domain.case import SCORING_FIELDS

EVALS = Path(__file__).parents[2] / "datasets" / "repo-chores" / "evals"


@pytest.fixture(scope="module")
def cases():
    return read_cases(EVALS, pytest.fail)


def test_the_cases_are_scored_by_assertions_and_are_enough_for_a_proof(cases):
    scored_by = {name for case in cases for name in SCORING_FIELDS if getattr(case, name)}
    holdout = split(cases, {}, print).holdout

    assert scored_by == {"asserts"}
    assert not any(case.rubrics for case in cases)
    assert len(cases) >= 90
    assert len({case.group or case.question for case in holdout}) >= 40


@pytest.mark.slow
def test_a_right_agent_passes_every_case_and_an_idle_one_none(cases, server):
    rows = (line.split("\t") for line in (EVALS / "solutions.txt").read_text().splitlines()[1:])
    solutions = {id_: turns for id_, *turns in rows}
    right = {
        said: command
        for case in cases
        for said, command in zip(
            (case.task_input, *case.follow_ups), solutions[case.id], strict=True
        )
    }
    branches = "".join(f"{shlex.quote(said)}) {command};;\n" for said, command in right.items())

    with session_for(server) as session:
        agent = CommandAgent(f'case "$(cat)" in {branches} esac; true', session)
        rollouts = Evaluator(session, agent, Grader(session, cases)).measure(Candidate({}), cases)
        unsound = [case.id for case in cases if why_unsound(session, case)]

    assert {c.id: r.feedback for c, r in zip(cases, rollouts, strict=True) if not r.passed} == {}
    assert unsound == []
