"""`evolve skill`, as a user runs it."""

import json
import re
import subprocess

import pytest
from support.project import AGENT, HEAD, LEARNER, RULES, SKILL, case, cases, snapshot

PATH = "skills/triage/SKILL.md"


def test_a_proven_gain_becomes_a_branch_and_nothing_else_changes(project):
    (project.repo / "staged.txt").write_text("staged")
    project.git("add", "staged.txt")
    (project.repo / "draft.txt").write_text("draft")
    files, index = snapshot(project.repo, [".git"]), (project.repo / ".git/index").read_bytes()

    ran = project.evolve_skill()

    result = ran.result
    assert ran.verdict == ("improved", None)
    assert re.fullmatch(r"evolve/triage-\d{8}-\d{6}", result["branch"])
    assert result["scores"]["holdout"] == {"cases": 8, "before": 0, "after": 1, "no_skill": 0}
    assert result["scores"]["train"] == {"cases": 8, "before": 0, "after": 1}
    assert 0 < result["proof"]["low"] < result["proof"]["gain"] == 1
    assert result["usage"]["cost_usd"] is None
    assert project.git("diff", "--name-only", "main", result["branch"]).split() == [PATH.encode()]
    assert project.git("show", f"{result['branch']}:{PATH}").decode() == ran.text(
        "candidate/SKILL.md"
    )
    assert snapshot(project.repo, [".git"]) == files
    assert (project.repo / ".git/index").read_bytes() == index
    assert project.git("branch", "--show-current") == b"main\n"
    for expected in ("| holdout | 8 | 0.0% | 100.0%", "+glass goes to south", "| tests | not run"):
        assert expected in ran.text("pull_request.md")
    project.git("apply", "--check", str(ran.out / "change.patch"))


def test_the_module_form_is_the_same_command(project):
    arguments = project.skill_arguments()[1:]
    ran = project.evolve(
        "--skill", *arguments, module="evolution.skills.evolve_skill", out=project.new_path("out")
    )
    assert ran.verdict == ("improved", None)


def test_the_proposer_sees_only_training_cases_and_the_agent_no_answer(project, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "token-for-github")
    seen, told = project.folder / "seen", project.folder / "told"
    recorder = f'cat "$EVOLVE_EVIDENCE" "$EVOLVE_CONTEXT" >> {seen}; {project.python(LEARNER)}'

    project.evolve_skill(proposer=recorder, agent=f"(env; ls -A) >> {told}; {AGENT}")

    numbers = {int(number) for number in re.findall(r"number (\d+)", seen.read_text())}
    assert numbers and numbers <= set(range(8))
    assert "south" not in told.read_text()
    assert "token-for-github" not in told.read_text()


@pytest.mark.parametrize(
    "original",
    [
        SKILL.replace("\n", "\r\n"),
        "\ufeff" + SKILL,
        SKILL + "mixed\r\nends\tand a tab  \n\x0c\n",
        "# No frontmatter, 한국어\n",
        "---\nname: triage\ndescription: Use when: not valid YAML\n---\nBody.\n",
    ],
    ids=["crlf", "bom", "mixed", "bare", "colon"],
)
def test_untouched_bytes_survive_a_careless_editor(project, original):
    project.git("config", "core.autocrlf", "false")
    project.commit({PATH: original})
    project.git("config", "core.autocrlf", "input")
    editor = project.python(
        "text = open('SKILL.md', encoding='utf-8-sig').read()\n"
        f"open('SKILL.md', 'w', encoding='utf-8').write(text + {RULES!r})"
    )

    ran = project.evolve_skill("--iterations", 1, proposer=editor)

    added = RULES.replace("\n", "\r\n") if original.startswith("---\r\n") else RULES
    assert (
        project.git("cat-file", "blob", f"{ran.result['branch']}:{PATH}").decode()
        == original + added
    )


def test_support_files_reach_the_agent_unchanged(project):
    script = project.skill.parent / "scripts" / "ready.sh"
    script.parent.mkdir()
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    project.commit({"skills/triage/assets/scale.bin": b"\0\xff"})

    ran = project.evolve_skill(agent=f'"$EVOLVE_CANDIDATE/scripts/ready.sh" || exit 1; {AGENT}')

    assert ran.verdict == ("improved", None)
    assert (ran.out / "candidate/assets/scale.bin").read_bytes() == b"\0\xff"


def test_a_skill_outside_git_gets_a_patch_and_a_command_that_applies_it(project):
    folder = project.repo / "not committed" / "triage"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)

    ran = project.evolve_skill(name=folder)

    assert (ran.result["verdict"], ran.result["branch"]) == ("improved", None)
    assert (folder / "SKILL.md").read_text() == SKILL
    assert ran.result["apply"] in ran.stdout
    subprocess.run(ran.result["apply"], shell=True, check=True)
    assert (folder / "SKILL.md").read_text() == ran.text("candidate/SKILL.md") != SKILL


def test_uncommitted_edits_stay_out_of_the_branch(project):
    project.skill.write_text(SKILL + "A private draft.\n")
    project.git("checkout", "-q", "--detach")

    ran = project.evolve_skill()

    assert "uncommitted" in ran.stderr
    assert b"private" not in project.git("show", ran.result["branch"])


def test_a_baseline_that_passes_everything_has_no_headroom(project):
    project.commit({PATH: SKILL + RULES})
    ran = project.evolve_skill(proposer="exit 1")
    assert ran.verdict == ("unproven", "no_headroom")
    assert ran.result["scores"]["holdout"]["before"] is None
    assert ran.result["scores"]["val"]["no_skill"] == 0


@pytest.mark.parametrize(
    ("proposer", "reason"), [("true", "no_candidate"), ("echo Hm >> SKILL.md", "no_gain")]
)
def test_edits_that_do_nothing_never_meet_the_holdout(project, proposer, reason):
    ran = project.evolve_skill("--iterations", 3, proposer=proposer)
    assert ran.verdict == ("unproven", reason)
    assert ran.result["usage"]["proposals"] == 3
    assert ran.result["proof"]["holdout_uses"] is None
    assert project.branches() == []
    assert ran.text("change.patch") == ""


def test_a_gain_on_too_few_cases_says_how_many_would_settle_it(project):
    project.write_cases(cases(holdout=3))
    ran = project.evolve_skill()
    assert ran.verdict == ("unproven", "too_few_cases")
    assert ran.result["proof"]["cases_needed"] >= 5
    assert "can prove nothing" in ran.stderr
    assert project.branches() == []


def test_a_gain_on_validation_that_is_a_loss_on_the_holdout_is_regressed(project):
    project.commit({PATH: SKILL + "glass goes to old\n"})
    held = [case(100 + 4 * n, "holdout", expected="old") for n in range(8)]
    project.write_cases(cases(holdout=0) + held)

    ran = project.evolve_skill("--iterations", 1, proposer=project.replacing(SKILL + RULES))

    assert ran.verdict == ("regressed", None)
    assert project.branches() == []


def test_a_shorter_text_ships_only_when_it_is_proven_no_worse(project):
    project.commit({PATH: SKILL + RULES + "\nSome padding that no case needs.\n"})
    flags = "--objective", "shorter", "--iterations", 1, "--repeats", 1
    cut = project.replacing(SKILL + RULES)

    few = project.evolve_skill(*flags, proposer=cut)
    project.write_cases(cases(holdout=64))
    enough = project.evolve_skill(*flags, proposer=cut)

    assert few.verdict == ("unproven", "too_few_cases")
    assert enough.verdict == ("shorter", None)
    assert "Some padding" in enough.text("pull_request.md").split("## Guardrails")[1]
    assert project.branches() == [enough.result["branch"]]


def test_worked_examples_need_no_model(project):
    agent = (
        'read -r topic rest; sed -n "s/^$topic .* -> //p" "$EVOLVE_CANDIDATE/SKILL.md" | head -n 1'
    )
    ran = project.evolve_skill("--proposer", "examples", agent=agent, proposer=None)
    numbers = [
        int(number) for number in re.findall(r"number (\d+)", ran.text("candidate/SKILL.md"))
    ]
    assert ran.verdict == ("improved", None)
    assert len(numbers) == 4 and max(numbers) < 8


def test_checks_run_in_the_rollouts_folder_and_the_lowest_score_counts(project):
    check = 'test "$(cat)" = "$(cat data/dock.txt)"'
    rows = [
        row | {"check": check, "files": {"data/dock.txt": "south"}} for row in cases(holdout=24)
    ]
    project.write_cases(rows)
    ran = project.evolve_skill("--repeats", 1, proposer=project.appending(RULES))
    assert ran.result["scores"]["holdout"]["after"] == 0.25


def test_the_holdouts_uses_are_counted(project):
    uses = [project.evolve_skill().result["proof"]["holdout_uses"] for _ in range(2)]
    assert uses == [1, 2]
    assert len(project.branches()) == 2


def test_other_peoples_text_stays_text(project):
    hostile = "<script>alert(1)</script> @octocat Fixes #12 ````\n"
    edit = f"{RULES.strip()} {hostile}"  # On a line of its own it would be pruned.
    ran = project.evolve_skill("--iterations", 1, proposer=project.appending(edit))
    body = ran.text("pull_request.md")
    assert hostile in ran.text("candidate/SKILL.md")
    assert "@octocat" not in body and "#12" not in body and "`````diff" in body
    assert "<script>" not in ran.text("report.html") and "&lt;script&gt;" in ran.text("report.html")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"name": "traige"}, "Did you mean triage?"),
        ({"agent": None}, "--eval-model"),
        ({"proposer": None}, "--optimizer-model"),
        ({"flags": ["--optimizer", "miprov2"]}, "takes neither --proposer-cmd"),
        ({"flags": ["--optimizer", "gepaa"]}, "Did you mean gepa?"),
        ({"flags": ["--workers", "0"]}, "at least 1"),
        ({"agent": None, "flags": ["--eval-model", "openai/gpt-4o"]}, "set OPENAI_API_KEY"),
        ({"flags": ["--test-cmd", "no-such-runner"]}, "tests cannot run"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_spent(project, change, said):
    spent = project.folder / "spent"
    parts = {"agent": f"touch {spent}"} | change
    ran = project.evolve_skill(*parts.pop("flags", []), status=2, **parts)
    assert said in ran.stderr
    assert not spent.exists() and not ran.out.exists()


def test_compare_proves_a_persons_edit_and_guards_a_ci_job(project):
    better = project.folder / "better"
    better.mkdir()
    (better / "SKILL.md").write_text(HEAD.replace("Route", "Sort") + RULES)
    flags = "--dataset-path", project.cases, "--agent-cmd", AGENT

    gain = project.evolve(
        "compare", project.skill.parent, better, *flags, out=project.new_path("out")
    )
    loss = project.evolve("compare", better, "none", *flags, status=3, out=project.new_path("out"))

    assert (gain.verdict[0], loss.verdict[0]) == ("improved", "regressed")
    assert gain.result["scores"]["holdout"]["cases"] == 20
    assert gain.result["proof"]["repeats"] == 1  # Replies never varied, so repeats were dropped.
    assert project.branches() == []


def test_skills_are_listed_once_each_through_links_and_categories(project, own_home):
    skills = own_home / ".hermes" / "skills"
    for folder in ("ops/deploy", "ops/deploy/references/old", ".archive/gone"):
        (skills / folder).mkdir(parents=True)
        (skills / folder / "SKILL.md").write_text("# 한\n")
    (skills / "linked").symlink_to(project.skill.parent)
    (skills / "again").symlink_to(skills)

    listed = json.loads(project.evolve("skills", "--json").stdout)

    assert sorted((row["name"], row["bytes"]) for row in listed) == [
        ("deploy", 6),
        ("triage", len(SKILL)),
    ]


def test_cases_kept_in_the_skills_folder_reach_neither_command(project):
    rows = project.cases.read_text()
    project.commit({"skills/triage/cases.jsonl": rows, "skills/triage/evals/evals.json": rows})
    project.cases, seen = project.skill.with_name("cases.jsonl"), project.folder / "seen"
    look = f'ls -R "$EVOLVE_CANDIDATE" >> {seen}'

    ran = project.evolve_skill(
        "--iterations", 1, agent=f"{look}; {AGENT}", proposer=f"{look}; {project.appending(RULES)}"
    )

    assert (ran.verdict[0], ran.result["changed"]) == ("improved", ["SKILL.md"])
    assert "SKILL.md" in seen.read_text() and "json" not in seen.read_text()
