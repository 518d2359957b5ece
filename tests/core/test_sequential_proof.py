"""The proof stops when it knows, and no way of trying again or failing buys a win."""

import random
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm
from support.bench import Bench, follow_rules
from support.project import RULES, cases

from evolution.core.dataset_builder import all_held_out, split
from evolution.core.proof.allowance import RETRY_ALLOWANCE, retry_alpha
from evolution.core.proof.looks import Look, level, looks_up_to
from evolution.core.proof.paired import Pairing
from evolution.core.proof.plan import ProofSize, Wants, plan_run
from evolution.core.proof.sequential import Design, run_proof
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.rollout import Reply, Rollout

WORDS = "refund parcel invoice locker ferry permit badge voucher ladder kettle meter window"


def all_rules(text, brief):
    return text + RULES


def held_out(bench, run):
    asked = {row["task_input"] for row in bench.rows if row["split"] == "holdout"}
    return [(text == run.text, request) for text, request in bench.calls if request in asked]


@pytest.mark.parametrize("most", [Look(54, 3), Look(44, 1), Look(20, 6)])
def test_all_the_looks_together_spend_alpha_and_no_more(most):
    looks = looks_up_to(most, repeats_are_fixed=most.repeats == 6, meets_every_case=False)
    levels = [level(looks[: n + 1], most, 0.05, is_last=x == most) for n, x in enumerate(looks)]
    sizes = np.array([look.size for look in looks])
    steps = np.random.default_rng(0).normal(size=(200_000, len(looks)))
    z = np.cumsum(steps * np.sqrt(np.diff(sizes, prepend=0)), axis=1) / np.sqrt(sizes)

    assert len(looks) > 1
    assert (z > norm.isf(levels)).any(axis=1).mean() == pytest.approx(0.05, abs=0.002)


def test_a_plain_gain_is_proved_on_a_quarter_of_the_cases_with_the_arms_side_by_side():
    bench = Bench(edit=all_rules, rows=cases(holdout=60))
    run = bench.run(repeats=None, workers=1)
    calls = held_out(bench, run)

    assert (run.verdict.name, run.findings.proof.cases, len(calls)) == ("improved", 15, 30)
    assert all(a[1] == b[1] and a[0] != b[0] for a, b in list(pairwise(calls))[::2])
    assert {is_new for is_new, _ in calls[::2]} == {True, False}


def test_a_proof_that_stops_early_still_runs_every_must_pass_case():
    rows = cases(holdout=60)
    rows += [rows[-1] | {"task_input": f"glass {n}", "expected": "unknown"} for n in "abc"]
    rows[-1]["must_pass"] = rows[-2]["must_pass"] = rows[-3]["must_pass"] = True

    run = Bench(edit=all_rules, rows=rows).run()

    assert run.verdict.name == "blocked" and "breaks 3 must-pass" in run.verdict.summary


def test_a_proof_that_is_going_nowhere_is_given_up_and_leaves_a_suggestion():
    rng = random.Random(0)

    def agent(text, request):
        is_held_out = int(request.split()[4]) >= 12
        known = RULES * (rng.random() < 0.5) if is_held_out else text
        return follow_rules(known, request)

    bench = Bench(agent=agent, edit=all_rules, rows=cases(holdout=60))
    run = bench.run(repeats=None, workers=1)

    assert run.findings.is_a_suggestion
    assert len(held_out(bench, run)) < 2 * 3 * 60


def test_each_retry_on_one_holdout_is_tested_more_strictly_until_it_doubles():
    def alpha(holdout):
        return Bench(edit=all_rules, rows=cases(holdout=holdout)).run().findings.proof.alpha

    assert [alpha(4), alpha(4), alpha(5), alpha(10)] == [0.05, 0.01, retry_alpha(2), 0.05]
    assert sum(map(retry_alpha, range(1, 1000))) <= RETRY_ALLOWANCE


def test_cases_from_one_template_count_once_in_the_proof():
    sentences = [
        "Order {} arrived with a cracked screen and the buyer wants a refund",
        "The courier lost the parcel for {} somewhere between depot and locker",
    ]
    fillers = ["4100", "A-17", "88213"], ["Amara", "Boris", "Chen"]
    rows = [s.format(word) for s, words in zip(sentences, fillers, strict=True) for word in words]
    notes = []

    given = [Case(task_input=text, expected="south") for text in [*rows, "Where is glass?"]]
    holdout = all_held_out(given, notes.append).holdout

    assert len({case.group for case in holdout}) == 3 and "2 templates" in " ".join(notes)


def test_many_wordings_of_each_request_leave_enough_to_train_on():
    requests = [" ".join(random.Random(n).sample(WORDS.split(), 6)) for n in range(30)]
    endings = ["", " please", " thanks", " today", " again"]
    rows = [Case(task_input=text + end, expected="south") for text in requests for end in endings]

    assert len(split(rows, {}, lambda _: None).train) >= 0.15 * len(rows)


def test_no_plan_passes_a_limit_that_can_reach_a_proof():
    rng = random.Random(0)
    for _ in range(40):
        rows = [Case(**row) for row in cases(8, 4, rng.randint(0, 80))]
        dataset = split(rows, {}, lambda _: None)
        size = ProofSize(dataset.holdout, rng.choice([None, 1, 2]), rng.random() < 0.3)
        wants = Wants(search=rng.randint(20, 300), least_search=20, no_skill=10)
        least = plan_run(dataset, size, wants, None).least
        for limit in (least, least + rng.randint(1, 500)):
            plan = plan_run(dataset, size, wants, limit)
            assert plan.total <= limit and plan.search >= 20 and plan.units >= size.least.units


@pytest.mark.parametrize(
    ("held_out", "limit", "repeats"), [(40, None, 3), (54, None, 2), (54, 400, 3)]
)
def test_a_large_holdout_gets_a_third_repeat_only_under_a_limit_that_allows_it(
    held_out, limit, repeats
):
    holdout = [Case(**row) for row in cases(0, 0, held_out)]
    assert ProofSize(holdout, None, False).within(limit).repeats == repeats


@pytest.mark.parametrize(("failing", "repeats", "is_no_worse"), [(11, 3, True), (60, 1, False)])
def test_a_cut_is_given_up_only_after_a_clearly_poor_start(failing, repeats, is_no_worse):
    whole, cut = (Candidate({"SKILL.md": text}) for text in (b"Whole.", b"Cut."))
    holdout = [Case(task_input=str(number), expected="yes") for number in range(192)]

    def roll_out(arm, case, repeat):
        fails = arm == cut and repeat == 0 and int(case.task_input) < failing
        facts = {"candidate_id": arm.id, "case_key": case.key, "repeat": repeat, "seconds": 0}
        return Rollout(**facts, reply=Reply(str(repeat)), score=float(not fails), feedback="")

    evaluator = SimpleNamespace(run=lambda trials: [roll_out(*trial) for trial in trials])
    design = Design(most=Look(192, 3), alpha=0.05, margin=0.05)

    proof, _ = run_proof(Pairing(evaluator, whole, cut), holdout, design)

    assert (proof.repeats, proof.low >= -0.05) == (repeats, is_no_worse)
