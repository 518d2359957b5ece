"""What is listed is what the real Hermes sends, and an evolved section reaches the model."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from support.prompts import BUILDER, evolve_prompt
from support.releases import release
from support.server import Say, session_for

from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.prompts.find import Sections
from evolution.prompts.job import setup_for
from evolution.system.folders import write_candidate

pytestmark = pytest.mark.slow

# Plain Hermes, without the runner. Some tools hide unless set up, so their checks are taken away.
ASK = """
import json, sys, model_tools, run_agent
from agent import prompt_builder
from agent.prompt_builder import PLATFORM_HINTS
from tools.registry import registry
for entry in registry._snapshot_entries():
    entry.check_fn = None
tools = ["memory", "session_search", "skills", "kanban", "computer_use"]
runs = [("cli", "gpt-gemini", tools), *((platform, "m", []) for platform in PLATFORM_HINTS)]
for platform, model, toolsets in runs:
    run_agent.AIAgent(base_url=sys.argv[1], api_key="unused", provider="custom", model=model,
        platform=platform, enabled_toolsets=toolsets, quiet_mode=True, skip_memory=True,
        skip_context_files=True).run_conversation(platform if model == "m" else "all")
texts = {k: v for k, v in vars(prompt_builder).items() if isinstance(v, str)}
print("\\n" + json.dumps(texts | {f"PLATFORM_HINTS.{k}": v for k, v in PLATFORM_HINTS.items()}))
"""
CONFIG = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "model_catalog": {"enabled": False},
    "tools": {"tool_search": {"enabled": "off"}},
    "agent": {"environment_probe": False},
    "auxiliary": {"title_generation": {"enabled": False}},
}
ODD = " \"é\" ''' \\n\n\tend."


def sent_by(hermes, source, server, home):
    """Each constant as Hermes holds it, if it is in the system prompt where it belongs."""
    home.mkdir()
    model = {"provider": "custom", "base_url": server.url, "context_length": 200_000}
    (home / "config.yaml").write_text(json.dumps(CONFIG | {"model": model | {"default": "m"}}))
    (home / ".env").touch()
    server.models |= dict.fromkeys(("m", "gpt-gemini"), lambda request: "Hi.")
    env = {"HOME": home, "HERMES_HOME": home, "PYTHONPATH": source, "PATH": "/usr/bin:/bin"}
    env |= {"HERMES_DISABLE_LAZY_INSTALLS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [hermes.python, "-c", ASK, server.url]
    done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    prompts = {request.user: request.system for request in server.requests}
    return {
        name: text
        for name, text in json.loads(done.stdout.splitlines()[-1]).items()
        if text in prompts[name.partition("PLATFORM_HINTS.")[2] or "all"]
    }


def copy_of(hermes, to):
    shutil.copytree(hermes.source, to, ignore=shutil.ignore_patterns("*skills", "tests"))
    return to


@pytest.mark.parametrize(("version", "sections"), [("0.13.0", 29), ("0.19.0", 33)])
def test_listed_and_evolved_sections_are_what_hermes_sends(version, sections, project, server):
    hermes = release(version)
    rows = json.loads(evolve_prompt(project, "--list", "--json", repo=hermes.source).stdout)
    listed = {row["name"]: row["text"] for row in rows}

    assert len(listed) == sections
    sent = sent_by(hermes, hermes.source, server, project.folder / "before")
    assert listed == {name: sent.get(name) for name in listed}

    found, edits = Sections.found(Settings(repo=hermes.source)), {n: n + ODD for n in listed}
    evolved = found.target("MEMORY_GUIDANCE").base
    for name in listed:
        evolved = found.target(name).with_parts(evolved, edits)
    copy = copy_of(hermes, project.folder / "copy")
    write_candidate(evolved, copy)

    sent = sent_by(hermes, copy, server, project.folder / "after")
    assert edits == {name: sent.get(name) for name in edits}


@pytest.mark.parametrize(
    ("version", "name", "tool"),
    [
        ("0.13.0", "SESSION_SEARCH_GUIDANCE", "session_search"),
        ("0.13.0", "SOUL.md", None),
        ("0.19.0", "SKILLS_GUIDANCE", "skill_manage"),
        ("0.19.0", "PLATFORM_HINTS.telegram", None),
    ],
)
def test_a_rollout_sends_the_candidate(version, name, tool, server, own_home, tmp_path):
    hermes = release(version)
    (own_home / ".hermes" / "memories").mkdir(parents=True)
    (own_home / ".hermes" / "memories" / "MEMORY.md").write_text("The safe is behind the map.")
    identity = Sections.found(Settings(repo=hermes.source)).target("DEFAULT_AGENT_IDENTITY")
    (own_home / ".hermes" / "SOUL.md").write_text(identity.original)
    server.models["agent"] = lambda request: Say(calls=[(tool, {})]) if tool else "Hello."
    (work := tmp_path / "work").mkdir()

    with session_for(server, repo=hermes.source, hermes_python=str(hermes.python)) as session:
        job = setup_for(session, name)
        assert not server.requests
        evolved = job.target.with_parts(job.target.base, {name: f"Evolved{ODD}"})
        reply = job.agent(job.cases[0].task, evolved, work)

    [request] = server.requests
    assert f"Evolved{ODD}" in request.system and job.target.original not in request.system
    assert "behind the map" not in request.everything
    assert job.grader(job.cases[0], reply, work).score == bool(tool)
    if tool:
        assert tool in [entry["function"]["name"] for entry in request.body["tools"]]


def test_text_that_hermes_does_not_send_is_refused_with_the_live_text(server, tmp_path):
    hermes = release("0.19.0")
    hermes = replace(hermes, source=copy_of(hermes, tmp_path / "copy"))
    with (hermes.source / BUILDER).open("a") as file:
        file.write(
            "\ndef build_memory_guidance(notes):\n"
            "    return 'You keep notes of what lasts.' if notes else 'You keep only a profile.'\n"
            "MEMORY_GUIDANCE = build_memory_guidance(True)\n"
        )

    with (
        session_for(server, repo=hermes.source, hermes_python=str(hermes.python)) as session,
        pytest.raises(InputError, match=r"dead text.*--section build_memory_guidance\.1$"),
    ):
        setup_for(session, "build_memory_guidance.2")
    assert not server.requests
