"""The weekly job's limit, its first check, and its message."""

import json
import os
import time

import pytest
from click.testing import CliRunner
from support.history import HermesHistory
from support.project import SKILL
from support.uses import record_uses

from evolution.cli.main import main
from evolution.domain.settings import MonitorSettings, Settings
from evolution.monitor.spending import Outlay, WeeklyBudget
from evolution.system.folders import state_home


def evolve(*arguments, status=0):
    ran = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert ran.exit_code == status, ran.output
    return ran.stdout


@pytest.fixture
def install(project, monkeypatch):
    (program := project.folder / "crontab").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}:{os.environ['PATH']}")

    def install(settings, *flags):
        state_home().mkdir(exist_ok=True)
        (state_home() / "evolution.toml").write_text(settings)
        said = evolve("schedule", "install", "--with", "crontab", *flags)
        return said, (state_home() / "evolution-weekly.sh").read_text()

    return install


def test_a_new_schedule_has_a_limit_and_says_so(install):
    said, script = install("")
    assert "at most $10 a week" in said and "--default-weekly-cost 10" in script
    assert "at most $3 a week" in install("[monitor]\nweekly_cost = 3")[0]
    said, script = install("", "--weekly-cost", 25)
    assert "at most $25 a week" in said and " --weekly-cost 25" in script
    assert "no limit in dollars" in install("", "--weekly-cost", "inf")[0]


def test_an_unpriced_model_gets_a_way_forward(install, project, own_home, server):
    model = f'eval_model = "openai/own"\napi_base = "{server.url}"\n'
    assert 'price = ["openai/own=IN,OUT"]' in install(model)[0]
    record_uses(own_home, "triage", time.time(), corrected=4)

    said = evolve(
        "monitor", "--quiet", "--default-weekly-cost", 10, "--repo", project.repo, status=1
    )

    assert "weekly_cost = inf" in said and not server.requests
    assert "No price" not in install(f'{model}price = ["openai/own=0,0"]')[0]


@pytest.mark.parametrize(("own", "left"), [(None, 6), (5, 1), (3, 0), (float("inf"), None)])
def test_all_that_a_week_spent_counts_against_its_limit(own, left):
    Outlay(usd=4.0, rollouts=100).record()
    budget = WeeklyBudget(MonitorSettings(weekly_cost=own, default_weekly_cost=10))
    limited = budget.limited(Settings())
    assert (limited.max_cost, limited.max_rollouts) == (left, 2900)
    assert bool(budget.why_spent()) == (left == 0)


def test_a_breaking_change_is_told_until_it_is_undone_and_starts_no_run(project, own_home):
    weekly = "monitor", "--quiet", "--default-weekly-cost", 10, "--repo", project.repo
    assert evolve(*weekly) == ""
    project.skill.write_text(SKILL + "\nFirst read [the rules](references/rules.md).\n")
    record_uses(own_home, "triage", time.time(), corrected=4)

    first, second = evolve(*weekly), evolve(*weekly)

    changed, _, spent, waiting, _ = first.splitlines()
    assert changed.startswith("Changed: triage") and spent.startswith("Spent: $0.00 of $10")
    assert waiting.startswith("Waiting for you: triage") and "references/rules.md" in waiting
    assert second == first and not (state_home() / "runs").exists()
    project.skill.write_text(SKILL)
    assert evolve(*weekly, "--weekly-runs", 0) == ""


def test_triage_weighs_findings_and_commands_that_keep_failing(project, own_home):
    project.commit({"skills/ship/SKILL.md": "---\nname: ship\ndescription: Ship it.\n---\nGo.\n"})
    project.commit(
        {"skills/torn/SKILL.md": "---\nname: torn\ndescription: Old.\n---\nSee [a](a.md).\n"}
    )
    history = HermesHistory(own_home / ".hermes")
    for number in range(3):
        history.talk(f"route {number}")
        history.talk(f"ship {number}", skill="ship")
        history.call("terminal", {"command": "gh pr land"}, {"output": "unknown", "exit_code": 1})
        history.call("terminal", {"command": "gh pr merge"}, {"output": "ok", "exit_code": 0})
    history.db.close()

    rows = json.loads(evolve("monitor", "--dry-run", "--json", "--repo", project.repo))

    ship, torn, triage = (row for row in rows if row["target"].startswith("skill:"))
    assert ("`gh pr land` keeps failing" in ship["why"], ship["held_back"]) == (True, None)
    assert "dead link" in torn["why"] and "evolve check" in torn["held_back"]
    assert triage["target"] == "skill:triage" and not state_home().exists()
