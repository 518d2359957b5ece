"""The state folder that the first release left: ledger, backups, cases, baselines and settings."""

import json
import re

from released.world import RULES, SKILL


def assert_holds(found, released):
    """All that the release printed is still there. Fields may have been added."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(found[key], value)
    elif isinstance(released, list):
        for pair in zip(found, released, strict=True):
            assert_holds(*pair)
    else:
        assert found == released


def test_status_history_and_triage_read_the_ledger(site):
    released = site.restore("finished").json("expected.json")

    assert_holds(site.printed("status"), released["status"])
    assert_holds(site.printed("history"), released["history"])
    # The agent's own history is gone, so the uses can come only from the ledger.
    triage = site.printed("monitor", "--dry-run")
    counts = [(row["target"], row["uses"], row["failures"]) for row in triage]
    assert counts == [("skill:sorted", 5, 4), ("skill:triage", 8, 3)]
    assert "no new evidence" in triage[0]["held_back"]
    assert released["history"][0]["branch"] in triage[1]["held_back"]


def test_a_stored_version_is_seen_merged_and_is_reverted(site):
    branch = site.restore("finished").json("out/result.json")["branch"]
    site.git("merge", "-q", branch)

    assert "version 1 was merged" in site.evolve("monitor")
    revert = re.search(r"evolve/rollback-[\w-]+", site.evolve("rollback", "skill:triage"))[0]

    assert site.read("repo/skills/triage/SKILL.md") == SKILL + RULES
    assert site.git("show", f"{revert}:skills/triage/SKILL.md") == SKILL


def test_an_installed_version_is_rolled_back_from_its_backup_and_applied_again(site):
    released = site.restore("applied").json("expected.json")
    assert_holds(site.printed("history"), released["history"])

    site.evolve("rollback", "skill:triage")
    assert site.read("loose/triage/SKILL.md") == SKILL
    assert [row["state"] for row in site.printed("history")] == ["rolled back"]

    site.evolve("apply", "out")
    assert site.read("loose/triage/SKILL.md") == SKILL + RULES


def test_a_new_run_takes_up_the_settings_the_gate_its_baseline_and_the_sealed_cases(site):
    measured = len(site.restore("finished").log("benchmark"))
    # Only the ledger now says which cases are held out.
    site.write({"cases.jsonl": re.sub(r', "split": "\w+"', "", site.read("cases.jsonl"))})

    site.evolve("skill", "triage", "--optimizer", "gepa", "--out", "again")

    result = site.json("again/result.json")
    assert (result["verdict"], result["seed"]) == ("improved", 7)
    (gate,) = (check for check in result["checks"] if check["guardrail"] == "points")
    assert gate["status"] == "passed" and "50.0% before, 70.0% after" in gate["detail"]
    assert site.log("benchmark")[measured:] == ["2 rules"]
    assert [result["scores"][name]["cases"] for name in ("train", "val", "holdout")] == [4, 2, 6]
    assert result["proof"]["holdout_uses"] == 2


def test_generated_cases_are_neither_written_nor_judged_again(site, server):
    server.models["writer"] = lambda request: "[]"
    flags = ["--repo", "repo", "--api-base", server.url]
    flags += ["--optimizer-model", "openai/writer", "--judge-model", "openai/judge"]
    site.restore("generated")

    site.evolve("cases", "draft", "triage", *flags, "--count", 120, "--out", "again.jsonl")

    files = (site.read(name).splitlines() for name in ("again.jsonl", "drafted.jsonl"))
    again, released = ([json.loads(line) for line in lines] for lines in files)
    assert len(released) == 120
    assert_holds(again, released)
    assert not server.requests

    site.evolve("skill", "triage", *flags, "--eval-model", "openai/agent", "--iterations", 0)

    asked = {request for _, request in site.calls()}
    assert asked and asked <= {case["task_input"] for case in released}
    assert not server.to("writer")
