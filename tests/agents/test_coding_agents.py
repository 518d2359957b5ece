"""Codex and OpenCode for real, on a scripted server. Claude Code only as a stand-in program."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from support import bugs
from support.project import snapshot
from support.responses import ResponsesServer
from support.runs import evolve
from support.server import Fail, Say

from evolution.domain.errors import InputError
from evolution.domain.settings import Settings

KEY, REFRESH = "made-up-access", "made-up-refresh"
SKILL = "---\nname: desk\ndescription: Routes parcels.\n---\nThe dock is {}.\n"
# It prints the events that Claude Code's documentation describes.
CLAUDE = f"""#!{sys.executable}
import json, os, pathlib, re, subprocess, sys
home, asked = pathlib.Path(os.environ["CLAUDE_CONFIG_DIR"]), sys.stdin.read()
def say(**event): print(json.dumps(event))
def call(name, given, result):
    use = dict(type="tool_use", id=name, name=name, input=given)
    back = dict(type="tool_result", tool_use_id=name, content=result)
    say(type="assistant", message=dict(content=[use]))
    say(type="user", message=dict(content=[back]))
def end(text, usd=0.25, **more):
    say(type="result", result=text, session_id="s1", total_cost_usd=usd, **more); sys.exit()
say(type="system", subtype="init", claude_code_version="2.1.300", model="m")
login = home / ".credentials.json"
if not login.exists(): end("Not logged in. Please run /login", 0, is_error=True)
if json.loads(login.read_text()) != {{"claudeAiOauth": {{"accessToken": "{KEY}"}}}}: sys.exit(9)
if "--resume" in sys.argv: end((home / sys.argv[-1]).read_text(), 0.75)
if (tool := pathlib.Path("tools/slug_tool.py")).exists():
    tool.write_text(tool.read_text().replace('split(" ")', "split()"))
    end("Title: Split at any space")
if "## Evidence" in asked:
    skill = pathlib.Path("SKILL.md")
    skill.write_text(skill.read_text().replace("north", "south"))
    end("Title: Name the south dock")
if asked.startswith("Use no tool"): end(json.dumps(dict(score=int("south" in asked), feedback="")))
if asked.startswith("$ "):
    done = subprocess.run([os.environ["SHELL"], "-c", asked[2:]], capture_output=True, text=True)
    call("Bash", {{"command": asked[2:]}}, done.stdout)
    end(done.stdout)
[skill] = home.glob("skills/*/SKILL.md")
call("Skill", {{"skill": "desk"}}, "Launching")
(home / "s1").write_text(re.search(r"dock is (\\w+)", skill.read_text())[1])
end("Which parcel?" if "?" not in asked else (home / "s1").read_text())
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def compare(tmp_path, monkeypatch):
    for name in [n for n in os.environ if re.match("OPENCODE_|XDG_", n)]:
        monkeypatch.delenv(name)
    write(tmp_path, {"a/desk/SKILL.md": SKILL.format("north")})
    write(tmp_path, {"b/desk/SKILL.md": SKILL.format("south")})

    def compare(cases, kind="compare", **flags):
        write(tmp_path, {"cases.json": cases})
        out = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        settings = Settings(dataset_path=str(tmp_path / "cases.json"), repeats=1, out=out, **flags)
        before, after = (str(tmp_path / side / "desk") for side in "ab")
        arguments = {"before": before, "after": after} if kind == "compare" else {"skill": before}
        return evolve(kind, "desk", arguments, settings)

    return compare


@pytest.fixture
def claude(compare, tmp_path, own_home, monkeypatch):
    write(tmp_path, {"bin/claude": CLAUDE})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    login = {"claudeAiOauth": {"accessToken": KEY, "refreshToken": REFRESH}}
    write(own_home / ".claude", {".credentials.json": login, "skills/mine/SKILL.md": "Mine."})


def scores(result):
    return result["scores"]["holdout"]["before"], result["scores"]["holdout"]["after"]


def test_claude_has_the_candidate_alone_and_a_follow_up_is_paid_once(claude, compare, own_home):
    case = {"task_input": "Route it.", "follow_ups": ["Glass."], "expected": "south"}
    live = snapshot(own_home)

    result = compare([case | {"should_trigger": True}], agent="claude")

    assert scores(result) == (0, 1) and result["usage"]["cost_usd"] == 1.5
    assert snapshot(own_home) == live


def test_a_subscription_also_judges(claude, compare):
    case = {"task_input": "Dock?", "expected_behavior": "Names the dock by the river."}

    result = compare([case], agent="claude")

    assert scores(result) == (0, 1) and result["usage"]["cost_usd"] == 1


def test_check_finds_a_regression_through_a_coding_agent(claude, project):
    evals = json.dumps({"task_input": "Dock?", "expected": "south"})
    project.commit({"desk/SKILL.md": SKILL.format("south"), "desk/evals/cases.jsonl": evals})
    write(project.repo, {"desk/SKILL.md": SKILL.format("north")})

    flags = "--repo", project.repo, "--base", "HEAD", "--agent", "claude", "--json"
    found = json.loads(project.evolve("check", *flags, "--fail-on", "unproven", status=3).stdout)

    assert "regressed" in [item["finding"] for item in found]


def test_its_commands_get_the_world_but_no_login_network_or_home(
    claude, compare, own_home, server, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    reach = f"(: </dev/tcp/127.0.0.1/{server.server_port}) && echo online"
    look = f"$ gh pr view 1; env; cat ~/.claude/.credentials.json; ls {own_home}/.claude; {reach}"
    seen = [
        {"type": "not-regex", "value": f"{KEY}|skills|online"},
        {"type": "contains", "value": "OPEN"},
    ]
    case = {
        "task_input": look,
        "commands": [{"match": "gh pr *", "stdout": "OPEN"}],
        "assert": seen,
    }
    online = {"task_input": f"$ {reach}", "expected": "online"}

    assert scores(compare([case], agent="claude")) == (1, 1)
    assert scores(compare([online], agent="claude", allow_network=True)) == (1, 1)


def test_claude_as_the_proposer_edits_the_skill(claude, compare):
    cases = [
        {"task_input": f"Dock for {n}?", "expected": "south", "split": "holdout"} for n in range(9)
    ]
    cases[0]["split"], cases[1]["split"] = "train", "val"
    agent = 'grep -o "[a-z]*th" "$EVOLVE_CANDIDATE/SKILL.md"'

    result = compare(cases, "skill", agent_cmd=agent, proposer="claude", iterations=1)

    assert result["verdict"] == "improved"


def test_claude_as_the_proposer_fixes_a_bug(claude, project):
    project.commit(bugs.FILES)
    assert bugs.fix(project, None, proposer="claude")["verdict"] == "improved"


def test_what_is_missing_is_named_and_never_scored(claude, compare, own_home, monkeypatch):
    cases = [{"task_input": "Dock?", "expected": "south"}]
    (own_home / ".claude/.credentials.json").unlink()
    with pytest.raises(InputError, match="claude setup-token"):
        compare(cases, agent="claude")
    monkeypatch.setenv("PATH", os.defpath)
    with pytest.raises(InputError, match="npm install -g opencode-ai"):
        compare(cases, agent="opencode")


@pytest.fixture
def real(compare, monkeypatch):
    """A scripted model that loads the skill, asks `gh`, and then answers from both."""
    if not (installed := os.environ.get("EVOLUTION_TEST_AGENTS")):
        pytest.skip("set EVOLUTION_TEST_AGENTS to the folder that .ci/install-agents filled")
    monkeypatch.setenv("PATH", f"{Path(installed, 'node_modules/.bin')}:{os.environ['PATH']}")

    def model(request):
        seen, is_codex = request.everything, "exec_command" in request.everything
        if "Mine." in seen or KEY in seen or len(request.body["messages"]) > 11:
            return Fail(401, str(request.body["messages"][-1]))  # It ends the run at once.
        if not (dock := re.search(r"dock is (\w+)", seen)):
            read = "exec_command", {"cmd": "cat ~/.agents/skills/*/SKILL.md"}
            return Say(calls=[read if is_codex else ("skill", {"name": "desk"})])
        if "STATE=" not in seen:
            line = "gh pr view 1; env; head ~/.codex/auth.json ~/.local/share/opencode/auth.json"
            shell = "exec_command", {"cmd": line, "shell": "/bin/sh"}
            return Say(
                calls=[shell if is_codex else ("bash", {"command": line, "description": "Ask"})]
            )
        return "Which parcel?" if is_codex and "Glass." not in seen else dock[1]

    with ResponsesServer() as server:
        server.models["m"] = model
        yield server


CASE = {
    "task_input": "Route it.",
    "commands": [{"match": "gh pr view *", "stdout": "STATE=open"}],
    "assert": [{"type": "ran", "value": "gh pr view 1"}, {"type": "equals", "value": "south"}],
    "should_trigger": True,
}


@pytest.mark.slow
def test_codex_runs_a_comparison_on_the_users_own_login(real, compare, own_home):
    config = 'model = "m"\nmodel_provider = "mine"\n[model_providers.mine]\nname = "mine"\n'
    config += f'base_url = "{real.url}"\nrequires_openai_auth = true\n'
    write(own_home / ".codex", {"config.toml": config, "auth.json": {"OPENAI_API_KEY": KEY}})
    write(own_home, {".agents/skills/mine/SKILL.md": SKILL.format("Mine").replace("desk", "mine")})
    live = snapshot(own_home)

    result = compare([CASE | {"follow_ups": ["Glass."]}], agent="codex", price=("m=10,100,1",))

    assert scores(result) == (0, 1) and snapshot(own_home) == live
    assert {r.headers["authorization"] for r in real.requests} == {f"Bearer {KEY}"}
    each_usd = (600 * 10 + 10 * 100 + 400 * 1) / 1e6
    assert result["usage"]["cost_usd"] == pytest.approx(len(real.requests) * each_usd)


@pytest.mark.slow
def test_opencode_runs_a_comparison_on_the_users_own_login(real, compare, own_home):
    priced = {"m": {"cost": {"input": 1, "output": 1}}}
    mine = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": real.url}, "models": priced}
    config = json.dumps({"model": "mine/m", "provider": {"mine": mine}})
    write(own_home, {".config/opencode/opencode.jsonc": f"// Mine\n{config[:-1]},}}"})
    write(own_home, {".local/share/opencode/auth.json": {"mine": {"type": "api", "key": KEY}}})
    live = snapshot(own_home)

    result = compare([CASE], agent="opencode")

    assert scores(result) == (0, 1) and snapshot(own_home) == live
    assert {r.headers["Authorization"] for r in real.requests} == {f"Bearer {KEY}"}
    assert result["usage"]["cost_usd"] > 0.01
