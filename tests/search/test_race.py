"""The `race` search, its loop and its pruning, through whole runs in this process."""

import itertools
import random
import threading
from dataclasses import replace

import pytest
from support.bench import START, Bench, body, follow_rules, one_rule, rule
from support.project import DOCKS, RULES, case, cases

from evolution.core import evaluator
from evolution.domain.errors import CallError, InputError, RunError
from evolution.models import retry
from evolution.search.history import Outcome
from evolution.search.loop import SCHEDULES
from evolution.search.methods import METHODS, Method
from evolution.search.seams import PLAIN

PADDING = [f"Remember that courtesy number {word} matters greatly.\n" for word in "abcdefghijkl"]


def lines_added(run):
    return sorted(run.text.removeprefix(START).splitlines(keepends=True))


def table(run):
    (check,) = (check for check in run.findings.checks if check.guardrail == "pruning")
    return dict(check.table[1:])


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_small_edits_add_up_and_it_stops_when_nothing_fails(schedule):
    run = Bench().run(schedule=schedule, iterations=30)
    assert (run.verdict.name, lines_added(run)) == ("improved", sorted(map(rule, DOCKS)))
    assert run.lab.history.proposals < 15
    assert run.findings.stopped == "nothing was left to try"
    assert run.evaluator.mean(run.findings.best, run.lab.val) == 1


@pytest.mark.parametrize("iterations", [1, 2, 3, 10])
@pytest.mark.parametrize("edit", [lambda t, _: t + RULES, lambda t, _: "Name a dock.\n" + RULES])
def test_an_easy_run_is_improved(edit, iterations):
    run = Bench(edit=edit).run(iterations=iterations)
    assert (run.verdict.name, run.findings.proof.gain) == ("improved", 1)


def test_edits_written_at_the_same_time_are_merged_and_keep_their_parents():
    together = threading.Barrier(2, timeout=30)
    topics = itertools.cycle(DOCKS)

    def edit(text, brief):
        if text == START:
            together.wait()
        return text + "".join(rule(topic) for topic in (next(topics), next(topics)))

    run = Bench(edit=edit).run(iterations=6, workers=2, schedule="rounds")

    (merge,) = (node for node in run.lab.history.nodes if node.author == "merge")
    assert set(merge.parents) == {node.candidate.id for node in run.lab.history.nodes[:2]}
    assert (run.lab.history.proposals, run.findings.proof.gain) == (2, 1)


def test_an_idle_line_is_pruned_and_each_hunk_shows_its_cases():
    run = Bench(edit=lambda text, _: f"{text}Be brief.\n{RULES}\n## Notes\n\nSmile.\n").run()
    assert run.text == START + RULES
    assert table(run)["+ wood goes to north"] == (
        'case-1 ("wood in parcel number 0001 today"); case-5 ("wood in parcel number 0005 today")'
    )


def test_of_two_lines_that_cover_for_each_other_one_stays():
    run = Bench(edit=lambda text, _: f"{text}{RULES}wood goes to north, always\n").run()
    assert run.text == START + RULES


def test_a_line_that_only_validation_needs_is_not_pruned():
    rows = [row for row in cases() if row["split"] != "train" or "seeds" not in row["task_input"]]
    assert Bench(edit=lambda text, _: text + RULES, rows=rows).run().text == START + RULES


def test_the_text_of_a_case_that_the_user_did_not_supply_is_never_quoted():
    run = Bench(rows=[row | {"source": "sessiondb"} for row in cases()]).run()
    assert "case-" in str(table(run)) and "parcel" not in str(table(run))


def test_a_loser_is_dropped_early_remembered_and_never_validated():
    bench = Bench(edit=lambda text, _: text + "Try harder.\n", rows=cases(train=40, val=20))
    run = bench.run(iterations=3)
    spent = [request for text, request in bench.calls if text != START]
    assert run.verdict.reason == "no_gain"
    assert len(spent) <= 3 * 2 * 6 and all(int(r.split()[4]) < 40 for r in spent)
    assert "+ Try harder." in bench.briefs[-1].context


def test_an_edit_that_breaks_more_than_it_fixes_is_dropped():
    def agent(text, request):
        return (
            "unknown"
            if "always" in text and "seeds" not in request
            else follow_rules(text, request)
        )

    known = START + rule("glass") + rule("wood") + rule("paint")
    edits = iter(["seeds goes to west, always\n"])
    run = Bench(agent, lambda text, _: text + next(edits, rule("seeds")), known).run(workers=1)
    assert run.text == known + rule("seeds")
    assert [outcome.accepted for _, outcome in run.lab.history.settled] == [False, True]


def test_breaking_a_must_pass_training_case_blocks():
    rows = [*cases(), case(900, "train", task_input="ice cubes", expected="cold", must_pass=True)]
    bench = Bench(edit=lambda *_: START + RULES, text=START + "ice goes to cold\n", rows=rows)
    assert bench.run(iterations=2).verdict.name == "blocked"


def test_edits_that_work_only_together_are_found():
    halves = itertools.cycle(["Look it up.\n", RULES])

    def agent(text, request):
        return follow_rules(text, request) if "Look it up." in text else "unknown"

    run = Bench(agent, lambda text, _: text + next(halves)).run(workers=1)
    assert (run.verdict.name, run.text) == ("improved", START + "Look it up.\n" + RULES)


def test_a_noisy_agent_still_gets_every_rule():
    rng = random.Random(0)

    def agent(text, request):
        return follow_rules(text, request) if rng.random() < 0.85 else rng.choice(["south", "west"])

    run = Bench(agent, rows=cases(24, 12, 24)).run(workers=1, iterations=20)
    assert (run.verdict.name, lines_added(run)) == ("improved", sorted(map(rule, DOCKS)))


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_a_refused_proposal_goes_back_for_repair(optimizer):
    def edit(text, brief):
        is_told = "What to repair" in brief.context and "+```" in brief.context
        return text + RULES + ("" if is_told else "```\n")

    refused = Bench(edit=edit).run(optimizer=optimizer, iterations=1)
    repaired = Bench(edit=edit).run(optimizer=optimizer, iterations=1, repairs=3)
    hopeless = Bench(edit=lambda text, _: text + "```\n")

    assert (refused.verdict.name, repaired.verdict.name) == ("blocked", "improved")
    assert hopeless.run(optimizer=optimizer, iterations=1, repairs=3).verdict.name == "blocked"
    assert len(hopeless.briefs) == 4


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("stop_at", [7, 14, 22, 30, 40])
def test_a_resumed_run_pays_for_nothing_twice(tmp_path, schedule, stop_at):
    calls = itertools.count()

    def agent(text, request):
        if next(calls) == stop_at:
            raise RunError("outage")
        return follow_rules(text, request)

    bench = Bench(agent, out=tmp_path)
    with pytest.raises(RunError):
        bench.run(schedule=schedule, iterations=12)
    run = bench.run(schedule=schedule, iterations=12)

    paid = [(r.candidate_id, r.case_key, r.repeat) for r in run.evaluator.log]
    history = run.lab.history
    assert (run.verdict.name, lines_added(run)) == ("improved", sorted(map(rule, DOCKS)))
    assert len(bench.calls) - 1 == len(paid) == len(set(paid))
    assert len(bench.briefs) == history.proposals and not history.undecided()


@pytest.mark.parametrize("limit", [36, 45, 60, 90])
def test_a_limit_is_kept_and_leaves_room_for_the_proof(limit):
    bench = Bench(edit=lambda text, _: text + RULES)
    assert bench.run(max_rollouts=limit).verdict.name == "improved"
    assert len(bench.calls) <= limit


def test_shorter_cuts_padding_by_itself_and_spares_what_is_protected():
    kept = "<!-- evolve:keep -->\nAsk before a refund.\n<!-- /evolve:keep -->\n"
    mixed = "".join(
        a + b for a, b in itertools.zip_longest(PADDING, map(rule, DOCKS), fillvalue="")
    )
    bench = Bench(text=f"{kept}{mixed}\n## History\n\nFounded long ago.\n", rows=cases(holdout=64))

    run = bench.run(objective="shorter")

    assert (run.verdict.name, run.text, bench.briefs) == ("shorter", kept + RULES, [])
    assert "Founded long ago." in str(run.findings.checks)


def test_shorter_finds_a_needed_line_that_shares_no_word_with_the_cases():
    def agent(text, request):
        return follow_rules(text, request) if PADDING[4] in text else "unknown"

    bench = Bench(agent, text="".join(PADDING) + RULES, rows=cases(holdout=64))
    assert bench.run(objective="shorter", iterations=20).text == PADDING[4] + RULES


def test_gepa_needs_no_proposer_for_shorter_either():
    bench = Bench(text="".join(PADDING) + RULES, rows=cases(holdout=64))
    run = bench.run(objective="shorter", optimizer="gepa")
    assert (run.verdict.name, run.text, bench.briefs) == ("shorter", RULES, [])


def test_shorter_cuts_a_one_line_description_by_sentences():
    def agent(text, request):
        return DOCKS[request.split()[0]] if "Use the chart." in text else "unknown"

    text = "We are proud of this. It has a long history. Use the chart. Enjoy it.\n"
    run = Bench(agent, text=text, rows=cases(holdout=64)).run(objective="shorter")
    assert run.text == "Use the chart.\n"


def test_a_method_is_a_record_of_seams_and_refuses_a_schedule_it_cannot_honour(monkeypatch):
    never = replace(PLAIN, accept=lambda lab, node: Outcome(False), schedules=("rounds",))
    for name, seams in {"plain": PLAIN, "never": never}.items():
        monkeypatch.setitem(METHODS, name, Method(name=name, summary="", search=seams))

    assert Bench().run(optimizer="plain", iterations=20).findings.proof.gain == 1
    assert Bench().run(optimizer="never").verdict.reason == "no_gain"
    with pytest.raises(InputError, match="It can with: rounds"):
        Bench().run(optimizer="never", schedule="serial")


def test_gepa_proposes_in_parallel():
    together, calls = threading.Barrier(2, timeout=30), itertools.count()

    def edit(text, brief):
        if next(calls) < 2:
            together.wait()
        return one_rule(text, brief)

    assert Bench(edit=edit).run(optimizer="gepa", iterations=10).findings.proof.gain > 0


@pytest.mark.parametrize("stop_at", [6, 9, 12, 20])
def test_with_one_worker_a_resumed_run_takes_the_same_path(tmp_path, stop_at):
    calls = itertools.count()

    def agent(text, request):
        if next(calls) == stop_at:
            raise RunError("outage")
        return follow_rules(text, request)

    unbroken, stopped = Bench(), Bench(agent, out=tmp_path)
    with pytest.raises(RunError):
        stopped.run(workers=1)

    assert stopped.run(workers=1).text == unbroken.run(workers=1).text
    assert len(stopped.briefs) == len(unbroken.briefs)


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_an_edit_that_silences_the_agent_is_no_outage(optimizer, monkeypatch):
    edits = iter(["Say nothing.\n"])

    def agent(text, request):
        if "Say nothing." in text:
            raise CallError("it gave an empty reply")
        return follow_rules(text, request)

    monkeypatch.setattr(evaluator, "OUTAGE", 2)
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    bench = Bench(agent, lambda text, _: text + next(edits, RULES))
    run = bench.run(optimizer=optimizer, workers=1, iterations=3)

    assert run.evaluator.errors >= 2
    assert (run.verdict.name, run.text) == ("improved", START + RULES)


def test_an_outage_that_starts_at_an_edit_still_stops_the_run(monkeypatch):
    def agent(text, request):
        if bench.briefs:
            raise CallError("the server is down")
        return follow_rules(text, request)

    monkeypatch.setattr(evaluator, "OUTAGE", 2)
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    bench = Bench(agent, lambda text, _: text + RULES)
    with pytest.raises(RunError, match=r"in a row failed.*the server is down"):
        bench.run(workers=1)


def test_cases_for_which_the_proposer_repeats_a_lost_edit_are_given_up():
    run = Bench(edit=lambda text, _: text + "Try harder.\n").run(workers=1, iterations=100)
    assert run.findings.stopped == "nothing was left to try"
    assert run.lab.history.proposals <= 2 * len(run.lab.train)


def test_failures_are_found_on_every_page_of_a_large_set():
    rows = [*cases(train=200), case(900, "train", task_input="ice cubes", expected="cold")]
    bench = Bench(edit=lambda text, _: text + "ice goes to cold\n", text=START + RULES, rows=rows)
    assert "ice goes to cold" in body(bench.run(workers=1, iterations=1).lab.history.head)


def test_gepa_stops_once_a_text_passes_every_practice_case():
    bench = Bench(edit=lambda text, _: text + RULES)
    assert bench.run(optimizer="gepa", workers=1, iterations=20).verdict.name == "improved"
    assert len(bench.briefs) == 1


def test_its_running_estimate_follows_the_rules_that_it_has_found():
    run = Bench().run(workers=8, schedule="serial")
    heads = [node.candidate for node, outcome in run.lab.history.settled if outcome.accepted]
    estimates = [run.lab.history.estimate(head) for head in heads[:-1]]
    assert estimates == sorted(set(estimates)) and 0.1 < estimates[0] < estimates[-1] < 1


def test_late_edits_that_only_learn_cases_by_rote_are_left_out():
    def agent(text, request):
        number = request.split()[4]
        return DOCKS[request.split()[0]] if f"No. {number}" in text else follow_rules(text, request)

    def edit(text, brief):
        if text == START:
            return one_rule(text, brief)
        failed = [e.case.task_input.split()[4] for e in brief.evidence if not e.rollout.passed]
        return text + f"No. {failed[0]}\n"

    run = Bench(agent, edit, rows=cases(holdout=32)).run(workers=1)

    assert body(run.lab.history.head).count("No. ") == 6
    assert run.verdict.name == "improved" and run.text.count("No. ") <= 3


def test_it_moves_on_from_cases_that_no_edit_helps():
    ideas = itertools.count()
    bench = Bench(edit=lambda text, _: f"{text}Idea {next(ideas)}.\n", rows=cases(train=60))
    bench.run(workers=1, iterations=6)
    shown = [{item.case.key for item in brief.evidence} for brief in bench.briefs]
    assert len(shown) == 6 and not shown[-1] & set().union(*shown[:-1])


def test_gepa_builds_each_edit_on_the_best_text_and_not_on_the_shortest():
    bench = Bench(rows=cases(val=8))
    assert lines_added(bench.run(optimizer="gepa", workers=1, iterations=4)) == sorted(
        map(rule, DOCKS)
    )


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_a_search_that_is_going_nowhere_stops(optimizer):
    ideas = itertools.count()
    bench = Bench(edit=lambda text, _: f"{text}Idea {next(ideas)}.\n", rows=cases(40, 24, 54))
    run = bench.run(optimizer=optimizer, iterations=16)
    assert run.verdict.reason == "no_gain" and "in a row did not help" in run.findings.stopped
    assert 8 <= len(bench.briefs) <= 11


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_a_clear_gain_meets_few_of_the_validation_cases(optimizer):
    run = Bench(rows=cases(24, 40, 12)).run(optimizer=optimizer)
    met = [case for case in run.lab.val if run.lab.score(run.findings.best, case) is not None]
    assert lines_added(run) == sorted(map(rule, DOCKS)) and 2 <= len(met) <= 8


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_a_finalist_that_loses_on_validation_never_meets_the_holdout(optimizer):
    ice = [case(900 + n, "val", task_input=f"ice cubes {n}", expected="cold") for n in range(6)]
    rows = [*cases(val=0), *ice]
    bench = Bench(edit=lambda *_: START + RULES, text=START + "ice goes to cold\n", rows=rows)
    run = bench.run(optimizer=optimizer)
    assert run.lab.history.head != run.base
    assert (run.verdict.reason, run.findings.proof) == ("no_gain", None)


@pytest.mark.parametrize("limit", [None, 40])
def test_four_practice_cases_are_enough_to_offer_a_finalist(limit):
    bench = Bench(edit=lambda text, _: text + RULES, rows=cases(train=3, val=1, holdout=12))
    assert bench.run(optimizer="gepa", max_rollouts=limit).verdict.name == "improved"


def test_pruning_leaves_no_words_without_their_steps_and_no_paragraphs_run_together():
    steps = "Follow these steps.\n\n1. Read it.\n2. Look below.\n"

    def agent(text, request):
        return follow_rules(text, request) if "these steps" in text else "unknown"

    added = f"{steps}\n{RULES}\nSmile.\n\n"
    run = Bench(agent=agent, edit=lambda text, _: added + text).run()
    assert run.text == f"{steps}\n{RULES}\n{START}"


def with_causes(causes, slips_once=()):
    """Each line mends every failure of one cause, and shares no word with any request."""
    numbers, to_slip = itertools.count(), set(slips_once)

    def cause_of(request):
        return "xy"[int(request.split()[4]) % causes]

    def agent(text, request):
        is_mended = f"Heed{cause_of(request)}" in text
        if is_mended and (number := int(request.split()[4])) in to_slip:
            to_slip.remove(number)
            return "unknown"
        return DOCKS[request.split()[0]] if is_mended else "unknown"

    def edit(text, brief):
        return f"{text}\nHeed{cause_of(brief.evidence[0].case.task_input)}{next(numbers)}.\n"

    return Bench(agent, edit, rows=cases(24, 12, 24))


@pytest.mark.parametrize("optimizer", ["gepa", "race"])
@pytest.mark.parametrize("causes", [1, 2])
def test_edits_written_at_once_for_one_cause_ship_as_one(optimizer, causes):
    run = with_causes(causes).run(optimizer=optimizer)
    mended = sorted(line[4] for line in lines_added(run) if line.strip())
    assert (run.verdict.name, mended) == ("improved", list("xy"[:causes]))


def test_a_slip_on_a_mended_case_earns_no_second_edit():
    run = with_causes(1, slips_once=range(16, 24)).run(workers=1)
    assert (run.text.count("Heed"), run.lab.history.proposals) == (1, 1)
