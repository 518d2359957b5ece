"""Hard limits, faults in the user's commands, and resuming."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from support.project import AGENT, LEARNER, RULES, cases, route
from support.server import session_for

from evolution.core.proof.interval import lower_bound
from evolution.system import process


def counting(project, agent=AGENT):
    log = project.new_path("calls")
    log.touch()
    return f"echo >> {log}; {agent}", lambda: len(log.read_text())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(
    ("limit", "verdict"), [(10, "unproven"), (37, "improved"), (90, "improved")]
)
def test_max_rollouts_is_never_passed_and_the_proof_comes_first(project, limit, verdict):
    agent, calls = counting(project)
    ran = project.evolve_skill(
        "--max-rollouts", limit, agent=agent, proposer=project.appending(RULES)
    )
    assert ran.verdict == (verdict, "budget" if verdict == "unproven" else None)
    assert ran.result["usage"]["rollouts"] == calls() <= limit


def test_max_cost_is_never_passed(project, server):
    server.models["gpt-4o"] = route
    flags = *server.flags(eval="gpt-4o"), "--max-tokens", 16, "--max-cost", 0.012, "--repeats", 1

    ran = project.evolve_skill(
        *flags, "--iterations", 50, agent=None, proposer="echo Hm $$ >> SKILL.md"
    )

    assert ran.verdict == ("unproven", "budget")
    assert 0.003 < ran.result["usage"]["cost_usd"] <= 0.012  # The rest is kept for the proof.
    assert ran.result["usage"]["rollouts"] == len(server.requests)


def test_max_cost_needs_a_price(project, server):
    model = project.evolve_skill(
        *server.flags(eval="unlisted"), "--max-cost", 1, agent=None, status=2
    )
    command = project.evolve_skill("--max-cost", 1, status=2)
    assert "no price is known" in model.stderr and "no price is known" in command.stderr


def test_a_command_can_report_its_cost(project):
    agent, calls = counting(project, f"""echo '{{"cost_usd": 0.01}}' > "$EVOLVE_TRACE"; {AGENT}""")
    ran = project.evolve_skill("--max-cost", 0.7, "--repeats", 1, agent=agent)
    assert ran.verdict == ("improved", None)
    assert ran.result["usage"]["cost_usd"] == pytest.approx(calls() / 100)
    assert calls() <= 70


def test_a_candidate_cannot_win_by_crashing(project):
    project.write_cases(cases(holdout=6))
    crashes = (
        'read -r a b c d n e; grep -q goes "$EVOLVE_CANDIDATE/SKILL.md" && [ $n = 0017 ] && exit 1'
    )
    agent = f'{crashes}; echo "$a" | ({AGENT})'

    ran = project.evolve_skill("--repeats", 1, agent=agent)

    assert ran.result["proof"]["failed_rollouts"] == 1
    assert "A rollout failed, so it has no score: --agent-cmd" in ran.stderr
    assert ran.result["scores"]["holdout"]["after"] == pytest.approx(5 / 6)
    assert ran.result["proof"]["low"] < lower_bound([1] * 6)


def test_a_hung_rollout_is_ended_with_its_children(project):
    pids = project.folder / "pids"
    ran = project.evolve_skill(
        "--timeout", 0.2, agent=f"sleep 60 & echo $! >> {pids}; wait", status=1
    )
    assert "timed out" in ran.stderr
    assert not any(map(is_running, pids.read_text().split()))


def test_a_failing_proposer_fails_the_run(project):
    ran = project.evolve_skill(proposer="echo broken >&2; exit 3", status=1)
    assert "status 3: broken" in ran.stderr


def test_a_check_that_cannot_run_is_no_failed_case(project):
    project.write_cases([row | {"check": "no-such-checker"} for row in cases()])
    assert "`check` cannot run" in project.evolve_skill(status=2).stderr


@pytest.mark.parametrize(
    ("stop", "after"), [(signal.SIGINT, 12), (signal.SIGKILL, 12), (signal.SIGKILL, 40)]
)
def test_a_stopped_run_resumes_and_pays_for_nothing_twice(project, stop, after):
    proposals, log, hold = (project.folder / name for name in ("proposals", "log", "hold"))
    waits = f"while [ -e {hold} ] && [ $(wc -l < {log}) -gt {after} ]; do sleep 0.05; done"
    parts = {
        "agent": f"echo >> {log}; {waits}; {AGENT}",
        "proposer": f"echo >> {proposals}; {project.python(LEARNER)}",
    }
    unbroken = project.evolve_skill("--workers", 1, **parts).result
    paid = len(log.read_text()), len(proposals.read_text())
    log.write_text(""), proposals.write_text(""), hold.touch()
    out = project.new_path("out")
    arguments = project.skill_arguments("--workers", 1, "--out", out, **parts)

    with subprocess.Popen([sys.executable, "-m", "evolution", *arguments]) as running:
        wait_until(lambda: len(log.read_text()) > after)
        assert "Another run" in project.evolve(*arguments, status=2).stderr
        os.kill(running.pid, stop)
    hold.unlink()
    resumed = project.evolve("resume", out)
    resumed.out = out

    assert running.returncode == (130 if stop == signal.SIGINT else -stop)
    assert (len(log.read_text()), len(proposals.read_text())) == (paid[0] + 1, paid[1])
    assert resumed.result["candidate"] == unbroken["candidate"]
    assert resumed.result["scores"] == unbroken["scores"]


def test_a_finished_run_resumes_to_the_same_branch_and_refuses_other_cases(project):
    agent, calls = counting(project)
    ran = project.evolve_skill(agent=agent)
    paid, first = calls(), ran.result

    project.evolve("resume", ran.out)
    project.write_cases(cases(train=9))
    refused = project.evolve("resume", ran.out, status=2)

    assert calls() == paid
    assert project.branches() == [first["branch"]] == [ran.result["branch"]]
    assert ran.result["proof"]["holdout_uses"] == 1
    assert "other cases" in refused.stderr


def test_a_run_that_ends_leaves_the_processes_of_another_alone(server):
    with ExitStack() as outliving:
        with session_for(server):
            theirs = outliving.enter_context(process.started(["sleep", "60"]))
            with session_for(server):
                pass
            with pytest.raises(subprocess.TimeoutExpired):
                theirs.wait(0.1)
        assert theirs.wait(30) == -signal.SIGKILL
