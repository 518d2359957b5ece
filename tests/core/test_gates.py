"""The repository's tests and the benchmarks, as gates for a finalist."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from support.project import RULES, route, snapshot
from support.toolbox import PATH, SOURCE, evolve_tools, replacing, tool_cases

from evolution.core import benchmark_gate
from evolution.core.gates.gate_file import GateFile
from evolution.core.gates.readers import read_scores
from evolution.domain.errors import InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.session import open_session
from evolution.system import sandbox
from evolution.tools.find import load

GATES = Path(__file__).parents[2] / "gates"
POLITE = f"def test_polite(): assert 'Rude' not in open('{PATH}').read()\n"
confined = pytest.mark.skipif(sandbox.why_unavailable() is not None, reason="no bubblewrap")


@pytest.fixture
def project(project):
    project.commit({PATH: SOURCE})
    return project


def climb(project, *texts, defaults=(), **flags):
    """For each text, as search_files's description: its checks, by name."""
    target = load(None, project.repo, (), print)
    target.traits = replace(target.traits, default_gates=defaults)
    with open_session(Settings(out=project.new_path("out"), **flags), Progress(), "x") as session:
        ladder = benchmark_gate.gates(session, target)
        finalists = [target.with_parts(target.base, {"search_files": text}) for text in texts]
        return [{c.guardrail: c for c in (gate(one) for gate in ladder)} for one in finalists]


def gate_file(project, command, name="bench", more=""):
    path = project.folder / f"{name}.toml"
    path.write_text(f"command = {json.dumps(command)}\n{more}")
    return str(path)


def program(project, monkeypatch, name, script):
    (folder := project.folder / "my" / "bin").mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@confined
def test_only_the_files_that_concern_the_change_are_run(project):
    project.commit(
        {
            "tests/tools/test_a.py": POLITE + "def test_broken(): assert False\n",
            "tests/test_other.py": "def test_other(): raise SystemExit\n",
        }
    )
    kind, rude = climb(project, "Kind.", "Rude.", run_tests=True)

    assert kind["tests"].table[1:] == (("tests/tools/test_a.py",),)
    assert kind["tests"].detail == "pytest on 1 file passes, but for 1 that the baseline fails too"
    assert rude["tests"].detail == "it breaks 1 test: tests.tools.test_a.test_polite"


@confined
def test_the_whole_suite_goes_through_the_repositorys_runner(project):
    runner = 'for f in suite/*.py; do env -i "$HERMES_PYTHON" -m pytest -q $f || s=1; done; exit $s'
    test = POLITE + "def test_broken(): assert False\n"
    project.commit({"scripts/run_tests.sh": runner, "suite/checks.py": test})

    kind, rude = climb(project, "Kind.", "Rude.", all_tests=True)

    assert (kind["tests"].status, rude["tests"].status) == ("passed", "failed")
    assert "scripts/run_tests.sh" in kind["tests"].detail and "test_polite" in rude["tests"].detail


def test_hermes_without_its_runner_is_never_run_whole(project):
    project.commit({"run_agent.py": ""})
    with pytest.raises(InputError, match="not safe"):
        climb(project, all_tests=True)


@confined
def test_a_test_has_the_users_programs_and_git_but_cannot_reach_out(project, monkeypatch):
    program(project, monkeypatch, "my-tool", 'test "$MODE" = fast -a -z "$MY_API_KEY"')
    monkeypatch.setenv("MODE", "fast")
    monkeypatch.setenv("MY_API_KEY", "a-private-value")
    before = snapshot(project.repo)
    with subprocess.Popen(["sleep", "600"]) as neighbour:
        try:
            command = (
                f"touch {project.folder}/leak {project.repo}/.git/objects/leak; "
                f"! kill -0 {neighbour.pid} && my-tool && git log -1 && git show HEAD:{PATH} && "
                f"{project.python('import os')} && {sys.executable} -c 'import yaml' && touch made"
            )
            (checks,) = climb(project, "Kind.", test_cmd=command)
        finally:
            neighbour.kill()
    assert checks["tests"].status == "passed", checks["tests"].detail
    assert snapshot(project.repo) == before and not (project.folder / "leak").exists()


def test_without_bubblewrap_only_a_command_that_the_user_typed_runs_unasked(project, monkeypatch):
    monkeypatch.setattr(sandbox, "why_unavailable", lambda: "bwrap is not installed.")
    project.commit({"tests/test_a.py": POLITE})

    kind, rude = climb(project, "Kind.", "Rude.", test_cmd=f"! grep Rude {PATH}")

    assert (kind["tests"].status, rude["tests"].status) == ("passed", "failed")
    with pytest.raises(InputError, match="--allow-unsandboxed"):
        climb(project, run_tests=True)


def test_a_benchmark_tolerates_two_points_and_runs_its_baseline_once_a_commit(project):
    log = project.folder / "log"
    gate = gate_file(
        project,
        f"s=$(grep -o 'Scores [0-9.]*' {PATH} || echo Scores 0.8); echo $s >> {log}; "
        'echo working; echo "{\\"score\\": ${s#Scores }}"',
    )
    near, far = climb(project, "Scores 0.78", "Scores 0.779", benchmark_gate=(gate,))
    climb(project, benchmark_gate=(gate,))
    assert log.read_text().count("0.8\n") == 1
    project.commit({})
    climb(project, benchmark_gate=(gate,))

    assert log.read_text().count("0.8\n") == 2
    assert (near["bench"].status, far["bench"].status) == ("passed", "failed")
    assert near["tests"].status == "not run"


def test_a_failed_gate_blocks_a_gain_and_spares_the_dearer_ones(project, server):
    project.write_cases(tool_cases())
    log = project.folder / "log"
    slow = gate_file(project, f"echo ran >> {log}; echo 1", "slow", "minutes = 99")
    fast = gate_file(project, f"grep -q FIND {PATH} && echo 50 || echo 90", "fast", "out_of = 100")
    edit = replacing(project, "Look in", "FIND in")

    result = evolve_tools(project, server, proposer_cmd=edit, benchmark_gate=(slow, fast))

    assert (result["verdict"], project.branches()) == ("blocked", [])
    assert "90.0% before, 50.0% after" in result["summary"]
    assert (log.read_text(), result["proof"]["holdout_uses"]) == ("ran\n", None)


@pytest.mark.parametrize(
    ("command", "more", "message"),
    [
        ("no-such-program", "", "status 127"),
        ("echo done", "", "finds no score"),
        ("echo 83", "", "out_of"),
        ("echo NaN", "", "out_of"),
        ("sleep 60", "timeout_seconds = 0.1", "timed out"),
        ("echo 1", 'ready = "false"\ninstall = "Get it."', "Get it"),
        ("echo 1", "tolerance = 2", "2% is 0.02"),
        ("echo 1", 'tolerance = "2%"', "must be a number"),
        ("echo 1", "tolerence = 0.1", "Did you mean tolerance"),
        ("echo 1", "runs_hermes = true", "never see this change"),
    ],
)
def test_a_gate_that_cannot_run_stops_the_run_before_any_call(
    project, server, command, more, message
):
    project.write_cases(tool_cases())
    with pytest.raises(InputError, match=message):
        evolve_tools(project, server, benchmark_gate=(gate_file(project, command, more=more),))
    assert server.requests == []


def test_a_default_gate_that_cannot_run_reads_not_run(project):
    gate = gate_file(project, "echo 1", more='ready = "false"')
    (by_default,) = climb(project, "Kind.", defaults=[gate])
    (declined,) = climb(project, "Kind.", defaults=[gate], benchmark_gate=("none",))
    assert by_default["bench"].status == "not run" and "bench" not in declined


def test_a_dry_run_checks_a_gate_without_running_it(project):
    climb(project, benchmark_gate=(gate_file(project, "exit 1"),), dry_run=True)
    with pytest.raises(InputError, match="tblite-fast"):
        climb(project, benchmark_gate=("tb-lite",), dry_run=True)


def test_tblite_compares_harbors_trials_task_by_task(project, monkeypatch):
    """Harbor is a stand-in here, which writes result files in the form that its source gives."""
    trials = project.python(
        "import json, os, sys\n"
        f"rude = 'Rude' in open(os.environ['EVOLVE_CHECKOUT'] + '/{PATH}').read()\n"
        "jobs = sys.argv[sys.argv.index('--jobs-dir') + 1]\n"
        "for n in range(int(sys.argv[sys.argv.index('--n-tasks') + 1])):\n"
        "    os.makedirs(f'{jobs}/job/t{n}')\n"
        "    trial = {'task_name': f't{n}', 'verifier_result': {'rewards': {'reward': n % 2}}}\n"
        "    if rude and n == 1:\n"
        "        trial |= {'verifier_result': None, 'exception_info': {'exception_type': 'E'}}\n"
        "    json.dump(trial, open(f'{jobs}/job/t{n}/result.json', 'w'))\n"
    )
    program(project, monkeypatch, "harbor", f'[ "$1" = --version ] || {trials} "$@"')
    program(project, monkeypatch, "docker", "true")
    project.commit({"run_agent.py": ""})
    flags = {"benchmark_gate": ("tblite-fast",), "eval_model": "openai/m"}

    kind, rude = climb(project, "Kind.", "Rude.", **flags, api_base="http://127.0.0.1:1/v1")

    assert (kind["tblite-fast"].status, rude["tblite-fast"].status) == ("passed", "failed")
    assert "45.0% after" in rude["tblite-fast"].detail
    assert "1 task without a result" in rude["tblite-fast"].detail


def test_yc_bench_rewards_surviving_and_earning(tmp_path):
    ends = [
        ("2026-01-01", 9 * 10**7),
        ("2026-01-01", 10**6),
        ("2025-02-01", 2 * 10**7),
        ("2025-09-01", -1),
    ]
    for seed, (day, cents) in enumerate(ends):
        status = {
            "funds_cents": cents,
            "sim_time": f"{day}T09:00:00",
            "horizon_end": "2026-01-01T09:00:00",
        }
        (tmp_path / f"seed-{seed}.json").write_text(json.dumps(status))

    rich, poor, idle, bankrupt = read_scores("yc-bench", tmp_path, "", "").values()

    assert 1 > rich > poor > 0.5 > idle > bankrupt == 0


def test_the_gate_files_to_copy_work(project):
    assert all(GateFile.named(str(path)).command for path in GATES.glob("*.toml"))
    project.commit({"checks/a.sh": "true", "checks/b.sh": f"! grep Rude {PATH}"})
    (rude,) = climb(project, "Rude.", benchmark_gate=(str(GATES / "own-benchmark.toml"),))
    assert rude["own-benchmark"].detail.startswith("100.0% before, 50.0% after")


def test_the_ci_job_fails_on_a_worse_skill(project, server, monkeypatch):
    workflow = yaml.safe_load((GATES / "compare.yml").read_text())
    (step,) = (s for s in workflow["jobs"]["compare"]["steps"] if s.get("name") == "Compare")
    project.commit({"evals/triage.jsonl": project.cases.read_text()})
    shutil.copytree(project.repo, project.folder / "after")
    project.commit({"skills/triage/SKILL.md": project.skill.read_text() + RULES})
    shutil.copytree(project.repo, project.folder / "before")
    server.models["m"] = route
    program(project, monkeypatch, "evolve", f'exec {sys.executable} -m evolution "$@"')
    env = os.environ | workflow["env"] | {"MODEL": "openai/m", "OPENAI_BASE_URL": server.url}

    done = subprocess.run(
        ["bash", "-ec", step["run"]], cwd=project.folder, env=env, text=True, capture_output=True
    )

    assert (done.returncode, "regressed" in done.stdout) == (3, True), done.stderr
