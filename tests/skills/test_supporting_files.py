"""The Markdown beside a SKILL.md evolves under the same guardrails, and nothing else there does."""

import pytest
from support.project import HEAD, RULES, SKILL
from support.runs import evolve

from evolution.core.guardrails import Guardrails
from evolution.core.meaning import meaning_check
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.settings import Settings
from evolution.skills.find import Skill
from evolution.skills.supporting import SupportingFiles, with_local_files
from evolution.skills.target import NO_SKILL, ComparedSkill, for_search, load

DOCKS = "references/docks.md"
FILES = {
    "SKILL.md": f"{SKILL}See [the docks]({DOCKS}).\n",
    DOCKS: "\ufeffFor $ARGUMENTS:\r\n",
    "scripts/route.sh": "true\n",
    "scripts/README.md": "How to run it.\n",
    "evals/answers.md": "south\n",
}
AGENT = f"""read -r topic rest
sed -n "s/^$topic goes to \\([a-z]*\\).*/\\1/p" "$EVOLVE_CANDIDATE/{DOCKS}\""""


@pytest.fixture
def project(project):
    (project.skill.parent / "shared.md").symlink_to("../../shared.md")
    project.commit({"shared.md": "Ours.\n"} | {f"skills/triage/{k}": v for k, v in FILES.items()})
    return project


def test_a_gain_in_a_reference_ships_in_the_branch_and_the_patch(project):
    edit = f"text = open({DOCKS!r}, encoding='utf-8-sig').read()\n"
    edit += f"open({DOCKS!r}, 'w').write(text + {RULES!r})"
    flags = {"repo": project.repo, "dataset_path": str(project.cases), "agent_cmd": AGENT}
    out = project.new_path("out")
    settings = Settings(**flags, proposer_cmd=project.python(edit), iterations=1, out=out)

    result = evolve("skill", "triage", {"skill": "triage"}, settings)

    assert result["verdict"] == "improved"
    shipped = project.git("show", f"{result['branch']}:skills/triage/{DOCKS}")
    assert shipped.decode() == FILES[DOCKS] + RULES.replace("\n", "\r\n")
    project.git("apply", str(out / "change.patch"))
    assert project.git("diff", result["branch"]) == b""


def test_each_guardrail_holds_for_the_other_files(project):
    loaded = load(Skill.at(project.skill), print)
    target = for_search(loaded, Settings(max_bytes=300), print, with_markdown=True)
    old, linking = FILES[DOCKS], FILES["SKILL.md"] + "And references/vans.md.\n"
    edits = [
        ({DOCKS: old + "More."}, None),
        ({"SKILL.md": linking, "references/vans.md": "Vans."}, None),
        ({"SKILL.md": linking}, "dead_link"),
        ({"NOTES.md": "What I did."}, "boundary"),
        ({"scripts/route.sh": "false"}, "boundary"),
        ({"scripts/README.md": "New."}, "boundary"),
        ({"evals/answers.md": "north"}, "boundary"),
        ({"shared.md": "Mine."}, "boundary"),
        ({DOCKS: old + "x" * 300}, "size"),
        ({"SKILL.md": FILES["SKILL.md"] + "x" * 300}, "size"),
        ({DOCKS: old + "```\n"}, "structure"),
        ({DOCKS: " "}, "structure"),
        ({DOCKS: "For it:"}, "placeholder"),
        ({DOCKS: old + "[Vans](vans.md)"}, "dead_link"),
        ({DOCKS: old + "ghp_" + "a1B2" * 9}, "secrets"),
    ]
    guardrails = Guardrails.for_search(target, [])

    for files, guardrail in edits:
        edited = target.base.with_files({name: text.encode() for name, text in files.items()})
        refusal = guardrails.first_refusal(edited)
        assert (refusal and refusal.guardrail) == guardrail, files
    assert guardrails.first_refusal(target.base.without([DOCKS])).guardrail == "boundary"
    assert list(target.parts(target.base)) == ["body", DOCKS]


LINK, LONG = "[Docks](references/docks.md)\n", "x" * 400


@pytest.mark.parametrize(
    ("before", "after", "refused", "warned"),
    [
        (SKILL + LONG, SKILL + LONG + "More.", [], 1),
        (SKILL, SKILL + LONG, ["size"], 0),
        (SKILL, SKILL.replace("description: Route parcels.\n", ""), ["structure"], 0),
        (SKILL, SKILL.removeprefix(HEAD), ["structure"], 0),
        (SKILL, SKILL + LINK, ["dead_link"], 0),
        (SKILL + LINK, SKILL + LINK + "More.", [], 0),
        (None, SKILL + LINK + LONG, [], 2),
        (SKILL, None, [], 0),
    ],
)
def test_a_persons_edit_is_blocked_only_for_what_it_breaks(
    tmp_path, before, after, refused, warned
):
    old, new = (Candidate({"SKILL.md": t.encode()}) if t else NO_SKILL for t in (before, after))
    target = ComparedSkill("triage", Origin(tmp_path), old, max_bytes=300)
    assert [refusal.guardrail for refusal in target.refusals(new)] == refused
    assert len(list(target.warnings(new))) == warned


def test_a_person_who_deletes_a_linked_file_is_blocked(tmp_path):
    old = Candidate({"SKILL.md": (SKILL + LINK).encode(), DOCKS: b"Docks."})
    target = ComparedSkill("triage", Origin(tmp_path), old)
    assert [refusal.guardrail for refusal in target.refusals(old.without([DOCKS]))] == ["dead_link"]


@pytest.mark.parametrize(("mark", "refused"), [("{owner}", False), ("$ARGUMENTS", True)])
def test_a_passage_that_moves_to_a_reference_is_not_lost(project, mark, refused):
    table = f"\n| Van | Leaves |\n|---|---|\n| early | 06:00, for {mark} |\n"
    project.commit({"skills/triage/SKILL.md": SKILL + table})
    loaded = load(Skill.at(project.skill), print)
    target = for_search(loaded, Settings(), print, with_markdown=True)
    cut = target.base.with_files({"SKILL.md": f"{SKILL}\nSee references/vans.md.\n".encode()})
    moved = cut.with_files({"references/vans.md": table.encode()})

    assert [meaning_check(target, c, [], False).status for c in (cut, moved)] == [
        "failed",
        "passed",
    ]
    assert bool(Guardrails.for_search(target, []).first_refusal(moved)) == refused


def test_both_arms_get_an_ignored_file_that_the_skill_names_unless_it_holds_a_key(project):
    names = "Read local/rota.md, local/login.txt and local/.env.\n"
    project.commit({".gitignore": "local/\n", "skills/triage/SKILL.md": SKILL + names})
    (local := project.skill.parent / "local").mkdir()
    key = "ghp_" + "a1B2" * 9
    for name, text in {"rota.md": "Six.", "login.txt": key, ".env": "A=1", "other.md": "x"}.items():
        (local / name).write_text(text)
    target = load(Skill.at(project.skill), print)

    base = with_local_files(target.origin, target.base, print)

    assert base.changed_from(target.base) == ["local/rota.md"]
    assert list(SupportingFiles.of(target.origin, base, Settings()).parts(base)) == [DOCKS]
