"""`evolve skill --part description`."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.project import SKILL, case
from support.server import Say, session_for

from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import InputError
from evolution.skills.choosers import ModelChooser
from evolution.skills.description import describing
from evolution.skills.find import Skill
from evolution.skills.job import prepare
from evolution.skills.neighbours import listing_of
from evolution.skills.target import SkillTarget

BEFORE, AFTER = "\ufeff---\nname: triage\ndescription: ", "\n# Ours.\ntags: [a]\n---\nBody\n"
STYLES = [
    ("Route parcels.", ""),
    ('"Route # parcels."', "  # why"),
    ("'It''s for parcels.'", ""),
    ("Route parcels.", " # why"),
    (">-\n  Route\n\n  parcels.", ""),
    ("|\n  Route\n  # parcels.", ""),
    ("Route\n  parcels.", ""),
]


def target_of(text):
    return describing(SkillTarget("triage", None, Candidate({"SKILL.md": text.encode()})))


@given(st.sampled_from(STYLES), st.sampled_from(["\n", "\r\n"]), st.text().filter(str.split))
def test_any_text_is_written_back_as_valid_yaml_and_no_other_byte_changes(style, ending, new):
    before, old, after = (t.replace("\n", ending) for t in (BEFORE, style[0], style[1] + AFTER))
    target = target_of(before + old + after)
    assert target.with_parts(target.base, target.parts(target.base)) == target.base

    edited = target.with_parts(target.base, {"description": new})

    text = edited.files["SKILL.md"].decode()
    assert text.startswith(before) and text.endswith(after)
    fields = yaml.safe_load(text.removeprefix("\ufeff").removesuffix(f"---{ending}Body{ending}"))
    assert fields == {"name": "triage", "description": " ".join(new.split()), "tags": ["a"]}
    assert not list(target.refusals(edited))


@pytest.mark.parametrize(
    ("old", "new", "guardrail"),
    [
        ("the dock's", "a dock's", "boundary"),
        ("name: triage", "name: other", "boundary"),
        ("parcels.\n", "parcels.\nallowed-tools: Bash\n", "boundary"),
        ("Route parcels.", "x" * 1025, "size"),
        ("Route parcels.", "", "structure"),
        ("parcels.", "parcels, and glass.", "unseen"),
    ],
)
def test_a_commands_edit_beyond_the_description_is_refused(old, new, guardrail):
    target = target_of(SKILL)
    target.shown_chars = 10
    edited = target.adopt(target.base, Candidate({"SKILL.md": SKILL.replace(old, new).encode()}))
    assert [refusal.guardrail for refusal in target.refusals(edited)] == [guardrail]


def test_a_run_tunes_the_description_among_its_neighbours(project, server):
    def choose(request):
        wanted = re.search(rf"- (\w+): .*{request.user.split()[0]}", request.system)
        return Say(calls=[("skill_view", {"name": wanted[1]})]) if wanted else "No skill."

    server.models |= {"agent": choose, "writer": lambda request: "```\nRoute: glass, paint\n```"}
    project.commit({"skills/yard/timber/SKILL.md": "---\nname: timber\ndescription: wood\n---\n"})
    splits = ["train"] * 8 + ["val"] * 4 + ["holdout"] * 16
    rows = [case(n, split, should_trigger=n % 2 == 0) for n, split in enumerate(splits)]
    project.write_cases([*rows, case(99)])
    flags = [*server.flags(eval="agent", optimizer="writer"), "--part", "description"]

    ran = project.evolve_skill(*flags, "--iterations", 1, agent=None, proposer=None)

    assert ran.verdict == ("improved", None)
    holdout = ran.result["scores"]["holdout"]
    assert (holdout["cases"], holdout["after"]) == (16, 1) and 1 / 3 < holdout["before"] < 2 / 3
    assert ran.text("candidate/SKILL.md") == SKILL.replace(
        "Route parcels.", "'Route: glass, paint'"
    )
    assert all("- timber: wood" in request.system for request in server.to("agent"))
    assert "Left out: 1 case" in ran.stderr


@pytest.mark.parametrize(
    ("row", "part", "advice"),
    [
        (case(0), "description", "needs cases with `should_trigger`"),
        ({"task_input": "Glass?", "should_trigger": True}, "body", "--part description"),
    ],
)
def test_cases_for_the_other_part_are_refused_before_any_call(project, server, row, part, advice):
    project.write_cases([row])
    flags = {"repo": project.repo, "dataset_path": str(project.cases)}
    with session_for(server, **flags) as session, pytest.raises(InputError, match=advice):
        prepare(session, "triage", part)


def test_hermess_neighbours_are_those_that_the_user_has_switched_on(project, own_home):
    home = own_home / ".hermes"
    for path in ("skills/a/mine", "skills/off", "skills/b/triage", "../shared/extra"):
        (home / path).mkdir(parents=True)
        (home / path / "SKILL.md").write_text("Text.")
    (home / "config.yaml").write_text("skills: {disabled: ['off'], external_dirs: [~/shared]}")
    assert list(listing_of(Skill.at(project.skill), in_hermes=True).neighbours) == [
        "a/mine",
        "extra",
    ]
    assert not listing_of(Skill.at(project.skill), in_hermes=False).neighbours


def test_the_list_is_the_one_that_the_real_agent_shows(project, server):
    server.models["agent"] = lambda request: "No skill."
    project.commit(
        {
            "skills/triage/SKILL.md": SKILL.replace("---\n\n", "when_to_use: For crates.\n---\n"),
            "skills/wipe/SKILL.md": "---\ndescription: x\ndisable-model-invocation: true\n---\n",
            "skills/deploy/SKILL.md": "---\ndescription: x\n---\n",
            "skills/deploy/agents/openai.yaml": "policy: {allow_implicit_invocation: false}",
            "skills/rooms/SKILL.md": "---\ndescription: Book.\n---\n",
        }
    )
    listing = listing_of(Skill.at(project.skill), in_hermes=False)
    skill = Candidate({"SKILL.md": project.skill.read_bytes()})
    with session_for(server) as session:
        ModelChooser(session, listing, as_hermes=False)(Task("Glass?"), skill, project.folder)

    shown = server.to("agent")[0].system
    assert shown.endswith("\n\n- rooms: Book.\n- triage: Route parcels. - For crates.\n")
    with pytest.raises(InputError, match="never offered wipe"):
        listing_of(Skill.at(project.repo / "skills/wipe/SKILL.md"), in_hermes=False)
