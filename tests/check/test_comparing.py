import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import runs
from support.checks import findings, kinds, prose, run, skill_text, write
from support.project import AGENT, DOCKS, HEAD, RULES, case, route

from evolution.domain.settings import Settings

GATES = Path(__file__).parents[2] / "gates"
SKILL, EVALS = "skills/triage/SKILL.md", "skills/triage/evals/cases.jsonl"
WHOLE = HEAD + RULES + prose("padding", 9)
WRONG = WHOLE.replace("goes to ", "goes to x")
ONE_WRONG = WHOLE.replace("to west", "to east")
WITH_AGENT = "--agent-cmd", AGENT


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


CASES = [
    {**case(n, id=f"c{n}"), "task_input": f"{topic} {prose(n, 1)}"}
    for n, topic in enumerate([*DOCKS, *DOCKS][:7])
]


@pytest.fixture
def repo(project):
    project.commit({SKILL: WHOLE, EVALS: lines(CASES)})
    return project.repo


def test_one_broken_case_is_named_and_fails_only_the_strict_mode(repo):
    write(repo, {SKILL: ONE_WRONG})

    [found] = findings(repo, "--base", "HEAD", *WITH_AGENT)

    assert (found["finding"], found["level"]) == ("regressed", "warning")
    assert set(re.findall(r"(?<![\w-])c\d\b", found["detail"])) == {"c3"}
    assert "7 cases" in found["detail"] and "runs before and 0 after" in found["detail"]
    run(repo, "--base", "HEAD", *WITH_AGENT, "--fail-on", "unproven", status=3)
    assert kinds(repo, "--base", "HEAD", "--fail-on", "unproven") == [
        ("triage", "unproven", "error")
    ]


def test_a_change_cannot_rewrite_the_cases_that_judge_it(repo):
    bent = [{**row, "expected": f"x{row['expected']}"} for row in CASES[:6]]
    write(repo, {SKILL: WRONG, EVALS: lines(bent)})

    found = {f["finding"]: f for f in findings(repo, "--base", "HEAD", *WITH_AGENT)}

    assert found["regressed"]["level"] == "error"
    assert "git -C" in found["regressed"]["detail"]
    assert re.match(
        r"Cases removed: c6 .* Cases altered: c0 .*c5", found["cases_changed"]["detail"]
    )


def test_a_cut_passes_when_the_cases_do_no_worse_but_not_on_cases_of_its_own(project, repo):
    write(repo, {SKILL: HEAD + RULES})

    assert kinds(repo, "--base", "HEAD") == [("triage", "lost_content", "error")]
    assert kinds(repo, "--base", "HEAD", *WITH_AGENT) == [("triage", "lost_content", "warning")]

    (repo / EVALS).unlink()
    project.commit({SKILL: WHOLE})
    write(repo, {SKILL: HEAD + RULES, EVALS: lines([{**CASES[0], "check": f"touch {repo}/ran"}])})
    assert ("triage", "lost_content", "error") in kinds(repo, "--base", "HEAD", *WITH_AGENT)
    assert not (repo / "ran").exists()


def test_a_comparison_that_a_limit_stops_is_no_pass(repo):
    write(repo, {SKILL: WHOLE + "One more line.\n"})

    stopped = run(
        repo,
        "--base",
        "HEAD",
        *WITH_AGENT,
        "--max-rollouts",
        3,
        "--junit",
        repo / "j.xml",
        status=1,
    )

    assert "not_compared" in stopped.stdout and stopped.stdout.endswith("this is no pass.\n")
    assert 'errors="1"' in (repo / "j.xml").read_text()


def test_a_measured_loss_stays_without_being_paid_for_again(tmp_path):
    home, log = tmp_path / "installed", tmp_path / "log"
    counted = "--agent-cmd", f"echo >> {log}; {AGENT}"
    write(home, {SKILL: WHOLE, EVALS: lines(CASES)})
    run(home)
    write(
        home, {SKILL: WHOLE.replace("south", "up").replace("north", "down").replace("east", "in")}
    )

    [found] = findings(home, "--base", "last", *counted)
    rollouts = len(log.read_text())

    assert (found["finding"], found["level"]) == ("regressed", "error")
    assert found["detail"].endswith("--undo triage")
    run(home)
    assert findings(home, "--base", "last", *counted) == findings(home, "--base", "last") == [found]
    assert len(log.read_text()) == rollouts
    run(home, "--undo", "triage")
    assert findings(home, "--base", "last") == []


def test_a_description_that_takes_a_neighbours_requests_fails(project, server):
    asked = [{"task_input": f"refund {prose(n, 1)}", "expected": "ok"} for n in range(3)]
    refunds = skill_text("refunds", description="Give money back.")
    project.commit(
        {"skills/refunds/SKILL.md": refunds, "skills/refunds/evals/a.jsonl": lines(asked)}
    )
    server.models["m"] = lambda request: "triage" if "triage: Anything" in request.system else "no"
    flags = "--base", "HEAD", "--eval-model", "openai/m", "--api-base", server.url
    before = project.skill.read_text()

    project.skill.write_text(before.replace("Route parcels.", "Route any parcels."))
    assert findings(project.repo, *flags) == []
    project.skill.write_text(before.replace("Route parcels.", "Anything about parcels or money."))
    [found] = findings(project.repo, *flags)

    assert (found["finding"], found["level"]) == ("regressed", "error")
    assert "refunds's evals/a.jsonl" in found["detail"]


@pytest.mark.parametrize("base", ["HEAD", "last"])
def test_a_new_skill_may_take_only_the_requests_of_one_that_it_replaces(
    project, repo, server, base
):
    server.models["m"] = lambda request: "greedy" if "greedy: Anything" in request.system else "no"
    flags = "--base", base, "--eval-model", "openai/m", "--api-base", server.url
    run(repo)

    write(repo, {"skills/modest/SKILL.md": skill_text("modest")})
    assert kinds(repo, *flags, "--fail-on", "unproven") == []
    write(repo, {"skills/greedy/SKILL.md": skill_text("greedy", description="Anything at all.")})
    [found] = findings(repo, *flags)

    assert (found["skill"], found["finding"], found["level"]) == ("greedy", "regressed", "error")
    assert "triage's c0" in found["detail"] and "it: delete " in found["detail"]
    assert findings(repo, "--base", base) == ([found] if base == "last" else [])
    if base == "HEAD":
        shutil.rmtree(repo / "skills/triage")
        assert kinds(repo, *flags) == [("triage", "lost_content", "warning")]


@pytest.fixture
def with_evolve(tmp_path, monkeypatch):
    write(tmp_path, {"bin/evolve": f'#!/bin/sh\nexec {sys.executable} -m evolution "$@"\n'})
    (tmp_path / "bin/evolve").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")


@pytest.mark.slow
def test_the_workflows_step_fails_on_a_worse_skill_until_it_is_accepted(
    project, repo, server, with_evolve
):
    job = yaml.safe_load((GATES / "check.yml").read_text())["jobs"]["check"]
    [step] = (step for step in job["steps"] if step.get("name") == "Check")
    project.commit({SKILL: WRONG})
    server.models["m"] = route
    env = os.environ | {"BASE": "HEAD^", "RUNNER_TEMP": str(project.folder), "AGENT": ""}
    env |= {"OPENAI_BASE_URL": server.url}

    def status(**more):
        return subprocess.run(["bash", "-ec", step["run"]], cwd=repo, env=env | more).returncode

    assert status(MODEL="openai/m", ACCEPT="false") == 3
    assert "regressed" in (project.folder / "skills.xml").read_text()
    project.commit({SKILL: HEAD})
    assert status(MODEL="", ACCEPT="true") == 0


def test_the_workflow_installs_a_committed_wheel_or_says_how_to_get_one(tmp_path):
    steps = yaml.safe_load((GATES / "check.yml").read_text())["jobs"]["check"]["steps"]
    [script] = (step["run"] for step in steps if step.get("name") == "Install evolution")

    def installed(source):
        command = ["bash", "-ec", f'pip() {{ echo "$@"; }}\n{script}']
        env = os.environ | {"EVOLUTION_SOURCE": source}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout.strip()

    status, said = installed("")
    assert status == 1 and said.startswith("::error ") and "pip wheel" in said
    write(tmp_path, {".github/evolution-1-py3-none-any.whl": ""})
    assert installed("") == (0, "install .github/evolution-1-py3-none-any.whl")
    assert installed("git+URL") == (0, "install git+URL")


@pytest.mark.slow
def test_the_hook_refuses_a_gutted_skill(project, repo, with_evolve, monkeypatch):
    shutil.copy(GATES / "pre-commit", repo / ".git/hooks")

    with pytest.raises(subprocess.CalledProcessError) as refused:
        project.commit({SKILL: HEAD + "Guess."})
    assert b"lost_content" in refused.value.stderr and b"EVOLVE_ACCEPT=" in refused.value.stderr
    monkeypatch.setenv("EVOLVE_ACCEPT", "triage")
    project.commit({})


@pytest.mark.slow
def test_the_hook_checks_what_is_staged(project, repo, with_evolve):
    shutil.copy(GATES / "pre-commit", repo / ".git/hooks")
    write(repo, {SKILL: HEAD + "Guess."})
    project.git("add", SKILL)
    write(repo, {SKILL: WHOLE + "Be kind.\n", "skills/draft/SKILL.md": "No header."})

    with pytest.raises(subprocess.CalledProcessError) as refused:
        project.git("commit", "-m", "Gut")
    project.git("commit", "-am", "Add a line")

    assert b"triage: lost_content (skills/triage/SKILL.md" in refused.value.stderr
    assert project.git("status", "--porcelain").split() == [b"??", b"skills/draft/"]
    assert not (repo / ".git/worktrees").exists()


def test_a_cut_that_a_search_proved_is_no_loss(project, tmp_path):
    home, lean = tmp_path / "installed", HEAD + RULES
    write(home, {SKILL: lean + "\n" + prose("padding", 9)})
    run(home)
    flags = {"agent_cmd": AGENT, "objective": "shorter", "margin": 0.6, "iterations": 3}
    settings = Settings(repo=home, dataset_path=str(project.cases), **flags)

    result = runs.evolve("skill", "triage", {"skill": "triage"}, settings)

    assert result["verdict"] == "shorter", result["summary"]
    write(home, {SKILL: lean + "Another cut.\n"})
    assert kinds(home, "--base", "last") == [("triage", "lost_content", "error")]
    shutil.copy(Path(result["out"], "candidate/SKILL.md"), home / SKILL)
    assert kinds(home, "--base", "last") == [("triage", "lost_content", "warning")]
    assert kinds(home, "--base", "last") == []
