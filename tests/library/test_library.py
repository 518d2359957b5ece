import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support.project import DOCKS, RULES, cases

from evolution import EvolveError, InputError, evolve

TEXT = "Name the dock.\n"
CASES = cases(train=8, val=4, holdout=12)
HELD_OUT = {case["task_input"] for case in CASES if case["split"] == "holdout"}


def agent(text, request):
    found = re.search(rf"^{request.split()[0]} goes to (\w+)", text, re.MULTILINE)
    return found[1] if found else "unknown"


def learner(text, evidence, context):
    missed = (item for item in evidence if item["score"] < 1)
    rules = {f"{e['task_input'].split()[0]} goes to {e['feedback'].split()[-1]}\n" for e in missed}
    return text + "".join(sorted(rules))


def evolved(text=TEXT, rows=CASES, **options):
    return evolve(text, rows, **{"agent": agent, "propose": learner, "iterations": 4} | options)


def test_the_examples_in_the_docs_run(capsys):
    page = (Path(__file__).parents[2] / "docs" / "use-from-python.md").read_text()
    names = {}
    blocks = re.findall(r"```python\n(.*?)```", page.partition("## DSPy")[0], re.DOTALL)
    assert len(blocks) == 2
    for block in blocks:
        exec(block, names)
        assert names["result"].verdict == "improved"
        assert "iron goes to dock B" in names["result"].text
    assert capsys.readouterr().out.startswith("improved\n")


def test_importing_the_package_loads_nothing_else():
    code = "import sys, evolution; print([m for m in sys.modules if m.startswith('evolution.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_text_returned_is_the_one_proved_on_cases_the_proposer_never_saw(tmp_path):
    proved, shown = set(), set()

    def recording(text, request):
        proved.update([text] if request in HELD_OUT else [])
        return agent(text, request)

    def propose(text, evidence, context):
        shown.update(item["task_input"] for item in evidence)
        return learner(text, evidence, context)

    original = "Name the dock.\r\n"
    result = evolved(original, agent=recording, propose=propose, out=str(tmp_path / "out"))

    assert result.verdict == "improved"
    assert proved == {original, result.text}
    assert shown and shown <= {case["task_input"] for case in CASES if case["split"] == "train"}
    assert result.record == json.loads((tmp_path / "out" / "result.json").read_text())


def test_a_gain_that_the_holdout_lacks_gives_the_original_back():
    result = evolved(
        agent=lambda text, request: "no" if request in HELD_OUT else agent(text, request)
    )

    assert (result.verdict, result.text) == ("unproven", TEXT)
    assert result.record["scores"]["val"]["after"] == 1


def test_guardrails_refuse_what_a_seam_returns():
    pasted = next(case["task_input"] for case in CASES if case["split"] == "val")
    result = evolved(combine=lambda best, edits: edits[0] + pasted)

    assert (result.verdict, result.text) == ("unproven", TEXT)
    assert result.record["rejected"][0]["guardrail"] == "pasted_case"


def test_the_limit_on_rollouts_holds():
    calls = []
    result = evolved(agent=lambda *given: calls.append(1) or agent(*given), max_rollouts=60)

    assert 24 < len(calls) == result.record["usage"]["rollouts"] <= 60


def test_a_scorer_gets_the_callers_own_fields_and_may_be_async():
    rows = [
        {"task_input": c["task_input"], "split": c["split"], "docks": {c["expected"]}}
        for c in CASES
    ]
    loops = set()

    async def scorer(case, reply):
        loops.add(asyncio.get_running_loop())
        return reply in case["docks"], f"wanted {min(case['docks'])}"

    assert evolved(rows=rows, scorer=scorer).verdict == "improved"
    assert len(loops) == 1


def test_cases_may_be_a_file(project):
    result = evolved(rows=project.cases, scorer=lambda case, reply: reply == case["expected"])

    assert result.verdict == "improved"


def test_a_model_can_write_the_edits(server):
    rules = "".join(f"{topic} goes to {dock}\n" for topic, dock in DOCKS.items())
    server.models["writer"] = lambda request: f"```\n{TEXT}{rules}```"
    result = evolved(propose=None, optimizer_model="openai/writer", api_base=server.url)

    assert result.text == TEXT + rules


def test_an_agent_that_raises_stops_the_run_and_the_same_call_resumes_it(tmp_path):
    is_down, asked = [True], []

    def flaky(text, request):
        if is_down and request in HELD_OUT:
            raise ConnectionError("the line is down")
        asked.append(request)
        return agent(text, request)

    options = {"agent": flaky, "out": tmp_path / "out", "workers": 16}
    with pytest.raises(EvolveError, match="the line is down") as stopped:
        evolved(**options)
    assert "call evolve() again" in stopped.value.__notes__[0]
    is_down.clear()
    asked.clear()

    assert evolved(**options).verdict == "improved"
    assert not {case["task_input"] for case in CASES if case["split"] == "val"} & set(asked)


def test_an_agent_that_hangs_is_an_error_and_no_score():
    released = threading.Event()
    with pytest.raises(EvolveError, match="timed out"):
        evolved(agent=lambda text, request: released.wait(), timeout=0.01, workers=16)
    released.set()


def test_one_runs_end_does_not_fail_the_checks_of_another(tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    check = f"touch {started}; until [ -e {go} ]; do sleep 0.02; done"
    waiting = [row | {"check": check} for row in CASES]

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(evolved, TEXT + RULES, waiting, name="slow")
        while not (started.exists() or slow.done()):
            time.sleep(0.02)
        evolved()
        go.touch()

    assert slow.result().record["scores"]["val"]["before"] == 1


def test_propose_is_asked_for_a_shorter_text():
    asked = []
    evolved(TEXT + RULES, objective="shorter", propose=lambda *given: asked.append(given))

    assert asked


def test_a_seam_may_be_async():
    async def accept(before, after):
        return False

    assert evolved(accept=accept).record["proof"]["gain"] is None


def test_a_scorers_own_objects_do_not_stop_a_resume(tmp_path):
    kept = []

    def again():
        kept.append([row | {"checker": object()} for row in CASES])
        scorer = lambda case, reply: reply == case["expected"]  # noqa: E731
        return evolved(rows=kept[-1], scorer=scorer, out=tmp_path / "out").record["usage"]

    assert again()["rollouts"] == again()["rollouts"]


def test_a_resumed_run_counts_the_seconds_of_each_sitting_and_none_between(tmp_path):
    evolved(out=tmp_path / "out")
    with closing(sqlite3.connect(tmp_path / "out" / "journal.sqlite")) as journal, journal:
        journal.execute("UPDATE log SET at = at - 86400")  # It ran yesterday,
        journal.execute("UPDATE log SET at = at - 3600 WHERE id <= 10")  # for an hour.

    assert 3600 <= evolved(out=tmp_path / "out").record["usage"]["seconds"] < 86400


def test_select_chooses_the_parent():
    parents, offered = set(), []

    def one_rule(text, evidence, context):
        parents.add(text)
        return learner(text, [item for item in evidence if item["score"] < 1][:1], context)

    def select(scores):
        offered.append(scores)
        return TEXT

    evolved(select=select, propose=one_rule, schedule="serial")

    assert parents == {TEXT}
    assert offered[-1][TEXT] == 0 < max(offered[-1].values())


def test_sample_chooses_the_evidence_from_training_cases():
    offered = set()

    def sample(rows):
        offered.update(row["split"] for row in rows)
        return [row for row in rows if row["task_input"].startswith(("glass", "wood", "paint"))]

    result = evolved(sample=sample)

    assert offered == {"train"}
    assert "glass goes" in result.text and "seeds" not in result.text


def test_combine_makes_the_text_that_is_judged():
    def combine(best, edits):
        return edits[0].replace("north", "north (combined)", 1)

    result = evolved(combine=combine, schedule="serial")

    assert result.verdict == "improved"
    assert "(combined)" in result.text


def test_what_accept_turns_down_never_ships():
    seen = []
    result = evolved(accept=lambda *scores: bool(seen.append(scores)))

    assert (result.verdict, result.text) == ("unproven", TEXT)
    assert seen[0][0] == [0] * 4 and sum(seen[0][1]) > 0


def test_accept_cannot_make_a_verdict():
    result = evolved(accept=lambda *_: True, propose=lambda text, *_: text + "Be kind.\n")

    assert result.record["proof"]["gain"] == 0
    assert (result.verdict, result.text) == ("unproven", TEXT)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"text": b"bytes"}, "must be a string"),
        ({"rows": []}, "a list of 1 to"),
        ({"rows": [{"task_input": "a"}]}, r"cases\[0\]: nothing says how to score"),
        ({"rows": ["a"], "scorer": lambda case, reply: 1}, "a case is a mapping"),
        ({"agent": lambda request: ""}, r"function of \(text, request\)"),
        ({"agent": lambda text, request: None}, "`agent` returned None"),
        ({"scorer": lambda case, reply: 7}, "a score from 0 to 1"),
        ({"scorer": lambda case, reply: float("nan")}, "a score from 0 to 1"),
        ({"propose": None}, "Nothing can write edits"),
        ({"iteration": 3}, "Did you mean `iterations`"),
        ({"iterations": "3"}, "`iterations` must be a whole number, not '3'"),
        ({"workers": 2.5}, "`workers` must be a whole number, not 2.5"),
        ({"seed": None}, "`seed` must be a whole number, not None"),
        ({"out": 7}, "`out` must be"),
        ({"name": None}, "`name` must be a string"),
        ({"rows": None}, "a list of 1 to"),
        ({"text": "half a pair: \ud83d"}, "not valid Unicode"),
        ({"accept": lambda before, after: after}, "True or False"),
        ({"max_cost": 3}, "Use `max_rollouts`"),
        ({"optimizer": "miprov2"}, "takes no `propose`"),
        ({"optimizer": "gepa", "accept": lambda before, after: True}, "Leave out `optimizer`"),
        ({"select": lambda scores: "another"}, "one of the texts"),
        ({"sample": lambda rows: CASES[-1:]}, "the very cases"),
    ],
)
def test_a_mistake_is_named(options, said):
    with pytest.raises(InputError, match=said):
        evolved(**options)
