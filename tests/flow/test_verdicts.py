"""What a verdict says, that it stands, and what a user can do with it."""

import json
import shlex

import pytest
from click.testing import CliRunner
from support.project import AGENT, LEARNER, RULES, SKILL, case, cases, snapshot

from evolution.cli.main import main

PATH = "skills/triage/SKILL.md"


def evolve(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def searched(project, *flags, agent=AGENT):
    out = project.new_path("out")
    done = evolve(*project.skill_arguments("--out", out, *flags, agent=agent, proposer=LEARNER))
    return out, json.loads((out / "result.json").read_text()), done.stdout


@pytest.fixture
def compare(project):
    def run(after, *flags, status=0, agent=AGENT):
        folders = [project.new_path("side") / "triage" for _ in range(2)]
        for folder, text in zip(folders, (SKILL + RULES, after), strict=True):
            folder.mkdir(parents=True)
            (folder / "SKILL.md").write_text(text)
        given = "--dataset-path", project.cases, "--agent-cmd", agent
        return evolve("compare", *folders, *given, *flags, status=status).output

    return run


def test_a_pull_request_says_what_changed_and_shows_a_case_before_the_statistics(project):
    out, result, _ = searched(project, "--repeats", 1)
    page = (out / "pull_request.md").read_text()
    example = result["explanation"]["example"]

    assert "goes to" in page.splitlines()[0] and not result["suggestion"]
    assert page.index("What went wrong") < page.index(example["request"]) < page.index("Verdict")
    assert int(example["request"].split()[4]) < 8
    assert f"{example['request'].split()[0]} goes to {example['after']}\n" in RULES


def test_an_unproven_edit_is_a_suggestion_that_can_be_installed_and_undone(project):
    project.write_cases(cases(holdout=3))
    before = snapshot(project.repo, skip=[".git"])

    out, result, said = searched(project, "--repeats", 1)

    assert (result["verdict"], result["suggestion"], project.branches()) == ("unproven", True, [])
    assert f"evolve apply {shlex.quote(str(out))} --unproven" in said
    assert "--unproven" in evolve("apply", out, status=2).output
    assert snapshot(project.repo, skip=[".git"]) == before
    evolve("apply", out, "--unproven")
    assert project.skill.read_bytes() == (out / "candidate/SKILL.md").read_bytes() != SKILL.encode()
    assert json.loads(evolve("history", "--json").stdout)[0]["proven"] is False
    evolve("rollback", "triage")
    assert snapshot(project.repo, skip=[".git"]) == before


def test_resume_does_not_roll_a_failed_rollout_or_a_verdict_again(project):
    project.write_cases(cases(holdout=6))
    lucky = project.folder / "lucky"
    is_new = 'grep -q goes "$EVOLVE_CANDIDATE/SKILL.md"'
    crash = f"read -r a b c d n e; {is_new} && [ $n = 0017 ] && [ ! -e {lucky} ] && exit 1"
    out, first, _ = searched(project, "--repeats", 1, agent=f'{crash}; echo "$a" | ({AGENT})')
    lucky.touch()

    evolve("resume", out, "--max-rollouts", 5)

    again = json.loads((out / "result.json").read_text())
    assert first["proof"]["failed_rollouts"] == 1
    assert (again["verdict"], again["proof"]) == (first["verdict"], first["proof"])


def test_a_comparison_names_a_broken_case_and_calls_a_collapse_a_collapse(project, compare):
    project.write_cases([row | {"id": row["expected"]} for row in cases(0, 0, 4)])
    one_less = SKILL + RULES.replace("glass goes to south\n", "")

    compare(one_less, agent="exit 1", status=1)
    said = compare(one_less)

    assert "allowance" not in said  # The failed comparison was no try.
    assert "Now failing: south. It passed 6 of 6 runs before, 0 after.\n" in said
    assert "cannot be seen" in said and "proposer" not in said
    assert "collapse: 4 of the 4" in compare(SKILL, status=3)
    compare(one_less, "--fail-on", "unproven", "--repeats", 1, status=3)
    assert "proposer" not in compare(SKILL + RULES, "--fail-on", "unproven")
    compare(SKILL, "--max-rollouts", 3, status=1)


def test_three_broken_cases_of_seven_fail_a_comparison(project, compare):
    project.write_cases([case(number) for number in (0, 1, 2, 3, 4, 5, 9)])
    wood = next(line for line in RULES.splitlines(keepends=True) if line.startswith("wood"))
    assert "collapse: 3 of the 7" in compare(SKILL + RULES.replace(wood, ""), status=3)


def test_a_version_that_often_crashes_the_agent_is_blocked_for_good(project, compare):
    project.write_cases(cases(0, 0, 8))
    mended, out = project.folder / "mended", project.new_path("out")
    agent = f'grep -q Crash "$EVOLVE_CANDIDATE/SKILL.md" && ! [ -e {mended} ] && exit 1; {AGENT}'

    said = compare(f"{SKILL}{RULES}Crash.\n", "--repeats", 1, "--out", out, agent=agent, status=3)
    mended.touch()

    assert "8 of 8 rollouts failed with the change, and 0 without it" in said
    assert "blocked" in project.evolve("resume", out, status=3).stdout


def test_a_dearer_rollout_is_told_beside_the_verdict(project, compare):
    project.write_cases(cases(0, 0, 4))
    cost = 'grep -q Think "$EVOLVE_CANDIDATE/SKILL.md" && c=0.04 || c=0.01'
    agent = f"""{cost}; echo "{{\\"cost_usd\\": $c}}" > "$EVOLVE_TRACE"; {AGENT}"""

    said = compare(f"{SKILL}{RULES}Think hard.\n", "--repeats", 1, agent=agent)

    assert "A rollout now costs 4.0 times as much." in said


def test_a_dry_run_plans_to_its_limit(project, monkeypatch):
    project.write_cases(cases(40, 20, 60))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    model = "--eval-model", "openai/priced", "--price", "openai/priced=300,1500", "--agent", "dspy"

    def plan(*limit):
        flags = *model, *limit, "--dry-run", "--json"
        return json.loads(evolve(*project.skill_arguments(*flags, agent=None)).stdout)

    ample, tight, none = (plan("--max-rollouts", limit) for limit in (900, 150, 20))
    assert ample["rollouts"] > 150 >= tight["rollouts"] and tight["proposals"] > 0
    assert ample["smallest_gain"] < tight["smallest_gain"]
    assert (none["smallest_gain"], none["rollouts"]) == (None, 0)
    assert 1 < plan("--max-cost", 3)["cost_usd"] <= 3
