"""The real Hermes, against a scripted model that sees only what Hermes sends."""

import base64
import json
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.project import HEAD, RULES, SKILL, cases, route
from support.releases import release
from support.server import Fail, Raw, Say, ScriptedServer, session_for

from evolution.agents.hermes import configured
from evolution.agents.hermes.configured import adopt_model, configured_endpoint
from evolution.agents.hermes.exchange import instructions_in
from evolution.agents.hermes.install import Install, find_install
from evolution.agents.hermes.runner import Runner, Setup
from evolution.core.guardrails import Guardrails
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import BudgetSpent, CallError, InputError, RunError
from evolution.domain.settings import Settings
from evolution.models.llm import Endpoint
from evolution.skills import target as skills
from evolution.skills.description import describing
from evolution.skills.find import Skill, skills_below
from evolution.skills.in_hermes import DiscoveredSkill, PreloadedSkill
from evolution.skills.neighbours import listing_of
from evolution.system import sandbox

pytestmark = pytest.mark.slow
KEY = "key-of-the-users-hermes"
BASE = Candidate({"SKILL.md": SKILL.encode()})
PRELOADED = Setup(skills={"triage": BASE}, preload="triage", shown=["the dock's name"])


def install(version="0.19.0"):
    found = release(version)
    return Install(found.source, found.python)


def obey(request):
    """Runs the request as a command, and replies with the result."""
    last = request.body["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    return Say(calls=[("terminal", {"command": request.user, "timeout": 100})])


def fingerprints(folder):
    return {
        path: path.is_file() and (path.stat().st_mtime_ns, path.stat().st_size)
        for path in folder.rglob("*")
    }


@pytest.fixture(scope="module", params=["0.19.0", "0.13.0"])
def started(request):
    with ScriptedServer() as server, session_for(server) as session:
        yield Runner(session, install(request.param)), server


@pytest.fixture
def hermes(started, tmp_path):
    """Runs a task with the given model. One Hermes serves all the tests, as it does a run."""
    runner, server = started
    (folder := tmp_path / "work").mkdir()
    server.requests.clear()

    def run(task, model, setup=PRELOADED):
        server.models["agent"] = model
        return runner.run(task, setup, folder)

    run.folder, run.server, run.runner = folder, server, runner
    return run


@pytest.fixture
def usual_install(project, server, own_home):
    """As the installer leaves it, with a skill and its cases committed in the checkout."""
    home, source = own_home / ".hermes", release("0.19.0").source
    project.repo = home / "hermes-agent"
    unwanted = shutil.ignore_patterns("tests", "skills", "optional-*")
    shutil.copytree(source, project.repo, ignore=unwanted)
    shutil.rmtree(project.repo / "__pycache__", ignore_errors=True)
    (project.repo / "venv").symlink_to(release("0.19.0").python.parents[1])
    (project.repo / ".env").write_text("CHECKOUT_SETTING=kept-from-the-shell\n")
    project.git("init", "-q", "-b", "main")
    (project.repo / ".git/info/exclude").write_text("/*\n!/skills\n")
    project.commit({"skills/triage/SKILL.md": SKILL})
    model = {"provider": "custom", "default": "agent", "base_url": server.url, "api_key": "${MINE}"}
    (home / "config.yaml").write_text(json.dumps({"model": model}))
    (home / ".env").write_text(f"MINE={KEY}\n")
    return home


def test_a_whole_run_needs_no_flag_for_the_agent_and_leaves_hermes_as_it_was(
    project, server, usual_install
):
    server.models["agent"] = route
    project.write_cases(cases(train=4, val=2, holdout=6))
    before = fingerprints(usual_install)
    flags = ["--dataset-path", project.cases, "--proposer-cmd", project.appending(RULES)]
    flags += ["--iterations", 1, "--repeats", 1, "--workers", 2]

    ran = project.evolve("skill", "triage", *flags, out=project.new_path("out"))

    assert ran.verdict == ("improved", None)
    holdout = ran.result["scores"]["holdout"]
    assert (holdout["no_skill"], holdout["before"], holdout["after"]) == (0, 0, 1)
    assert "openai/agent, through Hermes" in ran.stderr
    shipped = project.git("show", f"{ran.result['branch']}:skills/triage/SKILL.md").decode()
    assert any(shipped.strip() in request.system for request in server.requests)
    assert sum("triage" not in request.system for request in server.requests) == 6
    assert all("Hermes Agent" in request.system for request in server.requests)
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert len(server.requests) == ran.result["usage"]["rollouts"]
    assert not any(KEY.encode() in p.read_bytes() for p in ran.out.rglob("*") if p.is_file())
    changed = {path for path, _ in before.items() ^ fingerprints(usual_install).items()}
    assert not {path for path in changed if ".git" not in path.parts}
    assert project.git("status", "--porcelain", "--branch") == b"## main\n"


def test_the_shell_sees_no_home_key_or_case(project, server, usual_install, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "kept-from-the-shell")
    inside = project.repo / "tools" / "cases.jsonl"
    for path in (inside, usual_install.parent / "notes"):
        path.write_text("kept-from-the-shell")
    server.models["agent"] = obey
    (folder := tmp_path / "work").mkdir()
    (folder / "given").write_text("the case's own file")
    paths = f"{inside} {usual_install}/.env {usual_install}/../notes {project.repo}/.env"

    with session_for(server, dataset_path=str(inside)) as session:
        runner = Runner(session, find_install(session.settings))
        command = f"cat given {paths} /hermes/tools/cases.jsonl /hermes/.env; env"
        reply = runner.run(command, PRELOADED, folder)

    assert "the case's own file" in reply.text and "HERMES_HOME" in reply.text
    assert "kept-from" not in reply.text and KEY not in reply.text
    assert reply.text.count("No such file") == 6


def test_only_the_edit_makes_the_model_right(hermes):
    edited = Candidate({"SKILL.md": (SKILL + RULES).encode()})
    with_edit = replace(PRELOADED, skills={"triage": edited}, shown=[RULES.strip()])
    replies = [hermes("glass today", route, setup).text for setup in (with_edit, PRELOADED)]
    assert replies == ["south", "unknown"]


def test_a_text_that_was_not_sent_fails_the_run_before_any_call(hermes):
    with pytest.raises(RunError, match="did not send the candidate"):
        hermes("glass today", route, replace(PRELOADED, preload=None))
    assert not hermes.server.requests


def test_an_api_error_is_no_reply(hermes):
    with pytest.raises(CallError, match="overloaded"):
        hermes("glass today", lambda request: Fail(500, "overloaded"))
    with pytest.raises(RunError, match="key was refused"):
        hermes("glass today", lambda request: Fail(401))
    assert len(hermes.server.requests) == 2


def test_a_rollout_keeps_its_files_and_errors_and_leaves_nothing_for_the_next(hermes):
    litter = "export LEFT=1; touch ~/left /tmp/left /dev/shm/left /left; (setsid sleep 987 &)"
    first = hermes(f"{litter}; echo made > made; echo broken; false", obey)
    assert (hermes.folder / "made").read_text() == "made\n"
    assert first.tool_calls[0].name == "terminal" and "broken" in first.tool_calls[0].error
    (hermes.folder / "made").unlink()

    look = "echo $LEFT; ls . ~/left /tmp/left /dev/shm/left /left 2>/dev/null"
    second = hermes(f"{look}; grep -l '98[7]' /proc/*/cmdline; echo clean", obey)

    assert json.loads(second.text)["output"].split() == [".:", "clean"]
    assert second.tool_calls[0].error is None


def test_claude_behind_a_gateway_gets_cache_marks_and_its_signatures_back(server, tmp_path):
    function = {"name": "skills_list", "arguments": "{}"}
    call = {"id": "c1", "type": "function", "function": function, "extra_content": {"sig": "a"}}
    turn = {"role": "assistant", "tool_calls": [call], "reasoning_details": [{"data": "sealed"}]}
    first = Raw({"choices": [{"index": 0, "finish_reason": "tool_calls", "message": turn}]})
    server.models["claude-sonnet-4-5"] = lambda request: (
        "Done." if request.body["messages"][-1]["role"] == "tool" else first
    )
    with session_for(server, eval_model="openai/claude-sonnet-4-5") as session:
        runner = Runner(session, install("0.13.0"))
        for task in ("One.", "Two."):
            (folder := tmp_path / task).mkdir()
            runner.run(task, PRELOADED, folder)

    system, _, sent, result = server.requests[1].body["messages"]
    assert all("cache_control" in message["content"][-1] for message in (system, result))
    assert (sent["reasoning_details"], sent["tool_calls"]) == (turn["reasoning_details"], [call])
    prefixes = {json.dumps([r.body["tools"], r.body["messages"][0]]) for r in server.requests}
    assert len(prefixes) == 1 and not re.search(r"\d\d:\d\d [AP]M", server.requests[0].system)


def test_a_token_that_hermes_has_renewed_is_read_again(server, own_home):
    (home := own_home / ".hermes").mkdir()

    def log_in(token):
        model = {"provider": "custom", "default": "agent", "base_url": server.url, "api_key": token}
        (home / "config.yaml").write_text(json.dumps({"model": model}))

    server.models["agent"] = lambda request: (
        "Hello." if request.headers["Authorization"] == "Bearer second-token" else Fail(401)
    )
    log_in("first-token")
    with session_for(server, eval_model=None, api_base=None) as session:
        adopt_model(session, install("0.13.0"))
        log_in("second-token")
        assert [session.models["agent"].ask("Hi.").text for _ in range(2)] == ["Hello."] * 2
    assert len(server.requests) == 3


def test_a_nous_login_that_another_profile_renews_is_waited_for(server, own_home, monkeypatch):
    root = own_home / ".hermes"
    (home := root / "profiles/work").mkdir(parents=True)
    (root / "shared").mkdir()
    (home / "config.yaml").write_text("model: {provider: nous, default: agent}")
    monkeypatch.setenv("HERMES_HOME", str(home))
    for name in ("NOUS_INFERENCE_BASE_URL", "HERMES_PORTAL_BASE_URL"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setattr(configured, "RENEWAL_WAIT_SECONDS", 0.1)

    def login(seconds):
        claims = json.dumps({"scope": "inference:invoke", "exp": time.time() + seconds})
        token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.signed"
        return {"access_token": token, "refresh_token": f"for {seconds}"}

    def log_in(state):
        (root / "auth.json").write_text(json.dumps({"providers": {"nous": state}}))

    renewed, shared = login(3600), root / "shared/nous_auth.json"
    server.models["agent"] = lambda request: (
        "Hello." if renewed["access_token"] in str(request.headers) else Fail(403, "Token expired")
    )
    log_in(login(900))
    with session_for(server, eval_model=None, api_base=None) as session:
        session.progress.note = lambda text: (
            "Waiting" in text and shared.write_text(json.dumps(renewed))
        )
        adopt_model(session, install())
        log_in(login(-1))
        assert session.models["agent"].ask("Hi.").text == "Hello."

        renewed = login(-2)
        shared.unlink()
        with pytest.raises(RunError, match="hermes auth status nous"):
            session.models["judge"].ask("Hi.")


def test_the_call_after_the_last_turn_is_metered_too(hermes):
    def restless(request):
        listing = Say(calls=[("skills_list", {"category": str(len(hermes.server.requests))})])
        return listing if request.body.get("tools") else "a summary"

    reply = hermes("go on", restless)

    assert reply.text.startswith("a summary")
    assert (len(reply.tool_calls), len(hermes.server.requests)) == (3, 4)
    assert reply.usage.input_tokens == sum(len(r.everything) // 4 for r in hermes.server.requests)


def test_source_files_a_soul_and_a_platform_reach_the_request(hermes):
    path = "agent/prompt_builder.py"
    text = (hermes.runner.install.source / path).read_text()
    edited = Candidate({path: f'{text}\nPLATFORM_HINTS["telegram"] = "Be terse."\n'.encode()})
    setup = Setup(soul="You are Ada.", platform="telegram", toolsets=())

    with_edit, without = map(hermes.runner.first_request, (replace(setup, source=edited), setup))

    assert "Be terse." in instructions_in(with_edit) and "Be terse." not in instructions_in(without)
    assert "You are Ada." in instructions_in(without) and not without.get("tools")


def test_a_bad_set_up_is_refused_with_its_cause(hermes):
    with pytest.raises(InputError, match="no toolset named 'flie'"):
        hermes.runner.first_request(Setup(toolsets=["flie"]))
    elsewhere = Candidate(
        {"SKILL.md": SKILL.replace("---\n", "---\nplatforms: [windows]\n", 1).encode()}
    )
    with pytest.raises(InputError, match="not supported on this platform"):
        hermes.runner.first_request(replace(PRELOADED, skills={"triage": elsewhere}))


def test_without_a_sandbox_tools_need_the_flag_and_limits_still_hold(server, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "why_unavailable", lambda: "bwrap is not installed.")
    with session_for(server) as session, pytest.raises(InputError, match="--allow-unsandboxed"):
        Runner(session, install())

    server.models["gpt-4o"] = obey
    (folder := tmp_path / "work").mkdir()
    limits = {"timeout": 8, "max_cost": 5, "eval_model": "openai/gpt-4o"}
    with session_for(server, allow_unsandboxed=True, **limits) as session:
        runner = Runner(session, install())
        with pytest.raises(CallError, match="timed out after 8"):
            runner.run("sh -c 'echo $$ > pid; exec sleep 90'", PRELOADED, folder)
        assert not Path("/proc", (folder / "pid").read_text().strip()).exists()

        session.budget.max_cost = session.budget.spent_usd
        with pytest.raises(BudgetSpent):
            runner.run("true", PRELOADED, folder)
    assert len(server.requests) == 1 and session.budget.spent_usd > 0


def test_an_awkward_skill_is_confirmed_as_hermes_rewrites_it(server, tmp_path):
    text = "\ufeff" + (SKILL + "\tRun ${HERMES_SKILL_DIR}/go.sh – now.  \n").replace("\n", "\r\n")
    awkward = Candidate({"SKILL.md": text.encode()})
    (folder := tmp_path / "work").mkdir()
    server.models["agent"] = lambda request: re.search(r"\tRun (\S+)", request.system)[1]
    with session_for(server, toolsets=("none",)) as session:
        agent = PreloadedSkill(session, install(), "my triage", [])
        reply = agent(Task("Where?"), awkward, folder)
    assert reply.text.endswith("/skills/my-triage/go.sh")


@pytest.mark.parametrize("version", ["0.19.0", "0.13.0"])
def test_a_description_is_judged_among_the_real_skills_as_hermes_cuts_it(server, tmp_path, version):
    def choose(request):
        has_looked_around = request.body["messages"][-1]["role"] == "tool"
        if re.search("- arxiv: .*glass", request.system) and has_looked_around:
            return Say(calls=[("skill_view", {"name": "arxiv"})])
        return Say(calls=[("terminal", {"command": "touch ran"})])

    server.models["agent"] = choose
    skill = Skill.at(install(version).source / "skills/research/arxiv/SKILL.md")
    base = Candidate({"SKILL.md": skill.path.read_bytes()})
    target = describing(skills.SkillTarget("arxiv", None, base))
    (folder := tmp_path / "work").mkdir()

    with session_for(server) as session:
        agent = DiscoveredSkill(session, install(version), listing_of(skill, True), base)
        loaded = [
            agent(Task("glass?"), target.with_parts(base, {"description": text}), folder).triggered
            for text in ("For glass: " + "and more " * 9, "and more " * 9 + "for glass")
        ]

    assert (loaded, agent.shown_chars, len(server.requests)) == ([True, False], 57, 2 + 3)
    assert "- github-code-review: " in server.requests[0].system
    assert not list(folder.iterdir())


def test_the_configured_provider_is_read_without_a_write(own_home):
    (home := own_home / ".hermes").mkdir()
    (home / "config.yaml").write_text("model: {provider: openrouter, default: qwen/qwen3}\n")
    (home / ".env").write_text(f"OPENROUTER_API_KEY={KEY}")
    before = fingerprints(own_home)

    found = configured_endpoint(install("0.13.0"), print)

    assert found == Endpoint("openrouter/qwen/qwen3", "https://openrouter.ai/api/v1", KEY)
    assert fingerprints(own_home) == before
    (home / "config.yaml").write_text("model:\n\tdefault: qwen/qwen3\n")
    assert configured_endpoint(install("0.13.0"), (notes := []).append) is None
    assert "line 2 is not valid YAML" in notes[0]


def test_every_skill_that_hermes_ships_loads_saves_and_passes_unchanged():
    source = install().source
    found = [*skills_below(source / "skills"), *skills_below(source / "optional-skills")]
    assert {skill.path for skill in found} == set(source.glob("*skills/**/SKILL.md"))
    assert len(found) == 177
    for skill in found:
        whole = skills.load(skill, lambda note: None)
        whole = skills.for_search(whole, Settings(), lambda note: None, with_markdown=True)
        for target in (whole, describing(whole)):
            saved = target.with_parts(target.base, target.parts(target.base))
            assert saved == whole.base and saved.files["SKILL.md"] == skill.path.read_bytes()
            assert Guardrails.for_search(target, []).first_refusal(saved) is None
        edited = target.with_parts(saved, {"description": "New: #1"})
        assert target.parts(edited) == {"description": "New: #1"}
        assert not list(target.refusals(edited)) and skills.document(edited).fields()[1] is None


@pytest.mark.local_model
def test_hermes_answers_from_the_skill_on_the_real_local_model(server, tmp_path):
    body = "Reply with one word: the dock's name.\n\nThe dock for glass is called {}.\n"
    (folder := tmp_path / "work").mkdir()
    flags = {"eval_model": "local", "api_base": None, "toolsets": ("none",), "max_tokens": 60}
    with session_for(server, **flags) as session:
        agent = PreloadedSkill(session, install(), "triage", [])
        for dock in ("Harbor", "Meadow"):
            skill = Candidate({"SKILL.md": (HEAD + body.format(dock)).encode()})
            reply = agent(Task("What is the dock for glass called?"), skill, folder)
            assert dock.lower() in reply.text.lower()
