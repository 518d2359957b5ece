"""What sets each published method apart. Every check is also run with that seam made plain."""

import itertools
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from inspect import signature
from pathlib import Path
from unittest.mock import patch

import pytest
from support.bench import START, Bench, body, failed_topics, follow_rules, one_rule, rule
from support.project import DOCKS, RULES, case, cases
from support.server import Fail, session_for

from evolution.domain.candidate import Candidate, Origin, Traits
from evolution.domain.case import Case
from evolution.domain.errors import RunError
from evolution.domain.rollout import Reply
from evolution.flow.on_cases import Setup, search_job
from evolution.models.retry import Retrier
from evolution.search.brief import Evidence
from evolution.search.finalists import finalists
from evolution.search.history import Outcome
from evolution.search.loop import Turn
from evolution.search.methods import METHODS
from evolution.search.population import join, members
from evolution.search.published import PUBLISHED
from evolution.search.published.agentdescent import Merger
from evolution.search.seams import PLAIN
from evolution.skills.target import SkillTarget

GLASS, WOOD, PAINT, SEEDS = map(rule, DOCKS)
TOLD_APART = set()


def distinctive(name, *plain, **others):
    """The check must hold for the method, and fail with each of these seams swapped."""
    method = METHODS[name]
    swaps = {"as published": method}
    for seam in plain:
        if seam == "finalists":
            swaps[seam] = replace(method, finalists=finalists)
        else:
            others[seam] = getattr(PLAIN, seam)
    swaps |= {
        k: replace(method, search=replace(method.search, **{k: v})) for k, v in others.items()
    }
    TOLD_APART.add(name)

    def decorate(check):
        @pytest.mark.parametrize("swap", swaps)
        def test(swap, request):
            fixtures = map(request.getfixturevalue, list(signature(check).parameters)[1:])
            failing = nullcontext() if swaps[swap] is method else pytest.raises(AssertionError)
            with patch.dict(METHODS, {name: swaps[swap]}), failing:
                check(name, *fixtures)

        return test

    return decorate


def adding(*texts):
    left = iter(texts)
    return lambda text, brief: text + next(left)


def kept(run):
    return body(run.lab.history.head).removeprefix(START)


def validated(bench):
    """The texts that met a validation case."""
    asked = {row["task_input"] for row in bench.rows if row["split"] == "val"}
    return {text.removeprefix(START) for text, request in bench.calls if request in asked}


def in_a_lab(name, work, bench=None):
    """What `work(lab, seams)` gives, in place of a search."""
    method, given = METHODS[name], []
    probe = replace(method, search=lambda lab: given.append(work(lab, method.search)))
    with patch.dict(METHODS, {name: probe}):
        (bench or Bench()).run(optimizer=name, workers=1)
    return given[0]


def child(lab, added, of=None, **more):
    parent = of or lab.base
    text = Candidate({"SKILL.md": (body(parent) + added).encode()})
    return lab.history.admit(text, [parent], "test", **more)


def archived(lab, added, score, of=None, **notes):
    node = child(lab, added, of, notes=notes)
    is_best = score > max(member.score for member in members(lab))
    lab.history.settle(node, Outcome(is_best, notes={"score": score}))
    return node.candidate


def parents_drawn(lab, seams, turns=range(300)):
    return Counter(body(seams.select(Turn(lab, n))[0]).removeprefix(START) for n in turns)


def with_a_model(name, server, think, **settings):
    """The prompts that the model got. It answers a request for the text with all of the rules."""

    def model(request):
        wants_text = "Give the whole new text" in request.user
        return f"```\n{START}{RULES}```" if wants_text else think(request.user)

    def agent(task, candidate, folder):
        return Reply(follow_rules(body(candidate), task.text))

    agent.name, server.models["writer"] = "function", model
    target = SkillTarget("triage", Origin(Path()), Candidate({"SKILL.md": START.encode()}))
    usual = {"optimizer": name, "optimizer_model": "openai/writer", "iterations": 1}
    with session_for(server, **usual | settings) as session:
        rows = [Case(**row) for row in cases()]
        run = search_job(session, Setup(target=target, cases=rows, agent=agent)).search
        run.method.search(run.lab)
    return [request.user for request in server.to("writer")]


def only(topic, train, val):
    """Training cases of one topic, and validation cases of another."""
    first = {name: n for n, name in enumerate(DOCKS)}
    return [case(first[topic] + 4 * n, "train") for n in range(train)] + [
        case(first[val] + 4 * n, "val") for n in range(50, 54)
    ]


@distinctive("agentdescent", "combine")
def test_agentdescent_validates_the_union_of_a_rounds_cards_once(name):
    bench = Bench(edit=adding(GLASS, WOOD))
    run = bench.run(optimizer=name, schedule="rounds", workers=2, iterations=2)

    assert sorted(kept(run).splitlines(True)) == [GLASS, WOOD]
    assert validated(bench) == {"", kept(run)}


@distinctive("agentdescent", "combine")
def test_agentdescent_settles_a_conflict_on_a_few_cases_and_a_tie_keeps_the_earlier(name):
    def work(lab, seams):
        texts = ["glass goes to hell\n", GLASS, GLASS.replace("\n", " now\n")]
        versions = [Candidate({"SKILL.md": (START + text).encode()}) for text in texts]
        cards = [lab.history.admit(version, [lab.base], "test") for version in versions]
        return [body(node.candidate) for node in seams.combine(lab, cards)]

    assert in_a_lab(name, work, Bench(text=START + "glass goes to nowhere\n")) == [START + GLASS]


def survives(name, lag, helps=True):
    """Whether a card for a glass case is still judged when the head is `lag` versions on."""

    def work(lab, seams):
        for added in [GLASS, WOOD, PAINT][:lag]:
            lab.history.settle(child(lab, added, lab.history.head), Outcome(True))
        added = "glass goes to south always\n" if helps else "glass goes to hell\n"
        card = child(lab, added, evidence=(lab.train[0].key,))
        return bool(list(seams.combine(lab, [card])))

    return in_a_lab(name, work, Bench(rows=only("glass", 4, "wood")))


@distinctive("agentdescent", "combine")
def test_guarded_staleness_rechecks_within_the_lag_budget_and_drops_beyond(name):
    assert survives(name, lag=1) and survives(name, lag=0, helps=False)
    assert not survives(name, lag=2) and not survives(name, lag=1, helps=False)


@distinctive("agentdescent-reflective", "combine")
def test_reflective_staleness_rechecks_at_any_lag(name):
    assert survives(name, lag=3) and not survives(name, lag=3, helps=False)


@distinctive("agentdescent-full", combine=Merger())
def test_full_staleness_checks_nothing(name):
    assert survives(name, lag=3, helps=False)


@distinctive("agentdescent", "accept")
def test_agentdescent_lets_a_good_card_carry_a_tie_on_validation(name):
    run = Bench(rows=only("glass", 4, "wood")).run(optimizer=name, iterations=1)

    assert kept(run) == GLASS


@pytest.mark.parametrize(("kind", "distrust"), [("tools", 0), ("skill", 1)])
def test_the_audit_wants_a_strict_gain_of_a_harness_or_after_a_disagreement(kind, distrust):
    def work(lab, seams):
        object.__setattr__(lab.target, "traits", Traits(is_loaded_by_name=kind == "skill"))
        for n in range(distrust):
            notes = {"chance": 0.1, "gain": 0, "agreed": False}
            lab.history.settle(child(lab, f"Note {n}.\n"), Outcome(False, notes=notes))
        card = child(lab, GLASS, evidence=(lab.train[0].key,))
        lab.history.record_screening(card, seams.screen(lab, card))
        return seams.accept(lab, card)

    outcome = in_a_lab("agentdescent", work, Bench(rows=only("glass", 4, "wood")))

    assert (outcome.accepted, outcome.reason) == (False, "the audit found no strict gain")


@distinctive("agentdescent", "finalists")
def test_agentdescent_offers_only_versions_that_were_promoted(name):
    harms = [f"glass goes to {place}\n" for place in ("hell", "sea", "bed")]
    run = Bench(edit=adding(GLASS, *harms, WOOD, PAINT)).run(
        optimizer=name, schedule="serial", iterations=6
    )

    offered = [body(finalist.candidate) for finalist in run.method.finalists(run.lab)]
    assert offered == [START + GLASS + WOOD + PAINT, START + GLASS]


SPACED = "".join(f"Step {n}.\n\n" for n in range(8))


def after_every_step(text, brief):
    return text.replace(".\n\n", ".\nMind it.\n\n") + RULES


def test_agentdescent_drops_an_edit_outside_the_trust_region_unmeasured():
    bench = Bench(edit=after_every_step, text=SPACED)
    bench.run(optimizer="agentdescent", iterations=1)

    assert bench.briefs and {text for text, _ in bench.calls} == {SPACED}


@distinctive("darwinx", "accept")
def test_darwinx_classes_children_and_never_trades_a_solved_case_for_a_higher_mean(name):
    harm = "glass goes to hell\n"

    def work(lab, seams):
        nodes = [child(lab, added) for added in (WOOD, "Be calm.\n", harm, harm + WOOD + PAINT)]
        return [(o.accepted, o.notes.get("class")) for o in (seams.accept(lab, n) for n in nodes)]

    assert in_a_lab(name, work, Bench(text=START + GLASS)) == [
        (True, "improver"),
        (False, "neutral"),
        (False, "stepping stone"),
        (False, "archived"),
    ]


def test_darwinx_refuses_a_child_that_wears_down_cases_that_still_count_as_solved():
    seen = Counter()

    def agent(text, request):
        seen[text, request] += 1
        shaky = "hurry" in text and request.startswith("glass") and seen[text, request] > 3
        return "unknown" if shaky else follow_rules(text, request)

    def work(lab, seams):
        node = child(lab, "Do hurry.\n" + WOOD + PAINT)
        lab.evaluator.run((node.candidate, c, n) for c in lab.val for n in range(5))
        return seams.accept(lab, node)

    outcome = in_a_lab("darwinx", work, Bench(agent, text=START + GLASS, rows=cases(val=12)))

    assert (outcome.notes["class"], outcome.notes["loss"]) == ("improver", 1.2)
    assert outcome.notes["gain"] > 0 and not outcome.accepted


def recombined(name, agent):
    def work(lab, seams):
        for node in seams.combine(lab, [child(lab, GLASS), child(lab, WOOD)]):
            lab.history.settle(node, seams.accept(lab, node))
        return body(lab.history.head).removeprefix(START)

    bench = Bench(agent)
    return in_a_lab(name, work, bench), validated(bench)


@distinctive("darwinx", "combine")
def test_darwinx_scores_siblings_apart_and_then_recombines_them(name):
    assert recombined(name, follow_rules) == (GLASS + WOOD, {"", GLASS, WOOD, GLASS + WOOD})


def test_a_recombination_must_cover_the_union_whatever_its_mean():
    def agent(text, request):
        both = GLASS in text and WOOD in text
        return follow_rules(GLASS + PAINT + SEEDS if both else text, request)

    head, scored = recombined("darwinx", agent)

    assert head == GLASS and GLASS + WOOD in scored


@distinctive("darwinx", "sample", "propose")
def test_darwinx_contrasts_rollouts_that_differ_and_shares_what_failed(name):
    seen = Counter()

    def agent(text, request):
        seen[text, request] += 1
        return follow_rules(RULES if seen[text, request] == 2 else "", request)

    bench = Bench(agent, adding("Be calm.\n", "Be quick.\n"))
    bench.run(optimizer=name, workers=1, iterations=2)

    first, second = bench.briefs
    assert "Contrast" in first.context and {e.rollout.score for e in first.evidence} == {0, 1}
    assert "+ Be calm." in second.context and "a wrong reply" in second.context


@pytest.mark.parametrize("knows", [True, False])
def test_darwinx_shows_a_teachers_work_only_if_it_was_right(server, knows):
    def teacher(prompt):
        topic = next(topic for topic in DOCKS if topic in prompt)
        return f"I read the label.\nREPLY: {DOCKS[topic] if knows else 'hell'}"

    *lessons, proposal = with_a_model("darwinx", server, teacher)

    assert len(lessons) == 2 and not any(d in text for text in lessons for d in DOCKS.values())
    assert ("I read the label." in proposal, "Diagnose" in proposal) == (knows, not knows)


@distinctive("reflection", "propose")
def test_reflection_remembers_its_last_nine(name):
    bench = Bench(edit=adding(*(f"Idea number {n}.\n" for n in range(11))))
    bench.run(optimizer=name, iterations=11)

    remembered = [n for n in range(11) if f"Idea number {n}." in bench.briefs[-1].context]
    assert remembered == list(range(1, 10))


@distinctive("reflection", "screen")
def test_autogenesis_rolls_back_an_edit_that_fails_the_rerun_before_validation(name):
    bench = Bench(edit=adding("Be calm.\n"))
    bench.run(optimizer=name, iterations=1)

    assert validated(bench) == {""}


@distinctive("textgrad", "accept")
def test_textgrad_keeps_a_tie_and_reverts_a_loss(name):
    bench = Bench(edit=adding(GLASS, "Be calm.\n", "glass goes to hell\n"))

    assert kept(bench.run(optimizer=name, iterations=3)) == GLASS + "Be calm.\n"


@distinctive("textgrad", "propose")
def test_textgrad_asks_for_a_critique_and_then_for_a_rewrite(name, server):
    prompts = with_a_model(name, server, lambda prompt: "It names no dock.")

    assert ["It names no dock." in prompt for prompt in prompts] == [False, True]


def test_a_command_is_asked_to_take_the_steps_itself():
    bench = Bench()
    bench.run(optimizer="textgrad", iterations=1)

    assert "1. Criticise the text" in bench.briefs[0].context


def test_a_failed_step_stops_the_run_and_is_not_skipped(server):
    at_once = patch.object(Retrier, "__call__", lambda self, call, **_: call())
    with at_once, pytest.raises(RunError, match="keeps failing"):
        with_a_model("textgrad", server, lambda prompt: Fail(500))


@distinctive("grpo", "sample", "propose")
def test_grpo_shows_a_group_with_its_advantages(name):
    seen = Counter()

    def agent(text, request):
        seen[text, request] += 1
        return follow_rules(RULES if seen[text, request] == 2 else "", request)

    bench = Bench(agent)
    bench.run(optimizer=name, iterations=1, workers=1)

    (brief,) = bench.briefs
    assert [e.rollout.score for e in brief.evidence] == [0, 1, 0, 0]
    assert "2: reward 1.00, advantage +1.73, ratio 0.00, clipped objective +0.00" in brief.context
    assert "3: reward 0.00, advantage -0.58, ratio 1.00, clipped objective -0.58" in brief.context


@distinctive("reinforce++", "propose")
def test_reinforce_penalises_drift_from_the_first_reply(name):
    def work(lab, seams):
        first, later = lab.train[:1], child(lab, "Be calm.\n").candidate
        lab.measure(lab.base, first)
        seams.propose(Turn(lab, 0), [later], list(map(Evidence, first, lab.measure(later, first))))

    bench = Bench(lambda text, request: "calmly unsure" if "calm" in text else "no idea")
    in_a_lab(name, work, bench)

    assert "advantage -0.18, ratio 0.00, clipped objective -0.15" in bench.briefs[0].context


LESSON = "Always read the whole label on each parcel before you answer.\n"


@distinctive("ace", "combine", "accept", "finalists")
def test_ace_only_appends_drops_near_copies_and_validates_only_at_the_end(name):
    steps = iter(
        [
            lambda text: text + LESSON,
            lambda text: text + LESSON.replace("Always", "Please always") + GLASS,
            lambda text: text.replace("Answer with the dock's name.\n", "") + WOOD,
        ]
    )
    bench = Bench(edit=lambda text, brief: next(steps)(text))
    run = bench.run(optimizer=name, iterations=3)

    assert run.text == START + LESSON + GLASS + WOOD
    assert validated(bench) == {"", LESSON + GLASS + WOOD}


def test_ace_counts_how_each_lessons_cases_have_gone_since():
    bench = Bench(rows=[*only("glass", 3, "wood"), case(1, "train")], edit=adding(GLASS, WOOD))
    bench.run(optimizer="ace", iterations=2)

    assert "helpful=3 harmful=1\n```diff\n+ glass goes to south" in bench.briefs[1].context


@distinctive("evoskill", "sample")
def test_evoskill_shows_a_full_batch_of_failures_and_nothing_else(name):
    bench = Bench(text=START + GLASS + WOOD, rows=cases(train=24))
    bench.run(optimizer=name, iterations=1)

    assert len(failed_topics(bench.briefs[0])) == len(bench.briefs[0].evidence) == 6


@distinctive("evoskill", accept=join)
def test_evoskill_admits_to_a_full_frontier_only_what_beats_its_worst(name):
    bench = Bench(edit=adding(*(f"Idea number {n}.\n" for n in range(6)), GLASS))
    run = bench.run(optimizer=name, iterations=7)

    assert [member.score for member in members(run.lab)] == [0, 0, 0, 0, 0, 0.25]


@distinctive("skillopt", "combine")
def test_skillopt_allows_four_edits_at_first_and_two_at_last(name):
    bench = Bench(edit=after_every_step, text=SPACED)
    bench.run(optimizer=name, iterations=3)

    tried = dict.fromkeys(text.count("Mind it.") for text, _ in bench.calls)
    assert list(tried) == [0, 4, 3, 2]


def test_skillopt_shows_the_edits_that_it_refused():
    bench = Bench(edit=adding("Be calm.\n", GLASS, WOOD))
    bench.run(optimizer="skillopt", iterations=3)

    assert "+ Be calm." in bench.briefs[2].context and "+ glass" not in bench.briefs[2].context


@distinctive("adas", "propose", "accept")
def test_adas_shows_every_design_with_an_interval_even_those_that_lost(name):
    bench = Bench(edit=adding(GLASS + WOOD, "glass goes to hell\n", PAINT))
    bench.run(optimizer=name, iterations=3)

    context = bench.briefs[2].context
    assert "Fitness 0.50, 95% interval 0.00 to 1.00" in context
    assert "Fitness 0.25" in context and "+ glass goes to hell" in context


@distinctive("adas", "propose")
def test_adas_revises_its_idea_twice(name, server):
    numbers = itertools.count(1)
    prompts = with_a_model(name, server, lambda prompt: f"Idea {next(numbers)}.")

    assert len(prompts) == 4 and all(f"Idea {n}." in prompts[n] for n in (1, 2, 3))


@distinctive("dgm", "select")
def test_dgm_favours_a_good_version_with_few_children(name):
    def work(lab, seams):
        busy, _ = archived(lab, "Busy.\n", 0.8), archived(lab, "Fresh.\n", 0.7)
        for n in range(3):
            archived(lab, f"Child {n}.\n", 0.0, busy)
        return parents_drawn(lab, seams)

    drawn = in_a_lab(name, work)

    assert 0.7 < drawn["Fresh.\n"] / 300 < 0.85 and drawn["Busy.\n"] > 40


@distinctive("dgm", "accept")
def test_dgm_spares_a_poor_version_the_later_stages(name):
    def work(lab, seams):
        nodes = child(lab, "Be calm.\n"), child(lab, RULES)
        for node in nodes:
            seams.accept(lab, node)
        return [sum(lab.score(n.candidate, c) is not None for c in lab.val) for n in nodes]

    assert in_a_lab(name, work, Bench(rows=cases(val=24))) == [10, 24]


@distinctive("openevolve", "select")
def test_openevolve_keeps_islands_apart_until_a_migration(name):
    def work(lab, seams):
        drawn = []
        for n in range(4):
            archived(lab, f"Idea {n}.\n", 0.5 + n / 10, island=0)
            drawn.append([set(parents_drawn(lab, seams, range(i, 60, 3))) for i in range(3)])
        return drawn

    *_, before, after = in_a_lab(name, work)

    # The ideas are alike in length and variety, so they share a cell and only the best is elite.
    assert before == [{"", "Idea 2.\n"}, {""}, {""}]
    assert after == [{"", "Idea 3.\n"}, {"", "Idea 3.\n"}, {""}]


@distinctive("era", "select")
def test_era_leaves_the_best_node_once_it_has_been_visited_enough(name):
    def work(lab, seams):
        best, _ = archived(lab, "Best.\n", 0.9), archived(lab, "Second.\n", 0.8)
        picks = []
        for n in range(12):
            picks += parents_drawn(lab, seams, [n])
            archived(lab, f"Child {n}.\n", 0.1, best)
        return picks

    picks = in_a_lab(name, work)

    assert (picks[0], picks[-1]) == ("Best.\n", "Second.\n")


@distinctive("aflow", "select")
def test_aflow_draws_from_the_best_four_and_mostly_the_best(name):
    def work(lab, seams):
        for n in range(1, 7):
            archived(lab, f"{n}", n / 10)
        return parents_drawn(lab, seams)

    drawn = in_a_lab(name, work)

    assert set(drawn) == set("3456") and 0.6 < drawn["6"] / 300 < 0.76


@distinctive("aflow", "propose")
def test_aflow_shows_what_was_tried_on_the_parent(name):
    def work(lab, seams):
        archived(lab, "Be quick.\n", 0.9, archived(lab, "Be calm.\n", 0.5))
        seams.propose(Turn(lab, 0), [lab.base], seams.sample(Turn(lab, 0), lab.base))

    bench = Bench()
    in_a_lab(name, work, bench)

    context = bench.briefs[0].context
    assert "Helped:\n```diff\n+ Be calm." in context and "Be quick." not in context


@distinctive("self-refine", "propose")
def test_self_refine_ends_when_the_feedback_finds_nothing(name, server):
    prompts = with_a_model(name, server, lambda prompt: "**Nothing to fix.**", iterations=3)

    assert len(prompts) == 1 and "Give the whole new text" not in prompts[0]


@distinctive("reflexion", "combine")
def test_reflexion_holds_only_its_last_three_lessons(name):
    run = Bench(edit=adding(LESSON, "Be calm.\n", GLASS, WOOD, PAINT)).run(
        optimizer=name, iterations=5
    )

    assert kept(run) == GLASS + WOOD + PAINT


@distinctive("voyager", "sample", "accept")
def test_voyager_tries_a_goal_four_times_and_lets_a_rerun_judge(name):
    def edit(text, brief):
        tries = len(bench.briefs)
        return one_rule(text, brief) if tries > 4 else f"{text}Idea number {tries}.\n"

    bench = Bench(edit=edit)
    run = bench.run(optimizer=name, iterations=5)

    goals = [{item.case.key for item in brief.evidence} for brief in bench.briefs]
    assert goals[0] == goals[1] == goals[2] == goals[3] != goals[4]
    assert kept(run) in RULES and validated(bench) == {"", kept(run)}


def test_every_published_method_is_told_apart_from_plain_hill_climbing():
    assert {method.name for method in PUBLISHED} == TOLD_APART
