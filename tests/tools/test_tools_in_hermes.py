"""What is listed is what the real Hermes sends, and an evolved description reaches the model."""

import json
import os
import re
import shutil
import subprocess

import pytest
from support.releases import release
from support.server import Say
from support.toolbox import evolve_tools, replacing, tool_cases

from evolution.agents.hermes.inside.worker import QUIET
from evolution.agents.hermes.source import copy_code
from evolution.core import benchmark_gate
from evolution.core.gates.gate_file import BUILT_IN
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.session import open_session
from evolution.system.folders import write_candidate
from evolution.tools.find import load
from evolution.tools.schema import described

pytestmark = pytest.mark.slow

# Most tools hide unless their service is set up, so their checks are taken away.
# 0.13 drops browser_dialog where the optional websockets package is missing.
ASK = """
import importlib.util, sys, unittest.mock
if not importlib.util.find_spec("websockets"):
    for name in ("websockets", "websockets.asyncio", "websockets.asyncio.client"):
        sys.modules[name] = unittest.mock.MagicMock()
import model_tools
from tools.registry import registry
entries = registry._snapshot_entries()
for entry in entries:
    entry.check_fn = None
import run_agent
toolsets = sorted({entry.toolset for entry in entries} - {"discord", "discord_admin"})
agent = run_agent.AIAgent(base_url=sys.argv[1], api_key="unused", provider="custom", model="m",
    enabled_toolsets=toolsets, quiet_mode=True, skip_memory=True, skip_context_files=True)
agent.run_conversation("Hello")
print()
print(" ".join(entry.name for entry in entries))
"""
PLAY = """task=$(YC market browse --limit 1 | grep -o 'Task-[0-9]*'); YC task accept --task-id $task
YC task assign --task-id $task --employees Emp_1; YC task dispatch --task-id $task; YC sim resume"""
STAND_IN = """#!/bin/sh
clock=${DATABASE_URL#sqlite:///}
case "$1 $2" in
  "sim init") echo 2025-01-01 > "$clock";;
  "sim resume") echo 2025-07-01 > "$clock";;
  "company status") printf '{"funds_cents": 1, "sim_time": "%sT09:00:00", "horizon_end": "%s"}' \\
    "$(cat "$clock")" 2026-01-01T09:00:00;;
esac
"""


def sent_by(hermes, source, server, home):
    """Every description in the request, by name, and the names of all registered tools."""
    model = {
        "provider": "custom",
        "base_url": server.url,
        "default": "m",
        "context_length": 200_000,
    }
    (home / "config.yaml").write_text(json.dumps(QUIET | {"model": model}))
    (home / ".env").touch()
    server.models["m"] = lambda request: "Hi."
    env = {"HOME": home, "HERMES_HOME": home, "PYTHONPATH": source, "PATH": "/usr/bin:/bin"}
    env |= {"HERMES_DISABLE_LAZY_INSTALLS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [hermes.python, "-c", ASK, server.url]
    done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    texts = {}
    for tool in (entry["function"] for entry in server.requests[-1].body["tools"]):
        texts[tool["name"]] = tool["description"]
        for name, path in described(tool["name"], tool["parameters"]):
            texts[name] = tool["parameters"]
            for step in path:
                texts[name] = texts[name][step]
    return texts, set(done.stdout.splitlines()[-1].split())


def listed(target, candidate):
    found = (item for tool in target.tools(candidate) for item in tool.descriptions)
    return {item.name: item.literal.value for item in found if item.literal}


@pytest.mark.parametrize("version", ["0.13.0", "0.19.0"])
def test_listed_and_evolved_descriptions_are_what_hermes_sends(version, server, own_home, tmp_path):
    hermes = release(version)
    target = load(None, hermes.source, (), print)
    sent, registered = sent_by(hermes, hermes.source, server, own_home)

    assert set(target.homes) == registered
    before = listed(target, target.base)
    assert len(before) > 250 and before == {name: sent.get(name) for name in before}
    assert [text for text in target.kept if text in sent["browser_navigate"]]

    edits = {
        name: f"{text[:40]} \"é\" ''' \\n\n{name}"
        for name, text in target.parts(target.base).items()
    }
    evolved = target.with_parts(target.base, edits)
    copy = tmp_path / "copy"
    shutil.copytree(hermes.source, copy, ignore=shutil.ignore_patterns("*skills", "tests"))
    write_candidate(evolved, copy)
    sent, _ = sent_by(hermes, copy, server, own_home)

    assert edits == {name: sent[name] for name in edits}
    assert {refusal.guardrail for refusal in target.refusals(evolved)} == {"protected"}


@pytest.fixture
def checkout(project):
    """Hermes 0.19's code, in git."""
    hermes = release("0.19.0")
    copy_code(hermes.source, project.folder / "code", ())
    shutil.copytree(project.folder / "code", project.repo, dirs_exist_ok=True)
    project.commit({".gitignore": "__pycache__\n"})
    return {"hermes_python": str(hermes.python), "allow_unsandboxed": True}


def test_a_run_through_hermes_proves_a_description(project, server, checkout):
    project.write_cases([case for case in tool_cases(holdout=3) if "find" in case["task_input"]])
    server.models["picker"] = lambda request: Say(
        calls=[("search_files" if "Use it to FIND" in request.everything else "terminal", {})]
    )
    edit = replacing(project, "Search file contents", "Use it to FIND contents")

    result = evolve_tools(project, server, **checkout, agent="hermes", proposer_cmd=edit)

    assert (result["verdict"], result["changed"]) == ("improved", ["tools/file_tools.py"])
    assert "through Hermes" in result["agent"]


def test_yc_bench_is_played_by_the_candidates_hermes(project, server, checkout, monkeypatch):
    """With a stand-in for the simulation, unless the real `yc-bench` is on PATH."""
    if not shutil.which("yc-bench"):
        (folder := project.folder / "bin").mkdir()
        (folder / "yc-bench").write_text(STAND_IN)
        (folder / "yc-bench").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    one_seed = project.folder / "gate" / "yc-bench.toml"
    shutil.copytree(BUILT_IN, one_seed.parent)
    one_seed.write_text(one_seed.read_text().replace(" 1 2 3", " 1"))

    def player(request):
        if "Never work" in request.everything or request.body["messages"][-1]["role"] == "tool":
            return "Finished."
        program = re.search(r"full path is (\S+)\.", request.user)[1]
        return Say(calls=[("terminal", {"command": PLAY.replace("YC", program)})])

    server.models["m"] = player
    target = load(None, project.repo, (), print)
    flags = {"eval_model": "openai/m", "api_base": server.url, "benchmark_gate": (str(one_seed),)}
    settings = Settings(out=project.new_path("out"), repo=project.repo, **checkout, **flags)
    with open_session(settings, Progress(), "x") as session:
        gate = benchmark_gate.gates(session, target)[-1]
        check = gate(target.with_parts(target.base, {"terminal": "Never work."}))

    assert re.match(r"(?!0\.0)[\d.]+% before, 0\.0% after", check.detail), check.detail
