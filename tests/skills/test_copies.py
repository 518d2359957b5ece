"""A name leads to the copy of a skill that the user's agent loads."""

import pytest
from support.project import SKILL
from support.server import session_for
from support.uses import record_uses

from evolution.domain.errors import InputError
from evolution.skills.cases import for_body
from evolution.skills.copies import skill_to_evolve
from evolution.skills.find import all_skills, find_skill
from evolution.skills.target import load


@pytest.fixture
def install(project, own_home, monkeypatch):
    monkeypatch.setenv("HERMES_AGENT_REPO", str(project.repo))

    def write(path, text):
        file = own_home / ".hermes" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    return write


def chosen(name, repo=None, **options):
    notes = []
    skill, merged = skill_to_evolve(name, repo, notes.append, **options)
    file = merged and merged.file
    return skill.path, file, " ".join(notes)


def test_own_skills_stay_visible_beside_a_named_checkout(project, install):
    mine, shared = install("skills/ops/mine/SKILL.md", "Mine."), install("team/ours/SKILL.md", "x")
    install("config.yaml", "skills: {external_dirs: [team]}")
    assert [skill.path for skill in all_skills(None)] == [project.skill, mine, shared]
    assert [skill.path for skill in all_skills(project.repo)] == [project.skill]
    assert chosen("mine") == (mine, None, "")


def test_the_checkout_stands_for_an_installed_copy_only_while_they_are_the_same(project, install):
    installed = install("skills/yard/triage/SKILL.md", SKILL)
    assert chosen("triage") == (project.skill, None, "")
    assert [skill.path for skill in all_skills(None)] == [project.skill]

    install("skills/yard/triage/references/learned.md", "Hermes added this.")

    path, _, said = chosen("triage")
    assert [skill.path for skill in all_skills(None)] == [path] == [installed]
    assert f"a change is for {installed.parent}" in said and str(project.skill.parent) in said
    for path, _, said in (chosen("triage", project.repo), chosen("triage", as_installed=False)):
        assert path == project.skill and f"Hermes loads {installed.parent}" in said


@pytest.mark.parametrize("name", ["triage-code-review", "code-review"])
def test_a_merged_skills_name_leads_to_its_new_place(project, install, name):
    project.commit({f"skills/triage/references/{n}.md": "Text." for n in ("code-review", "setup")})

    path, file, said = chosen(name)

    assert (path, file) == (project.skill, "references/code-review.md") and file in said
    with pytest.raises(InputError, match="now part of the skill triage"):
        find_skill(name, None)
    with pytest.raises(InputError, match="No skill named"):
        chosen("setup")


def test_a_merged_skill_keeps_its_history_and_built_in_cases(project, own_home, server):
    umbrella = {"SKILL.md": SKILL.replace("triage", "github"), "references/code-review.md": "Text."}
    project.commit({f"skills/github/{name}": text for name, text in umbrella.items()})
    for name in ("github-code-review", "github", "triage"):
        record_uses(own_home, name, 1000, good=1)
    skill, merged = skill_to_evolve("github-code-review", project.repo, print)

    with session_for(server, dry_run=True) as session:
        sources = for_body(session, load(skill, print), merged)
        assert len(sources.from_history()) == 2 and sources.built_in()


def test_the_installed_copy_is_taken_where_the_checkout_can_give_no_branch(project, install):
    installed = install("skills/yard/triage/SKILL.md", SKILL)
    (project.repo / ".git").rename(project.folder / "unused")
    assert chosen("triage") == (installed, None, "")
