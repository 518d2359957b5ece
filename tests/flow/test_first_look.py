"""A run never measures an empty sandbox, or a program that is signed out."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from support.runs import evolve
from support.server import session_for

from evolution.agents.notices import refuse_a_notice
from evolution.core.reach import Reach
from evolution.core.soundness import why_unsound
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import CallError, EvolveError, InputError
from evolution.domain.rollout import Reply, ToolCall
from evolution.domain.settings import Settings
from evolution.domain.world import Assertion, StandIn
from evolution.flow import complaints
from evolution.system import sandbox

GOODS = [
    "glass",
    "rope",
    "tea",
    "coal",
    "silk",
    "salt",
    "wool",
    "rice",
    "iron",
    "figs",
    "oak",
    "ink",
    "wax",
    "tin",
    "jam",
    "hay",
]
SPLITS = ["train"] * 4 + ["val"] * 4 + ["holdout"] * 8
ASKS = 'shipctl dock "$(cat)" 2>&1 || true'
confined = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")


@pytest.fixture
def run(tmp_path):
    (skill := tmp_path / "desk").mkdir()
    (skill / "SKILL.md").write_text(
        "---\nname: desk\ndescription: Docks.\n---\nAsk `shipctl dock`.\n"
    )

    def run(fields=None, compare=False, **settings):
        rows = [
            {"task_input": goods, "expected": "south", "split": split} | (fields or {})
            for goods, split in zip(GOODS, SPLITS, strict=True)
        ]
        (tmp_path / "cases.json").write_text(json.dumps(rows))
        usual = {"dataset_path": str(tmp_path / "cases.json"), "repeats": 1, "workers": 2}
        if compare:
            sides = {"before": "none", "after": str(skill)}
            return evolve("compare", "desk", sides, Settings(**usual | settings))
        usual |= {"iterations": 1, "proposer_cmd": f"touch {tmp_path}/asked; echo Go. >> SKILL.md"}
        return evolve("skill", "desk", {"skill": str(skill)}, Settings(**usual | settings))

    return run


@pytest.mark.parametrize("more", [{}, {"assert": [{"type": "ran", "value": "shipctl dock *"}]}])
def test_a_missing_program_shows_though_only_standard_error_tells(run, more):
    with pytest.raises(InputError, match="`shipctl` is not installed"):
        run(more, agent_cmd='echo "To $(shipctl dock "$(cat)")"')


@pytest.mark.parametrize("compare", [False, True])
def test_a_missing_program_stops_the_run_and_its_scores_are_void(
    run, tmp_path, monkeypatch, compare
):
    flags = {"agent_cmd": f"PATH={tmp_path}/bin:$PATH; {ASKS}", "out": tmp_path / "out"}
    with pytest.raises(InputError, match="`shipctl` is not installed"):
        run(compare=compare, **flags)
    assert not (tmp_path / "asked").exists()

    (program := tmp_path / "bin" / "shipctl").parent.mkdir()
    program.write_text("#!/bin/sh\necho south\n")
    program.chmod(0o755)

    assert run(compare=compare, **flags)["scores"]["holdout" if compare else "val"]["before"] == 1


def test_calls_that_no_stand_in_answers_stop_a_search_and_are_counted_otherwise(run, tmp_path):
    with pytest.raises(
        InputError, match=r"matches none of the case's `commands`(.|\n)*shipctl dock"
    ):
        run({"commands": [{"match": "shipctl list"}]}, agent_cmd=ASKS)

    commands = [{"match": "shipctl dock *", "stdout": "south"}]
    agent = f"shipctl whoami; {ASKS}"
    result = run({"commands": commands}, compare=True, agent_cmd=agent, out=tmp_path / "out")

    assert result["commands"] == {"answered": 32, "unanswered": 32}
    assert "32 went unanswered" in (tmp_path / "out" / "report.html").read_text()


def test_written_cases_are_repaired_from_what_practice_cases_asked(run, monkeypatch):
    told, search_job = [], complaints.search_job

    def repair(cases, lines):
        told.extend(lines)
        return [replace(case, commands=(StandIn("shipctl dock *", "north"),)) for case in cases]

    monkeypatch.setattr(
        complaints, "search_job", lambda s, setup: search_job(s, replace(setup, repair=repair))
    )

    result = run({"commands": [{"match": "shipctl list"}], "source": "synthetic"}, agent_cmd=ASKS)

    assert result["commands"]["answered"] > 6
    assert result["commands"]["unanswered"] == 0
    assert {"shipctl dock glass"} <= set(told) <= {f"shipctl dock {goods}" for goods in GOODS[:8]}


def test_a_broken_setup_shows_before_any_rollout(run, tmp_path):
    with pytest.raises(InputError, match=r"case 1 is broken.*status 3"):
        run({"setup": "exit 3"}, agent_cmd=f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "said", "cause"),
    [
        ("gh pr view 1 | head", "bash: line 1: gh: command not found", "`gh` is not installed"),
        ("gh pr list", "To get started, please run:  gh auth login", "`gh` needs a login"),
        ("cd a && git fetch", "Could not resolve host: example.com", "`git` needs the network"),
        ("curl -s example.com", "exit status 6: ", "`curl` needs the network"),
        ("git diff", "fatal: not a git repository", "`git` needs a repository"),
        ("git commit", "nothing to commit", None),
        ("git log | tree", "sh: 1: tree: not found", None),
    ],
)
def test_only_a_want_of_the_skills_own_programs_counts(command, said, cause):
    reply = Reply("", (ToolCall("terminal", {"command": command}, error=said),))

    reach = Reach.of([reply], {"git", "gh", "curl"})

    assert (reach.missing, reach.answered) == (([cause], 0) if cause else ([], 1))


@pytest.mark.parametrize(
    "notice",
    [
        "You are not logged in. Run the login command, then try again.",
        "Invalid API key · Please run /login",
        "You've hit your usage limit. Try again at 3pm.",
        "Credit balance is too low",
    ],
)
def test_a_notice_is_an_error_unless_the_case_is_about_it(notice):
    with pytest.raises(CallError, match="notice in place of an answer"):
        refuse_a_notice(Reply(notice), Case(task_input="Dock?"), Candidate({}), passed=True)

    about_it = Case(task_input="Dock?", expected=notice)
    refuse_a_notice(Reply(notice), about_it, Candidate({}), passed=False)


def test_a_right_answer_may_tell_the_user_to_log_in():
    said = Reply("You need to log in to the portal."), Case(task_input="Payslip?"), Candidate({})
    refuse_a_notice(*said, passed=True)
    with pytest.raises(CallError):
        refuse_a_notice(*said, passed=False)


@pytest.mark.parametrize(
    "command",
    [
        "echo Not logged in.",
        "echo Sign in at https://acme.invalid/device/$$ to continue",
        "echo Your session has ended. Use acme auth to go on.",
        "echo Error: you are not logged in >&2",
    ],
)
def test_a_notice_that_every_case_gets_leaves_no_verdict(run, command):
    with pytest.raises(EvolveError, match="notice in place of an answer"):
        run(compare=True, agent_cmd=command)


def test_one_reply_to_everything_is_pointed_out(run):
    result = run(compare=True, agent_cmd="echo Bitte zuerst anmelden, Nummer $$")

    assert any("one and the same reply" in warning for warning in result["warnings"])


@confined
@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"setup": "touch a", "asserts": (Assertion("ran", "git *"),)}, None),
        ({"expected_behavior": "Names the dock."}, None),
        ({"setup": "git log", "expected": "south"}, "is broken"),
        ({"setup": "touch a", "asserts": (Assertion("file-exists", "a"),)}, "does nothing"),
        ({"asserts": (Assertion("not-rubric", "Is rude."),)}, "does nothing"),
    ],
)
def test_a_written_case_is_sound_if_it_sets_up_and_needs_work(server, fields, why):
    with session_for(server) as session:
        said = why_unsound(session, Case(task_input="Go.", source="synthetic", **fields))

    assert why in said if why else said is None


def test_a_later_search_reuses_the_baseline_but_its_proof_does_not(run, server):
    server.models["agent"] = lambda r: "south" if "Go." in r.system else "no"
    flags = {"workers": 1, "eval_model": "openai/agent", "api_base": server.url}

    def baseline_bought(**more):
        server.requests.clear()
        assert run(**flags | more)["proof"]["gain"] == 1
        asked = (r.user for r in server.requests if "shipctl" in r.system and "Go." not in r.system)
        return Counter("holdout" if goods in GOODS[8:] else "practice" for goods in asked)

    first, second = baseline_bought(), baseline_bought()

    assert second["practice"] == 0 < first["practice"]
    assert second["holdout"] >= first["holdout"] > 0
    assert baseline_bought(temperature=0.3)["practice"] > first["practice"] / 2
