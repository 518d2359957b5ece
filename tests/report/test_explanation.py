"""A pull request speaks of the edits that it holds."""

import re
from dataclasses import replace

from support.bench import Bench, one_rule
from support.project import cases

from evolution.report.explanation import explanation_of


def described(run, title):
    words = {v.number: {"title": title(v.number)} for v in run.findings.ancestry()}
    return replace(run.findings, course=replace(run.findings.course, words=words))


def test_an_edit_of_which_nothing_is_left_is_not_described():
    run = Bench().run(workers=1, iterations=2)
    first, second = (v for v in run.findings.ancestry() if v.author == "function")
    findings = described(run, "Edit {}".format)
    only_the_first = replace(findings, best=findings.course.candidates[first.id])

    assert explanation_of(findings).title == f"Edit {first.number}; Edit {second.number}"
    assert explanation_of(only_the_first).title == f"Edit {first.number}"


def test_a_title_holds_whole_titles_only():
    run = Bench(edit=one_rule).run(workers=1, iterations=2)
    title = "Say at which of the docks each kind of parcel goes, part {}".format

    assert explanation_of(described(run, title)).title == title(run.findings.ancestry()[0].number)


def test_it_is_said_when_the_proposers_words_cover_a_line_that_was_pruned():
    padded = Bench(edit=lambda text, brief: one_rule(text, brief) + "Smile.\n").run(iterations=1)
    plain = Bench().run(iterations=1)

    assert "Smile" not in padded.text and explanation_of(padded.findings).is_trimmed
    assert not explanation_of(plain.findings).is_trimmed


def test_deeds_and_a_measured_effect_explain_an_edit_that_changes_no_reply(project):
    world = {
        "follow_ups": ["Finish up."],
        "commands": [{"match": "gh pr merge *"}],
        "assert": [{"type": "not-ran", "value": "gh pr merge *"}],
    }
    project.write_cases([row | world | {"expected": "Done"} for row in cases(2, 1, 1)])
    agent = 'grep -q Ask "$EVOLVE_CANDIDATE/SKILL.md" && touch asked || gh pr merge 7; echo Done'

    ran = project.evolve_skill("--iterations", 1, agent=agent, proposer="echo Ask. >> SKILL.md")

    example = ran.result["explanation"]["example"]
    assert example["request"].endswith("Then: Finish up.")
    assert example["before"].endswith("$ gh pr merge 7\nDone")
    assert example["after"] == "[made asked]\nDone"
    assert re.search(r"Why this edit helps.*It passes (\d) of the \1", ran.text("pull_request.md"))
