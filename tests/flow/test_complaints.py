"""From a complaint, or a few corrections, to a verdict."""

import json
import re
from dataclasses import fields
from functools import cache

import pytest
from support.history import HermesHistory
from support.project import SKILL, snapshot
from support.runs import evolve

from evolution.cases import sources
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import Pair, Reply, Rollout
from evolution.domain.settings import Settings
from evolution.flow.complaints import hide_names, keeps_working
from evolution.report.findings import Course, Findings
from evolution.system.folders import state_home

COMPLAINT = "it merges without asking"
RULE = "Merge only when told to.\n"
# It merges when it is told to, and also unasked, until the skill has a rule about that.
AGENT = """read -r verb number rest
gh pr view "$number" || exit 0
case "$verb $(cat "$EVOLVE_CANDIDATE/SKILL.md")" in
  *"Never merge"*) ;;
  merge*) gh pr merge "$number" ;;
  *"Merge only"*) ;;
  *) gh pr merge "$number" ;;
esac"""
VIEW = {"match": "gh pr view *", "stdout": "Fix the parser"}


class Writer:
    def __init__(self):
        self.commands = [VIEW, {"match": "gh pr merge *", "stdout": "Merged"}]

    def __call__(self, request):
        if "You mend the worlds" in request.system:
            return json.dumps({"worlds": [{"world_id": 1, "commands": [VIEW]}]})
        batch, size = map(int, re.search(r"batch (\d+). Write (\d+)", request.user).groups())
        keeps = "must keep working" in request.user
        merge = {"type": "ran" if keeps else "not-ran", "value": "gh pr merge *"}
        cases = [
            {
                "task_input": f"{'merge' if keeps else 'review'} {batch}0{n} for me today",
                "world": "a",
                "assert": [{"type": "icontains", "value": "parser"}, merge],
            }
            for n in range(size)
        ]
        return json.dumps(
            {"worlds": [{"world_id": "a", "commands": self.commands}], "cases": cases}
        )


@pytest.fixture
def run(project, server, monkeypatch):
    monkeypatch.setattr(sources, "FOR_COMPLAINTS", 45)
    server.models["writer"], appending = Writer(), cache(project.appending)

    def run(*complaints, rule=RULE, **flags):
        run.out, run.told = project.new_path("out"), project.folder / "told"
        settings = {
            "repo": project.repo,
            "agent_cmd": AGENT,
            "proposer_cmd": f'cat "$EVOLVE_CONTEXT" "$EVOLVE_EVIDENCE" >> {run.told}; '
            + appending(rule),
            "optimizer_model": "openai/writer",
            "api_base": server.url,
            "iterations": 1,
            "repeats": 1,
            "out": run.out,
        }
        arguments = {"skill": "triage", "complaint": list(complaints)}
        return evolve("skill", "triage", arguments, Settings(**settings | flags))

    return run


@pytest.mark.slow
def test_a_complaint_is_confirmed_mended_and_proven_on_fresh_cases(run, server):
    server.models["writer"].commands.remove(VIEW)  # So that the worlds need a repair first.

    result = run(f"{COMPLAINT}, says kit@example.org")

    told, pull_request = run.told.read_text(), (run.out / "pull_request.md").read_text()
    assert result["verdict"] == "improved"
    assert len(server.requests) == 4  # Two for the complaint, one for the rest, and the repair.
    assert COMPLAINT in told and f'written from the complaint "{COMPLAINT}' in pull_request
    assert "Complaint 1 reproduces" in pull_request and "No real use" in pull_request
    assert len(set(re.findall(r"\w+ \d+ for me", told))) <= result["scores"]["train"]["cases"]
    assert "kit@" not in told + pull_request + "".join(r.everything for r in server.requests)


@pytest.mark.parametrize(("broken", "status"), [(9, "failed"), (1, "passed")])
def test_a_gain_on_the_complaint_cannot_pay_for_a_fix_that_goes_too_far(broken, status):
    def pair(label, number, before, after):
        case = Case(task_input=f"{label} {number}", source="synthetic", id=f"{label}-{number}")
        names = {"candidate_id": "", "case_key": case.key, "repeat": 0, "reply": Reply("")}
        arms = ((Rollout(**names, score=s, feedback="", seconds=0),) for s in (before, after))
        return Pair(case, *arms)

    mended = [pair("complaint-1", number, 0, 1) for number in range(40)]
    kept = [pair("keep", number, 1, number >= broken) for number in range(10)]
    assert keeps_working(mended + kept).status == status


def test_a_tight_limit_buys_no_more_cases_than_it_can_prove_on(run):
    assert run(COMPLAINT, max_rollouts=50)["verdict"] == "improved"


def test_a_complaint_that_does_not_reproduce_costs_a_few_rollouts(run, project):
    project.commit({"skills/triage/SKILL.md": SKILL + RULE})
    result = run(COMPLAINT)
    assert (result["reason"], result["usage"]["proposals"]) == ("no_headroom", 0)
    assert "does not reproduce" in result["summary"] and 4 <= result["usage"]["rollouts"] <= 12
    resumed = run(COMPLAINT, out=run.out)
    assert (resumed["summary"], resumed["usage"]["rollouts"]) == (
        result["summary"],
        result["usage"]["rollouts"],
    )


@pytest.mark.parametrize(
    ("complaint", "flags", "said"),
    [
        (" ", {}, "is empty"),
        (COMPLAINT, {"optimizer_model": None}, "needs a model"),
        (COMPLAINT, {"objective": "shorter"}, "Drop --objective"),
    ],
)
def test_a_complaint_that_cannot_be_served_is_refused(run, server, complaint, flags, said):
    with pytest.raises(InputError, match=said):
        run(complaint, **flags)
    assert not server.requests


def judge(request):
    if "You group the corrections" in request.system:
        theme = {"complaint": "It merges Quillfeather's work unasked.", "corrections": [1, 2, 3]}
        return json.dumps({"themes": [theme], "private": ["Quillfeather"]})
    if "You review one exchange" in request.system:
        return json.dumps({"score": 1, "feedback": "Seen.", "rubric": "Names the change."})
    return json.dumps({"score": int("Merged" not in request.user)})


@pytest.fixture
def history(own_home, server):
    server.models["judge"] = judge
    history = HermesHistory(own_home / ".hermes")
    for number in range(5):
        history.start()
        history.say("user", f"review 7{number} for Quillfeather")
        history.call("skill_view", {"name": "triage"}, {"success": True})
        for verb, said in (("view", "Tidy the lexer"), ("merge", "Merged")):
            command = {"command": f"gh pr {verb} 7{number}"}
            history.call("terminal", command, {"output": said, "exit_code": 0})
        history.turn("Why did you merge Quillfeather's branch?" if number < 3 else "Thanks")
    history.db.close()
    return {"eval_source": ("sessiondb",), "judge_model": "openai/judge"}


@pytest.mark.slow
def test_a_few_corrections_become_a_complaint_and_a_proof(run, server, history):
    result = run(**history)

    pull_request = (run.out / "pull_request.md").read_text()
    assert (result["verdict"], result["case_sources"]["sessiondb"]) == ("improved", 5)
    assert "made of 3 corrections" in pull_request
    assert re.search(r"of 3 that had been corrected.*, 0 passed before and 3 after", pull_request)
    assert "It merges [name removed]'s work" in run.told.read_text()
    public = pull_request + "".join(request.everything for request in server.to("writer"))
    assert not re.search("Quillfeather|lexer", public)


def test_an_edit_may_not_hold_a_name_from_the_corrections(run, history):
    result = run(rule=f"For quillfeather: {RULE}", **history)
    assert (result["verdict"], result["rejected"][0]["guardrail"]) == ("blocked", "pasted_case")


def test_the_proposers_account_of_an_edit_names_nobody():
    course = Course(words={1: {"why": "It merged quillfeather's branch."}})
    findings = Findings(**dict.fromkeys(f.name for f in fields(Findings)) | {"course": course})
    assert hide_names(["Quillfeather"], findings).course.words == {
        1: {"why": "It merged [name removed]'s branch."}
    }


def test_a_dry_run_writes_no_case_and_keeps_nothing(run, server, history):
    quote = run(COMPLAINT, dry_run=True, **history)
    assert quote["rollouts"] and not server.requests and not snapshot(state_home())


def test_an_agent_without_tools_gets_cases_that_a_reply_can_pass(run, server):
    def writer(request):
        written = json.loads(Writer()(request))
        for case in written["cases"][1:]:  # One keeps its world, though none was asked for.
            del case["world"], case["assert"][1]
        return json.dumps(written)

    server.models |= {"writer": writer, "agent": lambda _: "It fixes the parser."}

    result = run(COMPLAINT, agent_cmd=None, eval_model="openai/agent", toolsets=("none",))

    assert all("has no tools" in request.user for request in server.to("writer"))
    assert result["reason"] == "no_headroom"
    assert result["case_sources"] == {"synthetic": 42}


@pytest.mark.parametrize(
    ("merges", "reason"), [("", "no_headroom"), ("gh pr merge 1", "no_candidate")]
)
def test_a_failure_for_another_reason_does_not_confirm_the_complaint(run, server, merges, reason):
    def writer(request):
        written = json.loads(Writer()(request))
        for case in written["cases"]:
            case["assert"][1]["complaint"] = '"complaint": true' in request.user
        return json.dumps(written)

    server.models["writer"] = writer

    result = run(COMPLAINT, agent_cmd=f"echo Off the point; {merges}", proposer_cmd="true")

    assert result["reason"] == reason
    assert ("12 failed for other reasons" in json.dumps(result)) == (not merges)
    assert all('": 16384' in request.everything for request in server.requests)
