"""An edit breaks nothing that it did not mean to touch."""

import pytest
from support.bench import START, Bench
from support.project import RULES

from evolution.core.intact import invented_files
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import Case
from evolution.skills.target import SkillTarget
from evolution.text.secrets import scrub

EXAMPLE = "Send `Authorization: Bearer example-token-0000-1111-2222`\n"


@pytest.mark.parametrize(
    ("old", "new", "guardrail"),
    [
        ("", "See [the exceptions](references/exceptions.md).\n", "dead_link"),
        ("", "When in doubt, run `python scripts/decide.py`.\n", "dead_link"),
        ("", "For odd loads, see EXCEPTIONS.md.\n", "dead_link"),
        ("", 'Use <a href="docs/odd.html">the list</a>.\n', "dead_link"),
        ("Route $ARGUMENTS.\n", "Route it.\n", "placeholder"),
        ("Greet {name}.\n", "Greet {customer}.\n", "placeholder"),
        ("", scrub(EXAMPLE), "structure"),
    ],
)
def test_a_gain_that_breaks_something_else_is_refused(old, new, guardrail):
    ran = Bench(text=START + old, edit=lambda *_: START + new + RULES).run(iterations=1)
    assert {node.refusal.guardrail for node in ran.lab.history.nodes if node.refusal} == {guardrail}
    assert not ran.verdict.ships


def test_a_masked_example_keeps_its_bytes_and_an_old_dead_link_is_forgiven():
    text = START + EXAMPLE + "See [the rota](references/rota.md).\n"
    ran = Bench(text=text, edit=lambda text, _: scrub(text) + RULES).run(iterations=1)
    assert scrub(text) != text
    assert ran.verdict.ships and ran.text == text + RULES


def test_an_edit_may_name_a_file_that_a_case_has_or_that_the_agent_makes(tmp_path):
    target = SkillTarget("triage", Origin(tmp_path), Candidate({"SKILL.md": START.encode()}))
    text = START + "Read NOTES.md first. Save the result as assets/out.png.\n"
    edit = target.with_parts(target.base, dict.fromkeys(target.parts(target.base), text))

    assert not list(invented_files(target, [Case(task_input="Go", files={"NOTES.md": ""})], edit))
    [refusal] = invented_files(target, [Case(task_input="Go")], edit)
    assert "NOTES.md" in refusal.detail
