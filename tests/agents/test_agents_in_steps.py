import json
import threading

import pytest
from support.project import SKILL, route
from support.server import Fail, Say, session_for

from evolution.agents.built_in import built_in_agent
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import BudgetSpent, CallError


def attempt(session, folder, files=None, task=None, toolsets=()):
    candidate = Candidate({k: v.encode() for k, v in ({"a.md": "RULES"} | (files or {})).items()})
    agent = built_in_agent(session, lambda c: b"+".join(c.files.values()).decode(), toolsets)
    return agent(task or Task("the request"), candidate, folder)


def is_review(request):
    return "APPROVED" in request.system


def is_planning(request):
    return '"delegate"' in request.system


def delegate(*tasks, agent="worker"):
    return json.dumps({"delegate": [{"agent": agent, "task": task} for task in tasks]})


def step_of(request):
    return request.user.rpartition("Do only this: ")[2]


def test_refine_revises_until_its_review_approves_and_meters_every_call(server, tmp_path):
    def model(request):
        if is_review(request):
            return "Fine.\n**APPROVED**" if "second" in request.user else "Not approved. Say more."
        return "second" if "Say more" in request.user else "first"

    server.models["agent"] = model
    with session_for(server, agent="refine") as session:
        reply = attempt(session, tmp_path, {"p/refine.md": "BE STRICT"})

    assert reply.text == "second"
    assert len(server.requests) == session.budget.calls["agent"] == 4
    assert reply.usage.tokens == session.budget.usage["agent"].tokens
    assert ["BE STRICT" in r.system for r in server.requests] == [False, True, False, True]
    assert all(request.system.startswith("RULES") for request in server.requests)


@pytest.mark.parametrize(("varies", "calls"), [(True, 7), (False, 3)])
def test_refine_stops_though_never_approved(server, tmp_path, varies, calls):
    server.models["agent"] = lambda request: f"text {varies and len(server.requests)}"
    with session_for(server, agent="refine") as session:
        attempt(session, tmp_path)

    assert len(server.requests) == calls


def test_a_failed_review_is_retried_alone_and_then_is_an_error(server, tmp_path):
    server.models["agent"] = lambda request: Fail(400) if is_review(request) else "draft"
    with session_for(server, agent="refine") as session, pytest.raises(CallError):
        attempt(session, tmp_path)

    assert list(map(is_review, server.requests)) == [False, True, True, True]


def test_independent_steps_run_together_and_a_later_round_gets_their_results(server, tmp_path):
    together = threading.Barrier(2, timeout=30)

    def model(request):
        if is_planning(request):
            rounds = [delegate("left", "right"), delegate("join"), "the end"]
            return rounds[request.user.count("## Round")]
        if step_of(request) == "join":
            return f"joined {request.user.count('result of')}"
        together.wait()
        return f"result of {step_of(request)}"

    server.models["agent"] = model
    with session_for(server, agent="planner") as session:
        reply = attempt(session, tmp_path)

    assert reply.text == "the end"
    assert session.budget.calls["agent"] == 6
    assert reply.usage.tokens == session.budget.usage["agent"].tokens
    plan = (tmp_path / "plan.md").read_text()
    assert all(text in plan for text in ("the request", "worker: left", "joined 2", "the end"))


@pytest.mark.parametrize("workers", [1, 2])
def test_planners_on_every_worker_finish_within_the_limit_on_calls(server, tmp_path, workers):
    under_way, most = [], []

    def model(request):
        under_way.append(1)
        most.append(len(under_way))
        threading.Event().wait(0.02)
        under_way.pop()
        return delegate(*"abcd") if is_planning(request) and "Round" not in request.user else "done"

    server.models["agent"] = model
    with session_for(server, agent="planner", workers=workers) as session:
        planners = [session.workers.submit(attempt, session, tmp_path / name) for name in "xy"]
        assert [planner.result(60).text for planner in planners] == ["done", "done"]

    assert len(most) == 12 and max(most) <= workers


def test_each_sub_agent_has_its_own_prompt_and_a_bad_round_is_sent_back(server, tmp_path):
    rounds = iter(
        [delegate("x", agent="nobody"), '{"delegate": [', delegate("x", agent="sums"), "4"]
    )
    server.models["agent"] = lambda request: next(rounds) if is_planning(request) else "four"
    files = {"planner.md": "PLAN WELL", "agents/sums.md": "Adds.\nCARRY", "agents/art.md": "Draws."}
    with session_for(server, agent="planner") as session:
        assert attempt(session, tmp_path, files).text == "4"

    first, *_, step, last = server.requests
    assert "PLAN WELL" in first.system and "- sums: Adds." in first.system
    assert "CARRY" not in first.everything
    assert step.system == "RULES" and "CARRY" in step.user and "Draws" not in step.user
    assert "must be one of: art, sums" in last.user and "must be a JSON list" in last.user


def test_sub_agents_use_tools_and_the_cases_own_plan_is_kept(server, tmp_path):
    def model(request):
        if is_planning(request):
            return "done" if "Round 1" in request.user else delegate("write it")
        if "Wrote" in request.everything:
            return "written"
        return Say(calls=[("write_file", {"path": "made.txt", "content": "hello"})])

    server.models["agent"] = model
    (tmp_path / "plan.md").write_text("mine")
    with session_for(server, agent="planner") as session:
        reply = attempt(session, tmp_path, task=Task("go", {"plan.md": "mine"}), toolsets=["file"])

    assert [call.name for call in reply.tool_calls] == ["write_file"]
    assert (tmp_path / "made.txt").read_text() == "hello"
    assert (tmp_path / "plan.md").read_text() == "mine"
    assert "written" in (tmp_path / "planner-plan.md").read_text()


def test_a_planner_that_never_ends_is_stopped_by_rounds_or_by_cost(server, tmp_path):
    def model(request):
        return "at last" if "No round is left" in request.user else delegate("again")

    server.models = {"agent": model, "gpt-4o": model}
    with session_for(server, agent="planner") as session:
        assert attempt(session, tmp_path).text == "at last"
    assert len(server.requests) == 21

    priced = {"eval_model": "openai/gpt-4o", "max_cost": 0.01, "max_tokens": 50}
    with session_for(server, agent="planner", **priced) as session, pytest.raises(BudgetSpent):
        attempt(session, tmp_path)
    assert 1 < len(server.to("gpt-4o")) < 21 and session.budget.spent_usd <= 0.01


def test_a_skill_is_proved_under_refine_which_never_sees_an_answer(project, server):
    server.models["agent"] = lambda request: "APPROVED" if is_review(request) else route(request)
    flags = "--agent", "refine", "--iterations", "2", "--repeats", "1"
    ran = project.evolve_skill(*server.flags(eval="agent"), *flags, agent=None)

    assert ran.result["verdict"] == "improved"
    assert ran.result["agent"].startswith("refine over openai/agent")
    usage = ran.result["usage"]
    assert usage["by_role"]["agent"]["calls"] == len(server.requests) == 2 * usage["rollouts"]
    untaught = [r for r in server.requests if SKILL in r.system and "goes to" not in r.system]
    assert untaught and not any("south" in request.everything for request in untaught)
