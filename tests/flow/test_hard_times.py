"""A machine or a repository in an awkward state. Each run ends cleanly, with nothing lost."""

import json
import resource
import shlex
import subprocess
import sys

import pytest
from support.project import RULES, SKILL, snapshot

from evolution.system.sandbox import why_unavailable

pytestmark = pytest.mark.slow


def command(project, out, *flags):
    arguments = project.skill_arguments(
        "--repeats", 1, "--out", out, *flags, proposer=project.appending(RULES)
    )
    return [sys.executable, "-m", "evolution", *arguments]


def verdict_in(out):
    return json.loads((out / "result.json").read_text())["verdict"]


def test_a_full_disk_fails_cleanly_and_the_run_resumes(project):
    """A limit on file size makes writes fail as a full disk does."""
    out = project.new_path("out")
    full = subprocess.run(
        command(project, out),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)),
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert "disk has room" in full.stderr and project.branches() == []

    project.evolve("resume", out)
    assert verdict_in(out) == "improved"


@pytest.mark.skipif(why_unavailable() is not None, reason="needs bubblewrap, to bind read-only")
@pytest.mark.parametrize(("folder", "status"), [("out", 2), ("state", 2), ("repo", 1)])
def test_a_read_only_folder_is_named(project, folder, status):
    (locked := project.folder / folder).mkdir(exist_ok=True)
    out = project.folder / "out" / "run"
    bound = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", locked, locked]

    evolve = command(project, out)

    done = subprocess.run([*bound, *evolve], capture_output=True, text=True)

    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert str(locked) in done.stderr.partition("Error:")[2]
    subprocess.run(evolve, check=True, capture_output=True)
    assert verdict_in(out) == "improved"


def test_a_shallow_detached_clone_with_no_identity_and_an_ascii_locale(project, monkeypatch):
    project.commit({"skills/triage/SKILL.md": SKILL + "존댓말을 사용합니다.\n"})
    project.git("clone", "-q", "--depth", "1", project.repo.as_uri(), "../shallow clone")
    project.repo = project.folder / "shallow clone"
    project.git("checkout", "-q", "--detach"), project.git("config", "user.useConfigOnly", "true")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)

    test = shlex.join(["grep", "-q", "Steps", "skills/triage/SKILL.md"])
    ran = project.evolve_skill("--repeats", 1, "--test-cmd", test, "--allow-unsandboxed")

    assert project.branches() == [ran.result["branch"]]
    assert "존댓말" in ran.text("pull_request.md")


def test_two_runs_at_once_each_get_a_branch(project):
    files, outs = snapshot(project.repo, [".git"]), [project.new_path("out") for _ in range(2)]
    running = [subprocess.Popen(command(project, out), stderr=subprocess.DEVNULL) for out in outs]

    assert [process.wait() for process in running] == [0, 0]
    results = [json.loads((out / "result.json").read_text()) for out in outs]
    assert sorted(result["proof"]["holdout_uses"] for result in results) == [1, 2]
    assert {result["branch"] for result in results} == set(project.branches())
    assert snapshot(project.repo, [".git"]) == files
