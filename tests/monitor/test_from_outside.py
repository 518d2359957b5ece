"""The weekly job in each scheduler, the MCP server, and the doctor."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
from support.project import AGENT, RULES, SKILL
from support.releases import release
from support.server import Fail
from support.uses import record_uses

from evolution.monitor.keys import load_keys
from evolution.system.folders import state_home

_HERMES_OFFLINE = """\
security: {allow_lazy_installs: false, tirith_enabled: false}
model_catalog: {enabled: false}
"""


def write_settings(project, agent=AGENT, repo=None):
    settings = {"repo": repo or project.repo, "dataset_path": project.cases, "agent_cmd": agent}
    settings["proposer_cmd"] = project.appending(RULES)
    state_home().mkdir(exist_ok=True)
    lines = [f"{name} = {json.dumps(str(value))}" for name, value in settings.items()]
    (state_home() / "evolution.toml").write_text(
        "\n".join([*lines, "iterations = 1", "repeats = 1"])
    )


def hermes(*arguments):
    command = [release("0.19.0").python, "-B", "-m", "hermes_cli.main", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout


def test_a_crontab_line_is_added_once_runs_and_leaves_the_others(project, own_home, monkeypatch):
    """`crontab` is a stand-in: the real one would change the developer's own table."""
    table, program = project.folder / "table", project.folder / "bin" / "crontab"
    table.write_text("0 0 * * * backup\n")
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nif [ "$1" = -l ]; then cat {table}; else cat > {table}; fi\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    write_settings(project, repo=own_home)
    record_uses(own_home, "triage", time.time(), corrected=4)

    install = "schedule", "install", "--with", "crontab", "--repo", "repo"
    keyed = project.folder / "keyed.toml"
    keyed.write_text('[monitor]\nenv_file = "keys.env"\n')
    said = project.evolve(*install, "--config", keyed).stdout
    assert "no keys" not in said and f"create its env_file, {project.folder}/keys.env" in said
    assert "no keys" in project.evolve(*install, "--cron", "5 4 * * 2").stdout
    assert "--with hermes" in project.evolve(*install, "--deliver", "telegram", status=2).stderr
    backup, ours = table.read_text().splitlines()
    fired = subprocess.run(
        ours.split(" ", 5)[5], shell=True, env={}, capture_output=True, text=True
    )
    project.evolve("schedule", "remove")

    assert ours.startswith("5 4 * * 2 ") and project.branches()[0] in fired.stdout
    assert table.read_text().splitlines() == [backup]


@pytest.mark.slow
def test_actionlint_passes_the_workflow(project):
    actionlint = shutil.which("actionlint") or pytest.skip("actionlint is not installed")
    install = "schedule", "install", "--with", "github", "--repo", project.repo
    assert "evolution.toml" in project.evolve(*install, status=2).stderr
    project.commit({"evolution.toml": '[targets."skill:triage"]\n'})
    project.evolve(*install)
    subprocess.run(
        [actionlint, ".github/workflows/evolution-weekly.yml"], cwd=project.repo, check=True
    )


@pytest.mark.slow
def test_the_real_hermes_cron_fires_the_job_with_its_keys(project, own_home):
    python, home = release("0.19.0").python, own_home / ".hermes"
    write_settings(project, f'test "$OPENAI_API_KEY" = from-the-env-file || exit 1; {AGENT}')
    record_uses(own_home, "triage", time.time(), corrected=4)
    history = (home / "state.db").rename(home / "history")  # Hermes would migrate this small one.
    (home / "config.yaml").write_text(_HERMES_OFFLINE)
    (home / ".env").write_text("OPENAI_API_KEY=from-the-env-file\n")

    for _ in range(2):
        project.evolve("schedule", "install", "--hermes-python", python)
    (job,) = json.loads((home / "cron/jobs.json").read_text())["jobs"]
    history.replace(home / "state.db")
    hermes("cron", "run", job["id"])

    (delivered,) = (home / "cron/output" / job["id"]).iterdir()
    assert project.branches()[0] in delivered.read_text()
    project.evolve("schedule", "remove", "--hermes-python", python)
    assert json.loads((home / "cron/jobs.json").read_text())["jobs"] == []


@pytest.mark.slow
def test_the_real_hermes_connects_to_the_mcp_server(own_home):
    pytest.importorskip("mcp")
    server = {"evo": {"command": sys.executable, "args": ["-P", "-m", "evolution", "mcp"]}}
    (own_home / ".hermes").mkdir()
    (own_home / ".hermes/config.yaml").write_text(
        f"{_HERMES_OFFLINE}mcp_servers: {json.dumps(server)}\n"
    )
    said = hermes("mcp", "test", "evo")
    assert "Tools discovered: 8" in said and "resume" in said


@pytest.mark.slow
def test_over_mcp_nothing_is_spent_or_written_without_a_yes(project):
    mcp = pytest.importorskip("mcp")
    skill, calls, hold = (project.folder / name for name in ("loose/SKILL.md", "calls", "hold"))
    skill.parent.mkdir(), skill.write_text(SKILL), hold.touch()
    write_settings(
        project, f"touch {calls}; while [ -e {hold} ]; do sleep 0.1; done; {AGENT}", skill.parent
    )
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "evolution", "mcp"], env=dict(os.environ)
    )

    async def story():
        async with mcp.Client(server) as client, asyncio.timeout(240):

            async def call(name, *, fails=False, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error == fails, result.content
                return result.content[0].text

            assert "git version" in await call("doctor")
            plan = json.loads(await call("plan", target="triage"))
            assert "rollouts" in plan["quote"]
            assert "Ask the user" in await call("start", plan_id=plan["plan_id"], fails=True)
            assert not calls.exists()

            out = json.loads(await call("start", plan_id=plan["plan_id"], user_said_yes=True))[
                "out"
            ]
            while not calls.exists():
                await asyncio.sleep(0.1)
            assert "skill:triage: running" in project.evolve("status").stdout
            await call("cancel", out=out)
            assert "skill:triage: stopped" in project.evolve("status").stdout
            hold.unlink()
            await call("resume", out=out, fails=True)
            await call("resume", out=out, user_said_yes=True)
            while json.loads(await call("status", out=out))["state"] == "running":
                await asyncio.sleep(0.3)

            assert "Verdict: improved" in await call("show", out=out)
            await call("show", out=str(project.folder), fails=True)
            await call("apply", out=out, fails=True)
            assert skill.read_text() == SKILL
            await call("apply", out=out, user_said_yes=True)

    asyncio.run(story())
    assert "goes to" in skill.read_text()


def test_only_keys_are_taken_from_a_file_and_the_environment_wins(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SET_KEY": "mine"})
    (tmp_path / "keys").write_bytes(
        b'# c\r\nexport A_KEY="a b"\r\nB_TOKEN=${b} # c\nSET_KEY=x\nPATH=/x\nC_KEY=\nA_KEY=late'
    )
    load_keys(tmp_path / "keys", pytest.fail)
    assert os.environ == {"SET_KEY": "mine", "A_KEY": "a b", "B_TOKEN": "${b}"}
    (tmp_path / "keys").write_text("D_KEY=d\r\nE_KEY=“e”\r\nF_KEY: f", encoding="utf-16")
    load_keys(tmp_path / "keys", (notes := []).append)
    assert os.environ["D_KEY"] == "d" and "E_KEY" not in os.environ
    assert [note.split(", ")[1] for note in notes] == ["line 2", "line 3"]


def test_the_doctor_gives_the_fix_and_calls_a_model_only_when_asked(project, server):
    server.models["agent"] = lambda request: Fail(401)
    bare = project.evolve("doctor").stdout
    keyless = project.evolve("doctor", "--eval-model", "openai/gpt-4o", status=1).stdout
    project.evolve("doctor", *server.flags(eval="agent"))
    assert server.requests == []
    refused = project.evolve("doctor", "--connect", *server.flags(eval="agent"), status=1).stdout
    assert (
        "--eval-model" in bare and "set OPENAI_API_KEY" in keyless and "key was refused" in refused
    )


def test_the_doctor_gives_the_fix_for_each_thing_that_is_missing(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    said = project.evolve("doctor", status=1).stdout
    found = {block.split()[1]: block for block in re.split(r"\n(?=\S)", said.strip())}
    assert found["git"].startswith("fail") and "Install it" in found["git"]
    assert "HERMES_AGENT_REPO" in found["Hermes"] and "GITHUB_TOKEN" in found["GitHub"]
    assert "Install bubblewrap" in found["sandbox"]


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from evolution.cli.main import main; main(['--help'], standalone_mode=False);"
        "print({'dspy', 'gepa', 'numpy', 'git', 'github', 'rich', 'mcp'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "monitor" in printed and printed.endswith("set()\n")
