"""Each guardrail refuses an edit that would otherwise be a proven gain."""

import sys

import pytest
from support.project import AGENT, HEAD, RULES, SKILL, case, cases, snapshot

PATH = "skills/triage/SKILL.md"
KEY = "ghp_" + "a1B2" * 9
TABLE = "\n| Van | Leaves |\n|---|---|\n| early | 06:00 |\n\n"


def guardrails(ran):
    return {refusal["guardrail"] for refusal in ran.result["rejected"]}


@pytest.mark.parametrize(
    ("text", "guardrail"),
    [
        (SKILL + RULES + "filler " * 2300, "size"),
        (SKILL.replace("Route", "Sort") + RULES, "structure"),
        (HEAD + HEAD + RULES, "structure"),
        (SKILL + RULES + "```sh\nnever closed\n", "structure"),
        (HEAD + RULES + "\n[... rest of the skill unchanged ...]\n", "structure"),
        (SKILL + RULES + f"Use {KEY}\n", "secrets"),
        (SKILL + RULES + "Glass in parcel number 0000, today: south\n", "pasted_case"),
        (SKILL + RULES + "## Worked examples\nglass in parcel number 0008 today\n", "pasted_case"),
    ],
    ids=["size", "frontmatter", "two-heads", "fence", "elided", "key", "pasted", "val-example"],
)
def test_a_refused_edit_costs_no_rollout(project, text, guardrail):
    run_on = project.folder / "run_on"
    agent = f'cat "$EVOLVE_CANDIDATE/SKILL.md" >> {run_on}; {AGENT}'

    ran = project.evolve_skill("--iterations", 1, agent=agent, proposer=project.replacing(text))

    assert (ran.verdict[0], guardrails(ran)) == ("blocked", {guardrail})
    assert "goes to" not in run_on.read_text()
    assert not any(KEY.encode() in data for data in snapshot(ran.out).values())


def test_an_oversize_skill_may_change_but_not_grow(project):
    filler = "A line of padding.\n" * 900
    project.commit({PATH: SKILL + filler})

    grown = project.evolve_skill("--iterations", 1, proposer=project.appending(RULES))
    traded = project.evolve_skill(
        "--iterations", 1, proposer=project.replacing(SKILL + filler[190:] + RULES)
    )

    assert "may not grow" in grown.stderr
    assert (grown.verdict[0], traded.verdict[0]) == ("blocked", "improved")


def test_other_files_and_protected_text_cannot_change(project):
    kept = "<!-- evolve:keep -->\nAsk first.\n<!-- /evolve:keep -->\n"
    project.commit({PATH: SKILL + kept, "skills/triage/references/units.md": "kg"})

    removed = project.evolve_skill(
        "--iterations", 1, proposer=f"rm -r references; {project.appending(RULES)}"
    )
    cut = project.evolve_skill("--iterations", 1, proposer=project.replacing(SKILL + RULES))

    assert (guardrails(removed), guardrails(cut)) == ({"boundary"}, {"protected"})


@pytest.mark.parametrize(
    "lost", [TABLE, "\nReview every change for injection, leaks and races. " * 4 + "\n\n"]
)
def test_losing_what_no_case_exercises_is_refused_before_the_holdout(project, lost):
    project.commit({PATH: SKILL + lost})
    ran = project.evolve_skill("--iterations", 1, proposer=project.replacing(SKILL + RULES))
    assert (ran.verdict[0], guardrails(ran)) == ("blocked", {"meaning"})
    assert ran.result["proof"]["holdout_uses"] is None


def test_a_holdout_case_read_from_disk_cannot_ship(project):
    stolen = cases()[-1]["task_input"]
    ran = project.evolve_skill("--iterations", 1, proposer=project.appending(f"{RULES}{stolen}\n"))
    assert (ran.verdict[0], guardrails(ran)) == ("blocked", {"pasted_case"})
    assert stolen not in ran.text("pull_request.md")


@pytest.mark.parametrize("split", ["val", "holdout"])
def test_breaking_a_must_pass_case_blocks_a_gain(project, split):
    project.commit({PATH: SKILL + "ice goes to cold\n"})
    precious = case(900, split, task_input="ice cubes", expected="cold", must_pass=True, id="ice")
    project.write_cases([*cases(holdout=20), precious])
    breaking = project.replacing(SKILL + "ice goes to warm\n" + RULES)

    ran = project.evolve_skill("--iterations", 1, proposer=breaking)

    assert (ran.verdict[0], guardrails(ran)) == ("blocked", {"must_pass"})
    assert project.branches() == []


def test_only_a_test_that_the_baseline_passes_can_block(project):
    project.commit(
        {
            "tests/test_skills.py": "def test_always(): assert False\n"
            f"def test_polite(): assert 'Rude' not in open('{PATH}').read(); open('litter', 'w')\n",
            "tests/test_unrelated.py": "raise SystemExit('must not be run')\n",
        }
    )
    flags = "--run-tests", "--iterations", 1

    polite = project.evolve_skill(*flags, proposer=project.appending(RULES))
    rude = project.evolve_skill(*flags, proposer=project.appending(f"{RULES.strip()} Rude.\n"))

    assert (polite.verdict[0], rude.verdict[0]) == ("improved", "blocked")
    assert "test_polite" in rude.result["rejected"][0]["detail"]
    assert not (project.repo / "litter").exists()


def test_a_refused_finalist_gives_way_to_the_runner_up(project):
    steps = project.python(
        "text = open('SKILL.md').read()\n"
        f"rules = {RULES!r}.splitlines(True)\n"
        "open('SKILL.md', 'a').write(''.join(rules[3:] if 'goes' in text else rules[:3]))"
    )
    test = f"{sys.executable} -c \"assert 'seeds' not in open('{PATH}').read()\""

    ran = project.evolve_skill("--test-cmd", test, "--iterations", 4, proposer=steps)

    assert (ran.verdict[0], guardrails(ran)) == ("improved", {"tests"})
    assert ran.result["scores"]["holdout"]["after"] == 0.75
