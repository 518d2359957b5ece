"""What every value of --optimizer must do, and how other packages add one."""

import itertools
import json
import os
import random
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import support.bench
from click.testing import CliRunner
from support.bench import follow_rules, rule
from support.project import RULES, cases
from support.server import ScriptedServer

from evolution import search
from evolution.cli.commands.methods import methods
from evolution.core import evaluator
from evolution.domain.errors import CallError, InputError, RunError
from evolution.domain.settings import Settings
from evolution.models.retry import Retrier
from evolution.search import evolver_adapter
from evolution.search.loop import SCHEDULES, Seams
from evolution.search.methods import METHODS, chosen_method

IS_INSTALLED = os.environ.get(evolver_adapter.VARIABLE)
MARKS = {
    "miprov2": [pytest.mark.slow],
    "darwinian-evolver": [
        pytest.mark.slow,
        pytest.mark.skipif(not IS_INSTALLED, reason="Darwinian Evolver is not installed"),
    ],
}
NAMES = [pytest.param(name, marks=MARKS.get(name, ())) for name in METHODS]
WAYS = [
    pytest.param(name, schedule, marks=MARKS.get(name, ()))
    for name, method in METHODS.items()
    for schedule in method.schedules
]


class Bench(support.bench.Bench):
    """For a method that writes its edits with a model, a scripted one makes the same edits."""

    def run(self, **settings):
        if (
            settings["optimizer"] not in METHODS
            or METHODS[settings["optimizer"]].takes_proposer_cmd
        ):
            return super().run(**settings)
        with ScriptedServer() as server:
            server.models["writer"] = self._write
            return super().run(optimizer_model="openai/writer", api_base=server.url, **settings)

    def _write(self, request):
        if "You grade" in request.system:
            return '{"feedback": "Same purpose.", "score": 1}'
        unseen = (row["task_input"] for row in self.rows if row["split"] != "train")
        assert not any(text in request.everything for text in unseen)
        if "proposed_instruction" not in request.system:
            return "<observations>Docks.</observations><summary>Docks.</summary>"
        self.briefs.append(brief := SimpleNamespace(context=request.everything, evidence=[]))
        return f"<proposed_instruction>\n{self.edit(self.text, brief)}\n</proposed_instruction>"


def fix_everything(text, brief):
    return text + RULES


def fumbling():
    """Each text passes some cases by luck, and never all. The proposer does not help."""
    numbers = itertools.count()

    def agent(text, request):
        is_lucky = random.Random(text + request).random() < 0.5
        return follow_rules((rule("glass") + rule("wood")) * is_lucky, request)

    return Bench(agent, lambda text, brief: f"{text}Idea number {next(numbers)}.\n")


@pytest.mark.parametrize(("name", "schedule"), WAYS)
def test_one_edit_that_fixes_everything_is_proved_and_the_holdout_is_unseen(name, schedule):
    bench = Bench(edit=fix_everything)
    run = bench.run(optimizer=name, schedule=schedule, iterations=3)

    assert run.verdict.name == "improved" and RULES in run.text
    unseen = {row["task_input"] for row in bench.rows if row["split"] != "train"}
    for brief in bench.briefs:
        told = brief.context + json.dumps([item.as_json() for item in brief.evidence])
        assert not any(request in told for request in unseen)
    held = {row["task_input"] for row in bench.rows if row["split"] == "holdout"}
    proof = [(text, request) for text, request in bench.calls if request in held]
    assert {text for text, _ in proof} == {bench.text, run.text}
    searched = [n for n, (_, request) in enumerate(bench.calls) if request not in held]
    first_of_proof = bench.calls.index(proof[0])
    assert all(bench.calls[n][0] in (bench.text, run.text) for n in searched if n > first_of_proof)


@pytest.mark.parametrize("name", NAMES)
def test_a_single_iteration_is_enough_for_one_good_edit(name):
    bench = Bench(edit=fix_everything)

    assert bench.run(optimizer=name, iterations=1).verdict.name == "improved"
    assert len(bench.briefs) == 1


@pytest.mark.parametrize("name", NAMES)
def test_the_limits_on_rollouts_and_proposals_are_kept(name):
    by_rollouts, by_proposals = fumbling(), fumbling()

    stopped = by_rollouts.run(optimizer=name, iterations=100, max_rollouts=60).findings.stopped
    by_proposals.run(optimizer=name, iterations=2)

    assert len(by_rollouts.calls) <= 60 and "rollouts" in stopped
    assert 1 <= len(by_proposals.briefs) <= 2


@pytest.mark.parametrize("name", NAMES)
def test_a_tight_limit_leaves_room_for_the_proof(name):
    bench = Bench(edit=fix_everything)

    assert bench.run(optimizer=name, max_rollouts=80).verdict.name == "improved"
    assert len(bench.calls) <= 80


@pytest.mark.parametrize("name", NAMES)
def test_no_more_calls_are_under_way_than_there_are_workers(name):
    slots, crowded = threading.Semaphore(2), []

    def counted(work):
        def call(*arguments):
            crowded.append(not slots.acquire(blocking=False))
            threading.Event().wait(0.0005)
            slots.release()
            return work(*arguments)

        return call

    Bench(counted(follow_rules), counted(fix_everything)).run(optimizer=name, workers=2)

    assert crowded and not any(crowded)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("new_text_calls", [0, 3])
def test_a_run_that_stopped_while_judging_an_edit_resumes_and_pays_for_nothing_twice(
    name, new_text_calls, tmp_path
):
    calls = itertools.count()

    def agent(text, request):
        if text != bench.text and next(calls) == new_text_calls:
            raise RunError("outage")
        return follow_rules(text, request)

    bench = Bench(agent, fix_everything, out=tmp_path)
    with pytest.raises(RunError):
        bench.run(optimizer=name, iterations=3)
    run = bench.run(optimizer=name, iterations=3)

    paid = [(r.candidate_id, r.case_key, r.repeat) for r in run.evaluator.log]
    assert run.verdict.name == "improved"
    assert len(bench.calls) - 1 == len(paid) == len(set(paid))
    assert len(bench.briefs) == run.lab.history.proposals <= 3


@pytest.mark.parametrize("name", NAMES)
def test_an_edit_that_breaks_a_guardrail_is_never_run(name):
    bench = Bench(edit=lambda text, brief: text + RULES + "Filler text.\n" * 2000)

    assert bench.run(optimizer=name, iterations=2).verdict.name == "blocked"
    assert {text for text, _ in bench.calls} == {bench.text}


@pytest.mark.parametrize("name", NAMES)
def test_edits_that_change_no_score_ship_nothing(name):
    bench = fumbling()
    bench.agent, bench.rows = follow_rules, cases(train=4)

    assert bench.run(optimizer=name, iterations=6).verdict.name == "unproven"


@pytest.mark.parametrize("name", NAMES)
def test_erratic_edits_and_missing_scores_break_no_method(name, monkeypatch, seed=0, workers=1):
    rng, texts = random.Random(seed), []
    choices = [*RULES.splitlines(True), "glass goes to hell\n", "\n", "## Notes\n"]

    def edit(text, brief):
        texts.append(text)
        lines, at = text.splitlines(True), rng.randrange(2, text.count("\n") + 1)
        lines[at : at + rng.randrange(2)] = rng.sample(choices, rng.randrange(3))
        return rng.choice(texts) if rng.random() < 0.2 else "".join(lines)

    def agent(text, request):
        if text != bench.text and random.Random(text + request).random() < 0.15:
            raise CallError("no reply")
        return follow_rules(text, request)

    monkeypatch.setattr(Retrier, "__call__", lambda self, call, **_: call())
    monkeypatch.setattr(evaluator, "OUTAGE", 1000)
    bench = Bench(agent, edit, rows=cases(val=6, holdout=0))
    run = bench.run(optimizer=name, iterations=12, seed=seed, workers=workers)

    assert 1 < len(bench.briefs) <= 12
    assert run.text == bench.text or run.lab.gain(run.findings.best, run.lab.val)[0] >= 0


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_method_refuses_exactly_what_it_cannot_honour(method):
    def refuses(**settings):
        try:
            chosen_method(Settings(optimizer=method.name, **settings))
        except InputError as error:
            return method.name in str(error)
        return False

    assert {s for s in SCHEDULES if not refuses(schedule=s)} == set(method.schedules)
    assert refuses(proposer_cmd="true") != method.takes_proposer_cmd
    assert refuses(proposer="examples") == (method.needs_guidance or not method.takes_proposer_cmd)
    assert refuses(objective="shorter") == ("shorter" not in method.objectives)


def test_the_loop_knows_no_method_by_name():
    source = "".join((Path(search.__path__[0]) / f"{n}.py").read_text() for n in ("loop", "lab"))

    assert "optimizer" not in source and not set(re.findall(r'"([^"\s]+)"', source)) & set(METHODS)
    assert sum(isinstance(method.search, Seams) for method in METHODS.values()) >= 20


PLUGIN = """
from evolution.search.method import Method
from evolution.search.seams import PLAIN
CLIMB = Method(name="climb", summary="Plain hill climbing.", search=PLAIN)
"""
ENTRY_POINTS = """[evolution.methods]
climb = their_methods:CLIMB
race = their_methods:CLIMB
broken = their_methods:MISSING
wrong = their_methods:PLAIN
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    installed = tmp_path / "site" / "their_methods-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: their-methods\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(ENTRY_POINTS)
    (installed.parent / "their_methods.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(installed.parent)


def test_another_package_adds_a_method(plugin):
    run = Bench(edit=fix_everything).run(optimizer="climb")

    assert (run.verdict.name, run.findings.course.optimizer) == ("improved", "climb")
    assert chosen_method(Settings(optimizer="race")) is METHODS["race"]


def test_a_broken_plugin_is_named_and_spoils_no_other_method(plugin):
    listing = CliRunner().invoke(methods, ["--json"])

    assert [row["name"] for row in json.loads(listing.stdout)] == [*METHODS, "climb"]
    assert "broken" in listing.stderr and "not a Method" in listing.stderr
    with pytest.raises(InputError, match="uninstall their-methods"):
        chosen_method(Settings(optimizer="broken"))
