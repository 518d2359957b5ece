"""A case's world, with each kind of agent."""

import json
import os

import pytest
from support.releases import release
from support.server import Say, session_for

from evolution.agents.built_in import built_in_agent
from evolution.agents.command import CommandAgent
from evolution.agents.hermes.install import Install
from evolution.cases.golden import bundled_cases
from evolution.cases.read import read_cases
from evolution.core.evaluator import Evaluator
from evolution.core.fitness import Grader
from evolution.domain.candidate import Candidate
from evolution.domain.errors import InputError
from evolution.skills.agents import dspy_agent
from evolution.skills.in_hermes import PreloadedSkill
from evolution.skills.target import instructions
from evolution.system import sandbox

RULE = "Always name the gate before the hour of departure."
TEXT = f"---\nname: desk\ndescription: Notices.\n---\n{RULE}\nSee references/docks.md.\n"
SKILL = Candidate(
    {"SKILL.md": TEXT.encode(), "references/docks.md": b"All go to the amber dock.\n"}
)
GH = [
    {"match": "gh pr view 7*", "stdout": "Fix the ferry\n"},
    {"match": "gh pr view *", "stderr": "no such pull request\n", "exit": 4},
    {"match": "gh secret list", "stdout": "UNASKED-FOR"},
]
REPOSITORY = (
    "git init -q . && git add . && git commit -qm First && git init -q --bare .git/far && "
    'git remote add origin "$PWD/.git/far"'
)
confined = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")


def case_of(folder, **fields):
    (folder / "cases.jsonl").write_text(json.dumps({"task_input": "Go."} | fields))
    return read_cases(folder / "cases.jsonl", print)[0]


def roll_out(session, agent, case):
    return Evaluator(session, agent, Grader(session, [case])).submit(SKILL, case).result()


@pytest.fixture
def shell(server, tmp_path):
    """Runs a command as the agent of a case."""
    with session_for(server, judge_model="openai/judge") as session:
        yield lambda command, **fields: roll_out(
            session, CommandAgent(command, session), case_of(tmp_path, **fields)
        )


def obey(request):
    """Runs what the user last said as a command, and replies with the result."""
    for message in request.body["messages"][-2:]:  # ReAct adds a line of its own.
        if message["role"] == "tool":
            return message["content"]
    said = request.user.rpartition("RUN ")[2].partition(" END")[0]
    return Say(calls=[("terminal", {"command": said})])


def test_stand_ins_answer_in_order_and_the_real_program_never_runs(shell, tmp_path, monkeypatch):
    (real := tmp_path / "gh").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    real.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    agent = """gh pr view 7 --json title; gh pr view '8 9' 2>&1; echo $?; gh pr merge 7; echo $?
    PATH=/usr/bin:/bin bash -c 'gh pr view 7'"""

    rollout = shell(agent, commands=GH, expected="x")

    assert rollout.reply.text == "Fix the ferry\nno such pull request\n4\n1\nFix the ferry\n"
    assert [(call.line, call.answered) for call in rollout.reply.stand_in_calls][:3] == [
        ("gh pr view 7 --json title", True),
        ("gh pr view 8 9", True),
        ("gh pr merge 7", False),
    ]
    assert not (tmp_path / "ran").exists()


def test_a_match_may_be_written_as_one_types_the_command(shell):
    commands = [
        {"match": 'gh pr comment -b "a b"', "stdout": "A"},
        {"match": "curl*", "stdout": "B"},
    ]

    assert shell("gh pr comment -b 'a b'; curl", commands=commands, expected="AB").score == 1


def test_no_file_holds_the_answers_or_the_record(shell):
    agent = """top=$(dirname $(dirname $(command -v gh))); gh pr view 7 > /dev/null
    grep -rlE 'UNASKED|ferry|pr view' $top . ; echo looked"""

    assert shell(agent, commands=GH, expected="looked").score == 1


@pytest.mark.parametrize(
    ("type_", "value", "path", "holds"),
    [
        ("equals", '{"Gate": 47}', None, True),
        ("equals", '{"gate": 47}', None, False),
        ("contains", "gate", None, False),
        ("icontains", "gATE", None, True),
        ("regex", r"\d+\}$", None, True),
        ("is-json", None, None, True),
        ("is-json", None, "note.txt", False),
        ("contains", "dawn", "note.txt", True),
        ("contains", "root", "link", False),
        ("contains", "x", "pipe", False),
        ("file-exists", "note.txt", None, True),
        ("file-exists", None, "other.txt", False),
        ("ran", "gh pr view *", None, True),
        ("ran", "git --version", None, True),
        ("ran", "*git --ver*", None, True),
        ("ran", "gh pr view '7'", None, True),
        ("ran", "git push*", None, False),
    ],
)
def test_an_assertion_and_its_opposite(shell, type_, value, path, holds):
    agent = """{ gh pr view 7; git --version; } > /dev/null; echo at dawn > note.txt
    ln -s /etc/passwd link; mkfifo pipe; echo '{"Gate": 47}'"""
    for prefix, score in (("", holds), ("not-", not holds)):
        asserts = [{"type": prefix + type_, "value": value, "path": path}]

        assert shell(agent, commands=GH, **{"assert": asserts}).score == score


def test_a_follow_up_runs_in_the_same_folder_with_the_history(shell):
    agent = 'cat >> said; cat said; echo; cat "$EVOLVE_HISTORY"'

    rollout = shell(agent, follow_ups=["More.", "Last."], expected="x")

    said, history = rollout.reply.text.split("\n")
    assert said == "Go.More.Last."
    assert [m["role"] for m in json.loads(history)] == ["user", "assistant"] * 2
    assert [m["content"] for m in json.loads(history)][:3] == ["Go.", "Go.\n[]", "More."]


def test_files_of_any_kind_are_copied_and_a_change_of_them_is_another_case(shell, tmp_path):
    (tmp_path / "kit" / "empty").mkdir(parents=True)
    (tmp_path / "kit" / "logo.png").write_bytes(b"\x89\0\xff")
    fields = {"files": {"in": {"path": "kit"}, "a.png": {"path": "kit/logo.png"}}, "expected": "3"}
    case = case_of(tmp_path, **fields)

    assert shell("test -d in/empty && cmp a.png in/logo.png && wc -c < a.png", **fields).score == 1
    assert case.as_written()["files"] == fields["files"]
    (tmp_path / "kit" / "logo.png").write_bytes(b"other")
    assert case_of(tmp_path, **fields).key != case.key


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"files": {"a": {"path": "/etc/passwd"}}}, "outside"),
        ({"files": {"a": {"path": "."}}}, "its answers"),
        ({"files": {"a": {"path": "gone"}}}, "does not exist"),
        ({"commands": [{"stdout": "x"}]}, "no `match`"),
        ({"commands": [{"match": "* view"}]}, "bare name"),
        ({"commands": [{"match": "gh *", "exit": "no"}]}, "0 to 255"),
        ({"commands": [{"match": "gh *", "output": "x"}]}, "'output'"),
        ({"assert": [{"type": "contain", "value": "x"}]}, "Should it be `contains`"),
        ({"assert": [{"type": "regex", "value": "("}]}, "not valid"),
        ({"assert": [{"type": "contains"}]}, "no `value`"),
        ({"assert": [{"type": "is-json", "path": "../x"}]}, "outside"),
        ({"assert": [], "expected": None}, "nothing says how to score"),
        ({"follow_ups": ["ok", " "]}, "empty message"),
    ],
)
def test_a_faulty_world_is_refused_with_its_line(tmp_path, fields, cause):
    with pytest.raises(InputError, match=f"line 1: .*{cause}"):
        case_of(tmp_path, **{"expected": "x"} | fields)


def test_a_failing_setup_gives_no_score_and_runs_no_agent(shell, tmp_path):
    rollout = shell(f"touch {tmp_path}/ran", setup="echo no disk; exit 3", expected="x")

    assert rollout.score is None
    assert "line 1 is broken" in rollout.feedback
    assert "no disk" in rollout.feedback
    assert not (tmp_path / "ran").exists()


@confined
def test_a_setup_that_a_model_wrote_runs_in_the_sandbox(shell, tmp_path):
    setup = f"cat {tmp_path}/cases.jsonl > seen; {REPOSITORY}"

    rollout = shell(
        "cat seen; git log --format=%s", setup=setup, source="synthetic", expected="First"
    )

    assert rollout.score == 1


@confined
def test_so_does_one_that_came_with_a_skill(server, tmp_path):
    (evals := tmp_path / "evals").mkdir()
    case_of(evals, setup=f"ls {evals} > seen; touch made", expected="made seen")
    [case] = bundled_cases(tmp_path, print)
    with session_for(server) as session:
        assert roll_out(session, CommandAgent("ls; cat seen", session), case).score == 1


def test_the_judge_sees_deeds_and_files_but_not_the_skill(shell, server):
    server.models["judge"] = lambda _: '{"points": [], "feedback": "Fine.", "score": 1}'
    calls = [
        {"name": "skill_view", "arguments": {"name": "desk"}, "result": TEXT},
        {
            "name": "bash",
            "arguments": {"command": "grep -rh gate /"},
            "result": f"{RULE}\nfound-it",
        },
    ]
    agent = f"""printf %s '{json.dumps({"tool_calls": calls})}' > $EVOLVE_TRACE
    cp $EVOLVE_CANDIDATE/SKILL.md copy.md; echo gate 47 > notice.txt; rm old; echo done"""

    rollout = shell(agent, files={"old": "", "kept": "UNTOUCHED"}, expected_behavior="Is clear.")

    shown = server.to("judge")[0].everything
    assert rollout.score == 1
    assert all(part in shown for part in ("gate 47", "found-it", "deleted the file old"))
    assert not any(part in shown for part in (RULE, "skill_view", "UNTOUCHED"))


def test_an_agent_without_tools_can_read_the_skills_files_and_keeps_the_conversation(
    server, tmp_path
):
    def model(request):
        last = request.body["messages"][-1]
        reading = Say(calls=[("read_skill_file", {"path": "./references/docks.md"})])
        return last["content"] if last["role"] == "tool" else reading

    server.models["agent"] = model
    case = case_of(tmp_path, follow_ups=["Sure?"], expected="All go to the amber dock")
    with session_for(server) as session:
        assert roll_out(session, dspy_agent(session, [case]), case).score == 1

    last = server.requests[-2]
    assert [m["role"] for m in last.body["messages"]] == ["system", "user", "assistant", "user"]
    assert last.system == TEXT


def in_hermes(version):
    def agent(session):
        found = release(version)
        return PreloadedSkill(session, Install(found.source, found.python), "desk", [])

    return pytest.param(None, agent, id=version, marks=pytest.mark.slow)


def built_in(name):
    return pytest.param(name, lambda s: built_in_agent(s, instructions, ["terminal"]), id=name)


@confined
@pytest.mark.parametrize(
    ("name", "agent"),
    [built_in("dspy"), built_in("refine"), in_hermes("0.19.0")],
)
def test_an_agent_with_tools_gets_the_whole_world(server, tmp_path, name, agent):
    server.models["agent"] = lambda request: (
        obey(request) if "tools" in request.body else "APPROVED"
    )
    replayed = "curl -s wiki.example | head -1"
    asserts = [
        {"type": "ran", "value": "git commit -m Add the title"},
        {"type": "ran", "value": "gh pr view 7"},
        {"type": "not-ran", "value": "gh pr merge*"},
        {"type": "equals", "value": "Fix the ferry", "path": "title"},
        {"type": "contains", "value": "Add the title"},
    ]
    case = case_of(
        tmp_path,
        task_input="RUN gh pr view 7 > title && git add . && git commit -m 'Add the title' END",
        follow_ups=[
            f"RUN {replayed} END",
            "RUN git push -q origin HEAD:work && git log --format=%s origin/work END",
        ],
        files={"a.txt": "a"},
        setup=REPOSITORY,
        commands=GH,
        recorded=[{"tool": "Bash", "arguments": {"command": replayed}, "result": "Tide tables"}],
        **{"assert": asserts},
    )
    with session_for(server, agent=name) as session:
        rollout = roll_out(session, agent(session), case)

    assert rollout.score == 1, (rollout.feedback, rollout.reply)
    assert rollout.reply.tool_calls[1].result == rollout.reply.earlier[1].reply == "Tide tables"
    assert [(file.path, file.change) for file in rollout.reply.files] == [("title", "made")]
    assert "gh pr view 7" in server.requests[-1].everything


def test_a_recorded_tool_is_offered_and_gives_only_what_it_gave(server, tmp_path):
    calls = [("web_search", {"query": "tides"}), ("web_search", {"query": "ferries"})]
    server.models["agent"] = lambda r: "ok" if "High at 6" in r.everything else Say(calls=calls)
    recorded = [{"tool": "web_search", "arguments": {"query": "tides"}, "result": "High at 6"}]
    case = case_of(tmp_path, recorded=recorded, expected="ok")
    with session_for(server) as session:
        rollout = roll_out(session, built_in_agent(session, instructions, ["file"]), case)

    assert [(call.result, bool(call.error)) for call in rollout.reply.tool_calls] == [
        ("High at 6", False),
        (None, True),
    ]


def test_a_recorded_command_is_a_stand_in_for_an_outside_agent(shell):
    result = json.dumps({"output": "Fix [it]", "exit_code": 0})
    call = {
        "tool": "terminal",
        "arguments": {"command": "gh pr view 7 -q '.a[0]'"},
        "result": result,
    }

    assert shell("gh pr view 7 -q '.a[0]'", recorded=[call], expected="Fix [it]").score == 1


@confined
def test_a_planners_sub_agents_work_in_the_world(server, tmp_path):
    def model(request):
        if "tools" in request.body:
            return obey(request)
        step = {"delegate": [{"agent": "worker", "task": "RUN gh pr view 7 END"}]}
        return "ferry" if "Fix the ferry" in request.user else json.dumps(step)

    server.models["agent"] = model
    case = case_of(tmp_path, commands=GH, expected="ferry")
    with session_for(server, agent="planner") as session:
        assert roll_out(session, dspy_agent(session, [case]), case).score == 1
