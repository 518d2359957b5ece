"""Which agent is chosen, with which model, and the DSPy program that has tools."""

import sys

import pytest
from support.project import SKILL, case
from support.server import Fail, Say, session_for

from evolution.agents.hermes.choice import chosen_hermes
from evolution.agents.hermes.install import find_install
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, InputError, RunError
from evolution.domain.settings import Settings
from evolution.models.llm import Endpoint
from evolution.skills.agents import dspy_agent
from evolution.skills.job import prepare
from evolution.system import sandbox

AWKWARD = SKILL.replace("\n", "\r\n") + "\tKeep {braces} and  spaces.  \r\n"
needs_sandbox = pytest.mark.skipif(sandbox.why_unavailable() is not None, reason="no bubblewrap")


def in_turn(*replies):
    return lambda request: replies[sum(m["role"] == "assistant" for m in request.body["messages"])]


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


@pytest.fixture
def react(server, tmp_path):
    (folder := tmp_path / "work").mkdir()

    def run(model, toolsets=("file",)):
        server.models["agent"] = model
        with session_for(server, toolsets=toolsets, max_turns=5) as session:
            skill = Candidate({"SKILL.md": AWKWARD.encode()})
            return dspy_agent(session, [])(Task("Do it."), skill, folder)

    run.folder = folder
    return run


@needs_sandbox
def test_react_works_in_the_folder_and_reports_its_errors(react, server, tmp_path):
    (tmp_path / "cases").write_text("the answers")
    steps = in_turn(
        call("write_file", path="src/a.txt", content="one"),
        call("terminal", command=f"cat src/a.txt {tmp_path}/cases; ln -s {tmp_path}/cases link"),
        call("read_file", path="link"),
        call("terminal", command="echo broken; exit 3"),
        call("submit", reply="done"),
    )

    reply = react(steps, ("file", "terminal"))

    assert (reply.text, (react.folder / "src/a.txt").read_text()) == ("done", "one")
    errors = [made.error for made in reply.tool_calls]
    assert errors == [None, None, "link is outside the working folder.", "exit status 3: broken\n"]
    assert all(request.system.startswith(AWKWARD) for request in server.requests)
    assert "the answers" not in server.requests[-1].everything
    assert reply.usage.input_tokens == sum(len(r.everything) // 4 for r in server.requests)


def test_a_plain_answer_ends_the_program(react, server):
    assert react(in_turn(call("list_files"), "south")).text == "south"
    assert len(server.requests) == 2


def test_using_every_turn_is_a_wrong_answer_and_not_an_error(react):
    reply = react(lambda request: call("list_files"))
    assert (reply.text, len(reply.tool_calls)) == ("", 6)


@pytest.mark.parametrize(
    ("failure", "error"),
    [(Fail(401), RunError), (Fail(400, "over the context length"), CallError)],
)
def test_react_swallows_no_failed_call(react, server, failure, error):
    with pytest.raises(error, match=failure.message):
        react(in_turn(call("list_files"), failure))
    assert len(server.requests) == 2


def test_cases_that_check_files_get_tools_and_so_need_a_sandbox(project, server, monkeypatch):
    monkeypatch.setattr(sandbox, "why_unavailable", lambda: "bwrap is not installed.")
    project.write_cases([{"task_input": "Fix it.", "files": {"a": "b"}, "check": "grep c a"}])
    flags = {"repo": project.repo, "dataset_path": str(project.cases)}
    with session_for(server, **flags) as session, pytest.raises(InputError, match="unsandboxed"):
        prepare(session, "triage")
    with session_for(server, allow_unsandboxed=True, **flags) as session:
        assert "ReAct" in prepare(session, "triage").agent.name


def test_case_files_in_the_skills_folder_never_reach_the_agent(project, server, tmp_path):
    names = ("evals/evals.json", "mine.jsonl", "notes.md")
    project.commit({f"skills/triage/{name}": "{}" for name in names})
    project.cases = project.skill.with_name("mine.jsonl")
    project.write_cases([case(0)])
    flags = {"repo": project.repo, "dataset_path": str(project.cases)}
    with session_for(server, agent_cmd='ls "$EVOLVE_CANDIDATE"', **flags) as session:
        job = prepare(session, "triage")
        seen = job.agent(Task("?"), job.target.base, tmp_path).text
    assert set(seen.split()) == {"SKILL.md", "notes.md"}


@pytest.fixture
def checkout(own_home):
    source = own_home / ".hermes" / "hermes-agent"
    (source / "hermes_cli").mkdir(parents=True)
    (source / "run_agent.py").touch()
    return source


def test_an_install_without_an_interpreter_stops_the_run(checkout, server):
    for agent in (None, "hermes"):
        refused = pytest.raises(InputError, match="--hermes-python")
        with session_for(server, agent=agent) as session, refused:
            chosen_hermes(session)


def test_the_checkouts_own_interpreter_is_found_and_a_command_still_wins(checkout, server):
    python = checkout / "venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\n")
    python.chmod(0o755)
    with session_for(server) as session:
        assert chosen_hermes(session).python == python
    with session_for(server, agent_cmd="cat") as session:
        assert chosen_hermes(session) is None


def test_a_named_interpreter_must_work(checkout, tmp_path):
    with pytest.raises(InputError, match="not a program"):
        find_install(Settings(hermes_python=str(tmp_path / "missing")))
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    with pytest.raises(InputError, match="lacks openai"):
        find_install(Settings(hermes_python=str(bare)))


THEIRS, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


@pytest.mark.parametrize(
    ("flags", "own_key", "expected"),
    [
        ({}, "", Endpoint("openai/usual", THEIRS, "its-key")),
        ({"api_base": THEIRS + "/"}, "", Endpoint("openai/usual", THEIRS, "its-key")),
        ({"api_base": OTHER}, "", Endpoint("openai/usual", OTHER)),
        ({"eval_model": "openai/big"}, "", Endpoint("openai/big", THEIRS, "its-key")),
        ({"eval_model": "openai/big"}, "mine", Endpoint("openai/big")),
        ({"eval_model": "openai/big", "api_base": OTHER}, "", Endpoint("openai/big", OTHER)),
        ({"optimizer_model": "openai/big"}, "", Endpoint("openai/usual", THEIRS, "its-key")),
    ],
)
def test_hermess_key_goes_only_to_hermess_server(server, monkeypatch, flags, own_key, expected):
    monkeypatch.setenv("OPENAI_API_KEY", own_key)
    with session_for(server, **{"eval_model": None, "api_base": None} | flags) as session:
        session.models.default = Endpoint("openai/usual", THEIRS, "its-key")
        assert session.models["agent"].endpoint == expected
