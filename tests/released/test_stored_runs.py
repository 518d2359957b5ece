"""Runs that the first release began go on as they would have under it."""

import pytest
from released.world import MENDED, ORIGINAL


def go_on(site, how):
    """The result, once it is shown to be the one that the release itself reached."""
    if how == "resume":
        site.evolve("resume", "out")
    else:
        site.run(*site.json("command.json"))
    result, released = site.json("out/result.json"), site.json("expected.json")
    for key in ("run", "target", "optimizer", "verdict"):
        assert result[key] == released[key]
    for key in ("gain", "low", "high", "alpha", "wins", "ties", "repeats", "holdout_uses"):
        assert result["proof"][key] == pytest.approx(released["proof"][key]), key
    for key in ("cases", "before", "after"):
        assert result["scores"]["holdout"][key] == released["scores"]["holdout"][key]
    return result


def assert_nothing_is_paid_twice(site, result):
    """By the agent's own log. Calls that the kill cut short still count as spent."""
    released, calls = site.json("expected.json"), site.calls()
    assert released["calls"]
    assert not [(text, case) for text, case, most in released["calls"] if calls[text, case] > most]
    assert result["usage"]["rollouts"] == calls.total() + released["cut_short"]


def assert_the_proof_is_whole(site, requests):
    """Every held-out case, three times, in both arms."""
    calls = site.calls()
    trials = [calls[arm, request] for arm in (ORIGINAL, MENDED) for request in requests]
    assert trials == [3] * 2 * len(requests)


def held_out(site):
    requests = {request for _, request in site.calls() if "holdout" in request}
    assert len(requests) == 12
    return requests


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("search", "resume"),
        ("search", "first command"),
        ("proof", "resume"),
        ("library", "first command"),
    ],
)
def test_a_run_that_named_no_optimizer_goes_on_with_gepa_and_the_fixed_proof(site, name, how):
    result = go_on(site.restore(name), how)

    assert (result["optimizer"], result["verdict"]) == ("gepa", "improved")
    assert_nothing_is_paid_twice(site, result)
    assert len(site.log("proposer")) <= site.json("expected.json")["proposer_calls"]
    assert_the_proof_is_whole(site, held_out(site))


def test_a_race_goes_on_and_ships_its_branch(site):
    result = go_on(site.restore("race"), "resume")

    assert (result["optimizer"], result["verdict"]) == ("race", "improved")
    assert_nothing_is_paid_twice(site, result)
    assert_the_proof_is_whole(site, held_out(site))
    shipped = site.git("show", f"{result['branch']}:skills/triage/SKILL.md")
    assert "glass goes to south" in shipped and "wood goes to north" in shipped


def test_a_comparison_goes_on_with_the_fixed_proof(site):
    result = go_on(site.restore("compare"), "resume")

    assert (result["verdict"], result["proof"]["wins"]) == ("improved", 18)
    assert_nothing_is_paid_twice(site, result)
    assert_the_proof_is_whole(site, {request for _, request in site.calls()})


def test_a_run_on_written_cases_keeps_them_and_their_grades(site, server):
    server.models["writer"] = lambda request: "[]"
    paid = len(site.restore("judged").log("agent"))

    result = go_on(site, "resume")

    assert (result["verdict"], result["case_sources"]) == ("improved", {"synthetic": 18})
    assert_nothing_is_paid_twice(site, result)
    assert not server.to("writer")
    assert len(server.to("judge")) == len(site.log("agent")) - paid > 0


def test_a_bug_fix_goes_on_from_the_failure_that_it_had_seen(site):
    result = go_on(site.restore("code"), "resume")

    assert (result["optimizer"], result["verdict"]) == ("darwinian", "improved")
    assert site.log("proposer") == ["ran before the upgrade"] * 2
    assert result["usage"]["proposals"] == 2
    assert result["usage"]["rollouts"] == site.json("expected.json")["usage"]["rollouts"]
    assert ".split())" in site.git("show", f"{result['branch']}:tools/slug_tool.py")


def test_a_proof_by_measurement_keeps_those_that_it_had_made(site):
    result = go_on(site.restore("files"), "resume")

    assert (result["optimizer"], result["verdict"]) == ("darwinian", "improved")
    # A new measurement is 0.01 higher. Six of each arm's ten were stored.
    scores = [[result["scores"][s][arm] for arm in ("before", "after")] for s in ("val", "holdout")]
    assert scores == [[0.1, 0.3], [0.104, 0.304]]
    assert site.log("proposer") == ["asked"]
    assert site.git("show", f"{result['branch']}:dial.txt") == "3\n"


def test_a_killed_run_is_listed_as_stopped(site):
    (run,) = site.restore("proof").printed("status")

    spent = len(site.log("agent")) + site.json("expected.json")["cut_short"]
    assert (run["target"], run["state"], run["rollouts"]) == ("skill:triage", "stopped", spent)


@pytest.mark.parametrize("command", ["resume out", "skill triage --out out"])
def test_a_finished_run_gives_its_result_again_at_no_cost(site, command):
    stored = site.restore("finished").json("out/result.json")
    logs = [site.log(program) for program in ("agent", "proposer", "benchmark")]
    refs = site.git("for-each-ref")

    site.evolve(*command.split())

    result = site.json("out/result.json")
    for key in ("run", "optimizer", "verdict", "branch", "candidate"):
        assert result[key] == stored[key]
    assert [site.log(program) for program in ("agent", "proposer", "benchmark")] == logs
    assert site.git("for-each-ref") == refs
