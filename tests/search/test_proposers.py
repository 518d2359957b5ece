"""What a proposer is shown, and what is made of its answer."""

import random

import pytest
from support.bench import START, Bench
from support.project import HEAD, RULES
from support.server import session_for

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import Case
from evolution.domain.rollout import Reply, Rollout, ToolCall
from evolution.domain.settings import Settings
from evolution.domain.world import FileChange, StandInCall
from evolution.search.brief import Brief, Evidence, NoCandidate
from evolution.search.proposers import chosen_proposer
from evolution.skills.target import SkillTarget, for_search
from evolution.text.replies import Unreadable
from evolution.text.revisions import read_account, read_revisions

FILES = {
    "SKILL.md": HEAD + "Look it up in references/docks.md.\n",
    "references/docks.md": "Glass goes north.\n",
    "scripts/weigh.sh": "echo 12 kilos\n",
    "assets/logo.png": "\0PNG",
    "scripts/.env": "LOGIN=hunter2\n",
    "evals/cases.jsonl": "THE HOLDOUT\n",
}
FAILED = Reply(
    "north",
    (ToolCall("terminal", {"command": "gh pr view 7"}, result="state: MERGED"),),
    stand_in_calls=(StandInCall("gh pr diff 7", answered=False),),
    files=(FileChange("notice.txt", "made", "Gate 47"),),
)
ACCOUNT = "Title: Send glass south\n**Wrong:** Glass went north.\nWhy: The table says so now.\n"
PARTS = {"body": "# Steps\n\nWhy: it is the rule.\nLook it up.\n", "docks.md": "Glass: north\n"}


def edit(find, new):
    return f"<<<<<<< FIND\n{find}=======\n{new}>>>>>>> REPLACE\n"


def evidence(reply=FAILED, request="Dock for glass?", **case):
    facts = {"candidate_id": "", "case_key": "", "repeat": 0, "seconds": 0}
    rollout = Rollout(reply=reply, score=0, feedback="Expected reply: south", **facts)
    return Evidence(Case(task_input=request, expected="south", **case), rollout)


@pytest.fixture
def propose(server, tmp_path):
    def propose(reply, files=FILES, shown=None, **settings):
        server.models["agent"] = lambda _: reply
        base = Candidate({name: text.encode() for name, text in files.items()})
        target = SkillTarget("triage", Origin(tmp_path), base)
        target = for_search(target, Settings(), print, with_markdown=True)
        given = {"context": "# Goal\n", "parts": list(target.parts(base)), "rng": random.Random(0)}
        with session_for(server, **settings) as session:
            brief = Brief(parent=base, evidence=[shown or evidence()], **given)
            return chosen_proposer(session, target)(brief)

    return propose


def test_the_evidence_holds_the_message_that_the_scored_reply_answers():
    assert evidence(follow_ups=("And wood?",)).as_json()["follow_ups"] == ["And wood?"]


def test_a_model_sees_the_trace_the_other_files_and_the_room_but_no_case_file(server, propose):
    proposal = propose(ACCOUNT + "```\nSay south.\n```")

    told = server.requests[0].user
    room = f"may grow by {15_360 - len(FILES['SKILL.md']):,} bytes"
    for seen in ("state: MERGED", "gh pr diff 7", "Gate 47", "Glass goes north.", "12 kilos", room):
        assert seen in told
    assert not any(unseen in told for unseen in ("HOLDOUT", "evals/", "PNG", "hunter2"))
    assert proposal.candidate.files["SKILL.md"].decode() == HEAD + "Say south.\n"
    assert proposal.notes == {
        "title": "Send glass south",
        "wrong": "Glass went north.",
        "why": "The table says so now.",
    }


def test_one_proposal_may_edit_a_reference_and_add_another(propose):
    reply = edit("Glass goes north.\n", "Glass goes south.\n") + edit(
        "", "See references/wood.md.\n"
    )
    files = propose(reply + "PART: references/wood.md\n" + edit("", "North.\n")).candidate.files
    assert files["references/docks.md"] == b"Glass goes south.\n"
    assert files["references/wood.md"] == b"North.\n"
    assert files["SKILL.md"].decode() == FILES["SKILL.md"] + "See references/wood.md.\n"


def test_files_and_traces_are_shown_within_a_bound_and_the_opened_file_first(server, propose):
    many = {f"references/{n:02}.md": f"Page {n}. " * 2000 for n in range(40)}
    calls = (ToolCall("read", {"path": "references/31.md"}, result="x" * 8000),) * 50
    propose("```\nSay south.\n```", FILES | many, evidence(Reply("north", calls)))
    told = server.requests[0].user
    assert "Page 31." in told and "references/39.md" in told and len(told) < 60_000


def test_a_command_gets_the_trace_and_the_room_and_may_print_its_account(propose, tmp_path):
    keep = f'cat "$EVOLVE_EVIDENCE" "$EVOLVE_CONTEXT" > {tmp_path}/seen'
    proposal = propose("", proposer_cmd=f"{keep}; echo South. >> SKILL.md; echo 'Title: Say south'")
    seen = (tmp_path / "seen").read_text()
    assert '"result": "state: MERGED"' in seen and "Gate 47" in seen and "may grow by 15," in seen
    assert proposal.notes == {"title": "Say south"}


def test_an_account_that_copies_private_words_is_dropped_and_the_edit_stands(propose):
    request = "Where does the glass for the Lindqvist wedding go?"
    reply = f"Title: Send glass south\nWrong: It was asked: {request}\n```\nSay south.\n```"
    proposal = propose(reply, shown=evidence(request=request, source="sessiondb"))
    assert proposal.notes == {"title": "Send glass south"}


def test_an_account_with_no_edit_is_no_candidate(propose):
    with pytest.raises(NoCandidate):
        propose(ACCOUNT)


@pytest.mark.parametrize(
    ("reply", "changes"),
    [
        (edit("Glass: north\n", "Glass: south\n"), {"docks.md": "Glass: south\n"}),
        (
            "PART: `docks.md`\n" + edit("", "Wood: east\n"),
            {"docks.md": "Glass: north\nWood: east\n"},
        ),
        ("Here.\n**PART:** docks.md\n```\nGlass: south\n```", {"docks.md": "Glass: south\n"}),
        (ACCOUNT + "\n# Steps\n\nSay south.", {"body": "# Steps\n\nSay south.\n"}),
        (
            "PART: docks.md\n" + edit("north\n", "south\n") + edit("Look it up.\n", "Look.\n"),
            {"docks.md": "Glass: south\n", "body": PARTS["body"].replace(" it up", "")},
        ),
    ],
)
def test_an_edit_goes_to_the_part_that_it_names_or_fits(reply, changes):
    assert read_revisions(reply, PARTS) == changes


@pytest.mark.parametrize("answer", [edit("", "rm x\n"), "```\nrm x\n```"])
def test_an_edit_meant_for_a_frozen_file_does_not_land_in_another(answer):
    with pytest.raises(Unreadable, match="may not change"):
        read_revisions(f"PART: scripts/weigh.sh\n{answer}", PARTS)


@pytest.mark.parametrize("form", ["```\n{0}\n{1}```", "```\n{0}```\n```\n{1}```", "{1}\n{0}"])
def test_a_misplaced_account_is_read_and_stays_out_of_the_text(form):
    reply = form.format(ACCOUNT, "# Steps\n\nSay south.\n")
    assert read_revisions(reply, PARTS) == {"body": "# Steps\n\nSay south.\n"}
    assert read_account(reply)["title"] == "Send glass south"


def test_a_line_of_the_text_is_not_taken_for_the_account():
    reply = "Why: it is the rule.\nLook it up twice.\n"
    assert read_revisions(reply, {"body": "Why: it is the rule.\n"}) == {"body": reply}
    assert read_account(reply, reply) == {}


def padded(to_bytes):
    def write(text, brief):
        if "trim it by at least" in brief.context:
            return text + RULES
        return (text + RULES).ljust(to_bytes - 1, "x") + "\n"

    return write


def test_a_near_miss_on_size_goes_back_to_be_trimmed():
    bench = Bench(edit=padded(15_912))
    ran = bench.run(iterations=1)
    assert (ran.verdict.name, ran.text) == ("improved", START + RULES)
    assert "by at least 552 bytes" in bench.briefs[1].context and len(bench.briefs) == 2


@pytest.mark.parametrize(("size", "settings"), [(30_000, {}), (15_912, {"repairs": 0})])
def test_a_wide_miss_does_not_and_nor_does_any_under_repairs_0(size, settings):
    bench = Bench(edit=padded(size))
    assert bench.run(iterations=1, **settings).verdict.name == "blocked"
    assert len(bench.briefs) == 1
