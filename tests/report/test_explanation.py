"""A pull request speaks of the edits that it holds."""

from dataclasses import replace

from support.bench import Bench, one_rule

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
