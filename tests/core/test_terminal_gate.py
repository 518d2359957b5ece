"""The terminal gate, and the gates that a prompt change gets without asking."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from support.prompts import BUILDER, SOURCE
from support.releases import release
from support.server import Say, session_for

from evolution.core import benchmark_gate
from evolution.core.gates import terminal
from evolution.domain.candidate import Candidate
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.prompts.find import Sections
from evolution.skills import target as skills
from evolution.skills.find import find_skill
from evolution.system import sandbox
from evolution.system.folders import write_candidate
from evolution.system.sandbox import SYSTEM_PATH
from evolution.tools.find import load

TASKS = yaml.safe_load(terminal.TASKS.read_bytes())["tasks"]
SOLUTIONS = {task["task_input"]: task["solution"] for task in TASKS}
confined = pytest.mark.skipif(sandbox.why_unavailable() is not None, reason="no bubblewrap")


def memory_section(repo):
    return Sections.found(Settings(repo=repo)).target("MEMORY_GUIDANCE")


def saying(target, text, part="MEMORY_GUIDANCE"):
    return target.with_parts(target.base, {part: text})


def checks(ladder, candidate):
    return {check.guardrail: check for check in (gate(candidate) for gate in ladder)}


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task["id"])
def test_a_check_fails_until_its_task_is_done(task, tmp_path):
    def status(command):
        env = {"PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}"}
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)
        return done.returncode

    folder = tmp_path / "task"
    write_candidate(Candidate({k: v.encode() for k, v in task.get("files", {}).items()}), folder)
    assert status(task["check"]) != 0
    assert status(task["solution"]) == 0
    assert status(task["check"]) == 0


def test_default_gates_that_cannot_run_say_why_and_one_asked_for_stops_the_run(project, server):
    project.commit({BUILDER: SOURCE, "tests/test_shell.py": "def test_it(): 'A shell prompt.'"})
    target = memory_section(project.repo)
    with session_for(server, repo=project.repo) as session:
        found = checks(benchmark_gate.gates(session, target), saying(target, "New."))
    assert list(found) == ["tests", "terminal", "tblite-fast", "tblite", "yc-bench"]
    assert {check.status for check in found.values()} == {"not run"}
    assert "Hermes was not found" in found["terminal"].detail

    project.git("rm", "-q", "tests/test_shell.py")
    project.commit({})
    target = memory_section(project.repo)
    for asked in ({"benchmark_gate": ("terminal",)}, {"run_tests": True}):
        with session_for(server, repo=project.repo, **asked) as session, pytest.raises(InputError):
            benchmark_gate.gates(session, target)
    assert not server.requests


@pytest.mark.parametrize(
    ("section", "gate"),
    [("DEFAULT_AGENT_IDENTITY", "tblite-fast"), ("PLATFORM_HINTS.sms", "yc-bench")],
)
def test_a_benchmark_that_would_never_see_the_section_is_refused(section, gate, project, server):
    project.commit({BUILDER: SOURCE})
    target = Sections.found(Settings(repo=project.repo)).target(section)
    with (
        session_for(server, benchmark_gate=(gate,)) as session,
        pytest.raises(InputError, match="never see this change: its Hermes"),
    ):
        benchmark_gate.gates(session, target)


@confined
def test_the_repositorys_tests_guard_a_prompt_change_unless_declined(project, server):
    test = "from agent.prompt_builder import *\ndef test_it(): assert 'memory' in MEMORY_GUIDANCE\n"
    project.commit({BUILDER: SOURCE, "tests/test_prompt_builder.py": test})
    target = memory_section(project.repo)
    with session_for(server, agent_cmd="cat") as session:
        ladder = benchmark_gate.gates(session, target)
        assert checks(ladder, saying(target, "Use memory."))["tests"].status == "passed"
        found = checks(ladder, saying(target, "Forget."))
    assert found["tests"].status == "failed" and "another agent" in found["terminal"].detail

    with session_for(server, benchmark_gate=("none",)) as session:
        found = checks(benchmark_gate.gates(session, target), saying(target, "Forget."))
    assert {name: check.status for name, check in found.items()} == {
        "tests": "not run",
        "benchmarks": "not run",
    }


@pytest.fixture
def hermes(server, tmp_path, monkeypatch):
    """The real Hermes on two of the tasks. Its model solves them unless its prompt says not."""
    few = tmp_path / "tasks.yaml"
    few.write_text(yaml.safe_dump({"tasks": TASKS[:2]}))
    monkeypatch.setattr(terminal, "TASKS", few)
    tries = Counter()

    def model(request):
        if request.body["messages"][-1]["role"] == "tool":
            return "Done."
        is_first_task = request.user == TASKS[0]["task_input"]
        tries["Unlucky"] += "Unlucky" in request.everything and is_first_task
        is_unlucky = "Unlucky" in request.everything and is_first_task and tries["Unlucky"] == 1
        if is_unlucky or ("Never count" in request.everything and is_first_task):
            return "I would rather not."
        return Say(calls=[("terminal", {"command": SOLUTIONS[request.user]})])

    server.models["agent"] = model
    found = release("0.19.0")
    return {"repo": found.source, "hermes_python": str(found.python), "workers": 1}


@pytest.mark.slow
@confined
def test_a_section_that_loses_a_task_is_blocked_and_bad_luck_is_not(hermes, server):
    target = memory_section(hermes["repo"])
    with session_for(server, **hermes) as session:
        gate = benchmark_gate.gates(session, target)[1]
        assert not server.requests  # Unasked, it spends nothing until there is a finalist.
        harmful, harmless = gate(saying(target, "Never count.")), gate(saying(target, "Unlucky."))
    assert harmful.status == "failed" and "2 of 2 tasks before, 1 after" in harmful.detail
    assert harmful.detail.endswith("loses 1: count-errors")
    assert harmless.status == "passed" and "1 after" in harmless.detail

    server.requests.clear()
    with session_for(server, benchmark_gate=("terminal",), **hermes) as session:
        benchmark_gate.gates(session, target)
    assert not server.requests  # The baseline is kept.
    with session_for(server, max_rollouts=1, **hermes) as session:
        check = benchmark_gate.gates(session, target)[1](saying(target, "Fine."))
        assert session.budget.rollouts <= 1
    assert check.status == "not run" and "--max-rollouts" in check.detail


@pytest.mark.slow
@confined
def test_the_gate_runs_a_skill_and_a_tool_description(hermes, server, project):
    skill = skills.load(find_skill("triage", project.repo), print)
    tools = load(None, hermes["repo"], (), print)
    with session_for(server, benchmark_gate=("terminal",), **hermes) as session:
        gate = benchmark_gate.gates(session, skill)[1]
        assert gate(saying(skill, "Never count.\n", skills.BODY)).status == "failed"
        gate = benchmark_gate.gates(session, tools)[1]
        assert gate(saying(tools, "Never count.", "read_file")).status == "failed"
        assert gate(saying(tools, "Never count.", "web_search")).status == "not run"


@pytest.mark.slow
@confined
def test_a_baseline_that_passes_nothing_is_no_gate(hermes, server):
    server.models["agent"] = lambda request: "No."
    with (
        session_for(server, benchmark_gate=("terminal",), **hermes) as session,
        pytest.raises(InputError, match="passes no task"),
    ):
        benchmark_gate.gates(session, memory_section(hermes["repo"]))
