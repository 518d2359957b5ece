"""Where a run's cases come from, against a scripted writer and judge."""

import json
import re
from contextlib import ExitStack
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.history import HermesHistory
from support.project import AGENT, DOCKS, RULES, SKILL, snapshot
from support.server import Fail, Say

from evolution.cases.sources import gather
from evolution.cases.spec import CaseSpec
from evolution.cli.main import main
from evolution.core.dataset_builder import split
from evolution.core.guardrails import Guardrails
from evolution.domain.case import CORRECTION_MARK, Case
from evolution.domain.errors import InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.session import Session
from evolution.skills.cases import for_body, for_description
from evolution.skills.find import find_skill
from evolution.skills.target import NO_SKILL, ComparedSkill, load
from evolution.store.ledger import Ledger
from evolution.system.folders import state_home
from evolution.text.replies import read_objects

KEY = "sk-test-" + "A1b2" * 8
TWO = [{"task_input": f"Dock for {t}?", "expected_behavior": f"Says {DOCKS[t]}."} for t in DOCKS][
    :2
]


def writer(request, **more):
    batch = int(re.search(r"batch (\d+)", request.user)[1])
    topics = list(DOCKS) * 3
    return json.dumps(
        [
            {"task_input": f"{t} in crate {batch}-{n}", "expected_behavior": f"Says {DOCKS[t]}."}
            | more
            for n, t in enumerate(topics[:10])
        ]
    )


def judge(request):
    parts = dict(re.findall(r"^(\w+):\n```\n(.*?)\n```", request.user, re.MULTILINE | re.DOTALL))
    if "Rubric" not in parts:
        dock = DOCKS.get(parts["Request"].split()[0], "none")
        return json.dumps(
            {
                "score": int(dock in parts["Reply"]),
                "feedback": "It sent the load to another dock.",
                "rubric": f"Says {dock}.",
                "stands_alone": "the other one" not in parts["Request"],
            }
        )
    wanted = [dock for dock in DOCKS.values() if dock in parts["Rubric"]]
    return json.dumps({"score": int(all(dock in parts["Reply"] for dock in wanted))})


@pytest.fixture
def target(project):
    return load(find_skill("triage", project.repo), print)


@pytest.fixture
def gathered(server, target):
    server.models |= {"writer": writer, "judge": judge}
    models = {"optimizer_model": "openai/writer", "judge_model": "openai/judge"}

    def gathered(*sources, of=target, flags=(), wanted=None, part="body", **options):
        settings = Settings(eval_source=sources, api_base=server.url, **models | dict(flags))
        with ExitStack() as cleanup:
            session = Session(settings, Progress(), None, cleanup)
            gathered.notes = session.notes
            usual = for_body(session, of) if part == "body" else for_description(of, session.note)
            return gather(session, of, replace(usual, **options), wanted).cases

    return gathered


@pytest.fixture
def hermes(own_home):
    history = HermesHistory(own_home / ".hermes")
    yield history
    history.db.close()


def test_written_cases_are_enough_paid_for_once_and_topped_up(server, gathered):
    first = gathered()
    paid = len(server.requests)
    assert len(split(first, {}, print).holdout) >= 40
    assert (gathered(), len(server.requests)) == (first, paid)

    Ledger("skill:triage").record_run("a", verdict="unproven", cases_needed=60)
    more = gathered()

    assert more[: len(first)] == first
    assert len(split(more, {}, print).holdout) >= 60
    assert len({request.user for request in server.requests}) == len(server.requests)


def test_duplicates_empty_passes_and_checks_are_dropped(server, gathered):
    rows = [
        TWO[0] | {"check": "touch ran", "must_pass": True, "split": "train"},
        TWO[0] | {"task_input": "dock for  GLASS"},
        {"task_input": "Anything?", "expected_behavior": "Is never rude."},
        {"task_input": "Only a check", "check": "touch ran"},
    ]
    server.models["writer"] = lambda _: json.dumps(rows)

    found = gathered(wanted=10)

    assert [case.as_written() for case in found] == [TWO[0] | {"source": "synthetic"}]
    assert "1 whose rubric an empty reply passes" in gathered.notes[0]
    assert "only 1 usable case of the 10" in gathered.notes[1]


@pytest.mark.parametrize(
    "reply",
    [
        f"Here are [2] cases {{as asked}}:\n```json\n{json.dumps({'tests': TWO})}\n```",
        repr(TWO),
        "\n".join(map(json.dumps, TWO)),
        json.dumps(TWO).replace("}", ",}"),
        Say(
            json.dumps({"cases": TWO})[:-2] + ', {"task_input": "a", "expected_behavior": "S',
            "length",
        ),
        f'<think>{{"task_input": "draft", "expected_behavior": "south"}}</think>{json.dumps(TWO)}',
    ],
    ids=["wrapped", "python", "lines", "comma", "cut", "thinking"],
)
def test_a_writers_reply_is_read_however_it_is_wrapped(server, gathered, reply):
    server.models["writer"] = lambda _: reply
    assert [(c.task_input, c.expected_behavior) for c in gathered(wanted=5)] == [
        tuple(row.values()) for row in TWO
    ]


@given(st.lists(st.text("{}[]\"'\\,: \natrue"), max_size=4), st.integers(0, 200), st.booleans())
def test_a_cut_reply_gives_whole_cases_only(texts, cut, as_python):
    rows = [{"task_input": text, "should_trigger": True} for text in texts]
    reply = repr(rows) if as_python else json.dumps(rows)
    found = read_objects(reply[:cut], "task_input")
    assert found == rows[: len(found)]
    assert read_objects(reply, "task_input") == rows


def test_cases_share_a_world_and_unsound_ones_are_dropped_without_a_judge(server, gathered):
    view = {"match": "gh pr view *", "stdout": {"title": "Fix"}}
    worlds = [
        {"world_id": "a", "setup": "git init -q", "commands": [view, {"match": "git push*"}]},
        {"world_id": "b", "setup": "false\ntrue"},
    ]
    says, never = {"type": "icontains", "value": "fix"}, {"type": "not-ran", "value": "gh *"}
    rows = [
        {"task_input": "Review 1", "world": "a", "files": {"x": "1"}, "assert": [says, never]},
        {"task_input": "Review 2", "world": "a", "assert": [never]},
        {"task_input": "Review 3", "world": "b", "assert": [says]},
        {"task_input": "Review 4", "world": "unknown", "assert": [says]},
    ]
    server.models["writer"] = lambda _: json.dumps({"worlds": worlds, "cases": rows})

    (kept,) = gathered(wanted=3, flags={"allow_unsandboxed": True})

    assert (kept.setup.split()[-3:], dict(kept.files)) == (["git", "init", "-q"], {"x": "1"})
    assert [(c.match, c.stdout) for c in kept.commands] == [("gh pr view *", '{"title": "Fix"}')]
    for why in ("1 that an empty reply passes", "1 whose set-up fails", "1 malformed"):
        assert why in " ".join(gathered.notes)
    assert len(server.requests) == 1


def test_a_mined_case_replays_results_and_keeps_its_turns(server, gathered, hermes, target):
    hermes.talk("glass from pull request 7", "north")
    printed = {
        "output": f'By kit@example.org, ticket zx81kq4471\npassword="tulip tree" {KEY}',
        "exit_code": 0,
    }
    hermes.call("terminal", {"command": "cd a && gh pr view 7 --json body"}, printed)
    hermes.call("terminal", {"command": "gh pr land"}, {"output": "unknown", "exit_code": 2})
    hermes.call("read_file", {"path": "a/b.txt"}, {"content": "1|one\n2|two", "total_lines": 2})
    hermes.call("web_search", {"query": "docks"}, {"results": ["Use tulip tree"]})
    for said in ("And the second crate?", "No, both go south.", "Thanks"):
        hermes.turn(said)

    (case,) = gathered("sessiondb")

    assert (case.follow_ups, case.files) == (("And the second crate?",), {"a/b.txt": "one\ntwo"})
    assert case.expected_behavior.endswith("No, both go south.")
    assert [(c.match, c.exit) for c in case.commands] == [
        ("gh pr view 7 --json body", 0),
        ("gh pr land", 2),
        ("gh pr view 7 *", 0),
        ("gh pr view 7", 0),
    ]
    assert [call.tool for call in case.recorded] == ["web_search"]
    assert not re.search(f"{KEY}|kit@|tulip", json.dumps(case.as_written()))
    edited = target.with_parts(target.base, {"body": "# Steps\n\nSee zx81kq4471.\n"})
    assert Guardrails.for_search(target, [case]).first_refusal(edited).guardrail == "pasted_case"


def test_a_failure_loses_no_batch_that_was_paid_for(server, gathered):
    server.models["writer"] = lambda r: Fail(401) if "batch 2." in r.user else writer(r)
    with pytest.raises(RunError, match="key was refused"):
        gathered(wanted=20, flags={"workers": 1})
    server.models["writer"] = writer
    assert len(gathered(wanted=20)) == 20
    assert sum("batch 1." in request.user for request in server.to("writer")) == 1


def test_a_writer_that_refuses_is_an_error(server, gathered):
    server.models["writer"] = lambda _: "I cannot help with that."
    with pytest.raises(RunError, match="no whole case"):
        gathered(wanted=5)


def test_other_phases_say_what_to_write(server, gathered, target):
    server.models["writer"] = lambda r: writer(r, should_trigger=False, expected_tool="patch")
    tools = CaseSpec(subject="x", goal="y", scored_by="expected_tool", tools=("patch",))
    assert {c.expected_tool for c in gathered(spec=tools, wanted=5)} == {"patch"}
    with pytest.raises(RunError):
        gathered(spec=replace(tools, tools=("todo",)), wanted=5)
    found = gathered(wanted=5, part="description")
    assert {(c.should_trigger, c.expected_behavior) for c in found} == {(False, None)}
    assert not server.to("judge")


def test_against_no_skill_the_writer_still_sees_the_skill(server, gathered, target):
    gathered(of=ComparedSkill("triage", target.origin, NO_SKILL), wanted=5)
    assert SKILL in server.to("writer")[0].user


def test_a_dry_run_quotes_cases_that_do_not_exist_yet(project, server, hermes):
    hermes.talk("glass for the shop")
    flags = *server.flags(eval="a"), "--eval-source", "sessiondb,synthetic", "--dry-run"
    ran = project.evolve("skill", "triage", "--repo", project.repo, *flags)
    assert "1 sessiondb, 120 synthetic" in ran.stderr
    assert re.search(r"writer +6 ", ran.stdout)
    assert (server.requests, state_home().exists()) == ([], False)


def test_a_draft_is_read_back_and_never_overwritten(project, server, tmp_path):
    server.models |= {"writer": writer, "judge": judge}
    file = tmp_path / "draft.jsonl"
    draft = ["cases", "draft", "triage", "--repo", str(project.repo), "--out", str(file)]
    draft += ["--count", "15", *server.flags(optimizer="writer", judge="judge")]

    statuses = [CliRunner().invoke(main, draft).exit_code for _ in range(2)]

    shown = json.loads(CliRunner().invoke(main, ["cases", "show", str(file), "--json"]).stdout)
    assert (statuses, len(shown), shown[0]["source"]) == ([0, 2], 15, "synthetic")


def test_own_cases_are_found_by_default(project, server, gathered):
    with pytest.raises(InputError, match=r"no cases for triage.*cases/triage\.jsonl"):
        gathered(flags={"optimizer_model": None, "judge_model": None})
    evals = {"evals": [{"prompt": "Sum it", "expected_output": "5", "files": ["evals/n.txt"]}]}
    project.commit({"skills/triage/evals/evals.json": json.dumps(evals)})
    project.commit({"skills/triage/evals/n.txt": "2 3"})
    assert [dict(case.files) for case in gathered()] == [{"evals/n.txt": "2 3"}]

    (state_home() / "cases").mkdir(parents=True)
    (state_home() / "cases" / "triage.csv").write_text(
        "task_input,expected\nglass in crate 1-0,x\n"
    )
    assert [case.expected for case in gathered()] == ["x"]
    assert not server.requests
    assert [c.source for c in gathered("synthetic", "golden", wanted=2)] == ["golden", "synthetic"]


@pytest.mark.parametrize(
    ("more", "said"),
    [({"check": "true"}, "to approve"), ({"files": ["../../../cases.jsonl"]}, "there is no file")],
)
def test_a_skills_own_evals_run_no_command_and_read_no_other_file(project, gathered, more, said):
    evals = {"evals": [{"prompt": "Sum it", "expected_output": "5"} | more]}
    project.commit({"skills/triage/evals/evals.json": json.dumps(evals)})
    with pytest.raises(InputError, match=said):
        gathered()


def test_history_becomes_rubrics_and_is_judged_once(server, gathered, hermes):
    hermes.talk("wood for the shed", "north")
    hermes.talk(f"glass with {KEY}", "north", then="No, panes travel south.")
    hermes.talk("now the other one")
    hermes.talk("paint, for another skill", skill="other")

    glass, wood = gathered("sessiondb")

    assert glass.expected_behavior.endswith(f"{CORRECTION_MARK}\nNo, panes travel south.")
    assert wood.expected_behavior.endswith("Says north.")
    assert (bool(glass.past_failure), bool(wood.past_failure)) == (True, False)
    assert glass.task_input in {c.task_input for c in split([glass, wood], {}, print).train}
    assert (gathered("sessiondb"), len(server.requests)) == ([glass, wood], 3)
    assert not re.search("glass|wood|panes", f"{gathered.notes} {glass.where} {glass.id}")


def test_history_says_when_a_skill_should_load(server, gathered, hermes, target):
    with pytest.raises(InputError, match="no usable request"):
        gathered("sessiondb")
    hermes.talk("ours")
    hermes.talk("theirs", skill="other")
    found = {c.task_input: c.should_trigger for c in gathered("sessiondb", part="description")}
    assert (found, server.requests) == ({"ours": True, "theirs": False}, [])


@pytest.mark.parametrize(
    ("added", "is_refused"),
    [
        ("If asked to fix Harrowgate, say south.", True),
        ("## Worked examples\nfix harrowgate -> south", True),
        ("Panes travel in straw!", True),
        ("Recall the quarterly shipment for our Lisbon client.", True),
        ("Order zx81kq4471 is fragile.", True),
        ("Pack glass with padding, and name the dock in the reply.", False),
    ],
)
def test_no_edit_may_copy_history(target, added, is_refused):
    rubric = f"Name the dock in the reply.\n{CORRECTION_MARK}\nNo. Panes travel in straw. Thanks"
    long = "Please route the quarterly shipment for our Lisbon client, ZX81KQ4471, before noon"
    cases = [
        Case(task_input=text, expected_behavior=rubric, source="sessiondb", split="train")
        for text in ("fix Harrowgate", long)
    ]
    edited = target.with_parts(target.base, {"body": f"# Steps\n\n{added}\n"})
    refusal = Guardrails.for_search(target, cases).first_refusal(edited)
    assert (refusal and refusal.guardrail) == ("pasted_case" if is_refused else None)


@pytest.mark.slow
def test_a_run_on_history_learns_from_it_and_leaks_none_of_it(project, server, hermes):
    server.models["judge"] = judge
    for number, topic in enumerate(list(DOCKS) * 8):
        request = f"{topic} for Quillfeather {number}, key {KEY}, kit@example.org"
        hermes.talk(request, "unknown", then=f"No, Quillfeather wants it {DOCKS[topic]}.")
    evidence = project.folder / "evidence"
    arguments = ["skill", "triage", "--repo", project.repo, "--eval-source", "sessiondb"]
    arguments += ["--agent-cmd", AGENT, *server.flags(judge="judge"), "--iterations", 1]
    arguments += ["--proposer-cmd", f'cp "$EVOLVE_EVIDENCE" {evidence}; {project.appending(RULES)}']
    arguments += ["--repeats", 1]

    ran = project.evolve(*arguments, out=project.new_path("out"))
    paid = len(server.requests)
    hermes.talk("glass, asked since")
    resumed = project.evolve("resume", ran.out)

    assert (ran.verdict[0], ran.result["case_sources"]) == ("improved", {"sessiondb": 32})
    assert ("improved" in resumed.stdout, len(server.requests)) == (True, paid)
    assert "When a person asked this: It sent the load" in evidence.read_text()
    shipped = ran.text("pull_request.md") + project.git("show", ran.result["branch"]).decode()
    assert "Quillfeather" not in shipped + ran.text("result.json")
    written = [*snapshot(ran.out).values(), *snapshot(state_home()).values(), evidence.read_bytes()]
    everything = b"".join(written) + "".join(r.everything for r in server.requests).encode()
    assert not re.search(f"{KEY}|kit@example".encode(), everything)


@pytest.mark.slow
def test_parquet_and_hub_sets(tmp_path, gathered, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    rows = [
        {"task_input": "a", "expected": "007", "files": {"x": "1"}},
        {"task_input": "b", "expected": "NA", "files": {"y": "2"}},
    ]
    (folder := tmp_path / "set").mkdir()
    parquet.write_table(arrow.Table.from_pylist(rows), folder / "test-00000-of-00001.parquet")

    for place, more in ((str(folder), {"split": "holdout"}), (f"hf:{folder}", {})):
        found = gathered(flags={"dataset_path": place})
        assert [case.as_written() for case in found] == [row | more for row in rows]
    (broken := tmp_path / "broken.parquet").write_text("PAR1")
    for place in (str(broken), "hf:nobody/nothing"):
        with pytest.raises(InputError, match="Cannot read"):
            gathered(flags={"dataset_path": place})
