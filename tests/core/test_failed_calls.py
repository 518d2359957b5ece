"""A call that fails or is stopped says nothing of the candidate."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.server import session_for

from evolution.agents.command import CommandAgent
from evolution.core.fitness import Grader
from evolution.core.must_pass import must_pass_check
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Task
from evolution.domain.errors import BudgetSpent, CallError, RunError
from evolution.domain.rollout import Pair, Reply, Rollout


def test_a_check_that_is_stopped_with_the_run_is_no_failed_case(server, tmp_path):
    case = Case(task_input="?", check="touch started; sleep 60")
    with ThreadPoolExecutor(1) as pool, session_for(server) as session:
        grading = pool.submit(Grader(session, [case]), case, Reply(""), tmp_path)
        while not ((tmp_path / "started").exists() or grading.done()):
            time.sleep(0.01)

    with pytest.raises(RunError, match="stopped"):
        grading.result()


@pytest.mark.parametrize("before", [(1, None, None), (None, None, None)])
def test_the_baselines_failed_calls_do_not_excuse_a_broken_must_pass_case(before):
    def rollouts(scores):
        facts = {"candidate_id": "", "case_key": "", "feedback": "", "seconds": 0, "repeat": 0}
        return tuple(Rollout(**facts, reply=Reply(""), score=score) for score in scores)

    case = Case(task_input="?", must_pass=True)

    assert must_pass_check([Pair(case, rollouts(before), rollouts((0, 0, 0)))]).status == "failed"
    assert must_pass_check([Pair(case, rollouts(before), rollouts((1, 1, 0)))]).status == "passed"


def test_a_trace_that_says_triggered_in_words_is_an_error_and_no_miss(server, tmp_path):
    command = """echo '{"triggered": "false"}' > "$EVOLVE_TRACE\""""
    with session_for(server) as session, pytest.raises(CallError, match="true or false"):
        CommandAgent(command, session)(Task("?"), Candidate({}), tmp_path)


def test_what_a_failed_command_says_it_spent_counts_against_the_limit(server, tmp_path):
    command = """echo '{"cost_usd": 0.4}' > "$EVOLVE_TRACE"; exit 1"""
    with session_for(server, max_cost=1.0) as session:
        agent = CommandAgent(command, session)
        for error in (CallError, CallError, BudgetSpent):
            with pytest.raises(error):
                agent(Task("?"), Candidate({}), tmp_path)

    assert session.budget.usage["agent"].cost_usd == pytest.approx(0.8)
