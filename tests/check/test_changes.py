import hashlib
import json
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support.checks import findings, kinds, prose, run, skill_text, write
from support.project import snapshot

from evolution.check.checking import check_all, since_last
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings

PARTS = {
    title: f"## {title}\n\n{prose(title, 8)}\n" for title in ("Steps", "Limits", "Safety", "Notes")
}
LINK = "Read [the map](references/map.md).\n\n"
WHOLE = skill_text("docks", LINK + "".join(PARTS.values()))
MAP = prose("map", 10)
FILES = {"SKILL.md": WHOLE, "references/map.md": MAP}
GUTTED = skill_text("docks", LINK + "Do your best.\n")
LOST = ("docks", "lost_content", "error")


def edit(folder, files):
    for name in [name for name, text in files.items() if text is None]:
        (folder / name).unlink()
    write(folder, {name: text for name, text in files.items() if text is not None})


@pytest.fixture
def docks(project):
    project.commit({f"skills/docks/{name}": text for name, text in FILES.items()})
    return project.repo / "skills/docks"


@pytest.fixture
def installed(own_home):
    write(own_home / ".hermes/skills/ops/docks", FILES)
    run(own_home / ".hermes/skills")
    return own_home / ".hermes/skills/ops/docks"


def last(skill, *flags):
    return findings(skill.parents[1], "--base", "last", *flags)


@pytest.mark.parametrize(
    ("files", "level"),
    [
        ({"SKILL.md": GUTTED}, "error"),
        ({"SKILL.md": skill_text("docks", LINK + "Lorem ipsum dolor sit amet. " * 99)}, "error"),
        ({"SKILL.md": "---\nname: docks\n---\n" + WHOLE.split("---\n")[2]}, "error"),
        ({"references/map.md": None, "SKILL.md": WHOLE.replace(LINK, "")}, "error"),
        ({"references/map.md": "To do.\n"}, "error"),
        ({"SKILL.md": None}, "error"),
        ({"SKILL.md": WHOLE.replace(PARTS["Safety"], "")}, "warning"),
        ({"SKILL.md": GUTTED, "references/all.md": "".join(PARTS.values())}, None),
        ({"references/map.md": None, "SKILL.md": WHOLE.replace(LINK, MAP)}, None),
        ({"SKILL.md": WHOLE.replace(PARTS["Notes"], "## Notes\n\n" + prose("new", 8))}, None),
        ({"SKILL.md": WHOLE.replace("\n", "\r\n")}, None),
    ],
)
def test_text_is_lost_only_if_it_was_neither_moved_nor_reworded(project, docks, files, level):
    edit(docks, files)

    found = kinds(project.repo, "--base", "HEAD")

    assert [kind[2] for kind in found if kind[1] == "lost_content"] == ([level] if level else [])
    assert level or not found


@pytest.mark.parametrize(
    ("file", "instead", "level"),
    [
        ("scripts/sort.py", prose("instead", 4), "warning"),
        ("scripts/sort.py", "", "error"),
        ("scripts/sort.py", prose("instead", 4) + "from scripts.sort import order", "error"),
        ("references/sort.md", prose("instead", 4), "error"),
    ],
)
def test_a_rewrite_may_retire_a_script_but_no_reference(project, docks, file, instead, level):
    before = {"SKILL.md": f"{WHOLE}Use {file}.", file: prose("sort", 20)}
    project.commit({f"skills/docks/{name}": text for name, text in before.items()})
    edit(docks, {"SKILL.md": WHOLE + instead, file: None})

    assert kinds(project.repo, "--base", "HEAD") == [("docks", "lost_content", level)]


def test_an_old_copy_excuses_a_cut_only_if_the_instructions_point_to_it(project, docks):
    project.commit({"skills/docks/AGENTS.md": WHOLE + "Compiled."})

    write(docks, {"SKILL.md": GUTTED})
    assert kinds(project.repo, "--base", "HEAD") == [LOST]
    write(docks, {"SKILL.md": GUTTED + "Read AGENTS.md."})
    assert kinds(project.repo, "--base", "HEAD") == []


def test_what_was_wrong_already_does_not_block_even_after_a_rename(project, docks):
    flawed = WHOLE + "See [this](gone.md).\n" + prose("long", 400)
    project.commit({"skills/docks/SKILL.md": flawed, "skills/bare/SKILL.md": "No header."})
    moved = docks.rename(docks.with_name("bays"))
    write(moved, {"SKILL.md": flawed.replace("name: docks", "name: bays") + "One more line.\n"})
    before = snapshot(project.repo)

    assert kinds(project.repo, "--base", "HEAD") == [("bays", "oversize", "warning")]
    assert snapshot(project.repo) == before

    write(project.repo, {"skills/new/SKILL.md": skill_text("new", "See [this](gone.md).")})
    assert ("new", "dead_link", "error") in kinds(project.repo, "--base", "HEAD")


def test_a_skill_that_is_renamed_and_gutted_at_once_has_lost_its_text(project, docks):
    moved = docks.rename(docks.with_name("bays"))
    write(moved, {"SKILL.md": GUTTED.replace("name: docks", "name: bays")})

    [found] = findings(project.repo, "--base", "HEAD")

    assert (found["skill"], found["finding"], found["level"]) == ("bays", *LOST[1:])
    assert "To undo it: delete skills/bays, then run: git" in found["detail"]


def test_a_deleted_file_breaks_the_untouched_skill_that_links_to_it(project, docks):
    project.commit({"skills/docks/SKILL.md": WHOLE + "[Rules](../../rules.md)", "rules.md": "Go."})
    (project.repo / "rules.md").unlink()

    assert kinds(project.repo, "--base", "HEAD") == [("docks", "dead_link", "error")]


def test_neither_ignored_files_nor_what_main_gained_count_against_a_branch(project, docks):
    project.git("branch", "work")
    project.commit({"skills/docks/references/later.md": prose("later")})
    project.git("checkout", "-q", "work")
    write(project.repo, {".gitignore": "mine/\n", "mine/own/SKILL.md": "No header."})

    assert findings(project.repo, "--base", "main") == []
    assert "fetch-depth" in run(project.repo, "--base", "origin/main", status=2).output


def test_a_cut_passes_once_it_is_accepted_and_can_be_undone(project, docks):
    project.git("tag", "start")
    project.commit({"skills/docks/SKILL.md": GUTTED})
    [found] = findings(project.repo, "--base", "start")
    passed = [("docks", "lost_content", "warning")]

    mistyped = run(project.repo, "--base", "start", "--accept", "dock", status=3)
    assert "--accept dock did nothing" in mistyped.stderr
    assert kinds(project.repo, "--base", "start", "--accept", "docks") == passed
    project.git("commit", "--allow-empty", "-m", "Cut\n\nEvolve-Accept: docks")
    assert kinds(project.repo, "--base", "start") == passed
    subprocess.run(shlex.split(found["detail"].partition("To undo it: ")[2]), check=True)
    assert findings(project.repo, "--base", "start") == []


def test_reports_for_ci_keep_a_users_text_as_text(project, docks, tmp_path, monkeypatch):
    title = "<b>|@ann %0A\x1b[2J ]]>"
    project.commit({"skills/docks/SKILL.md": WHOLE.replace("Safety", title)})
    write(docks, {"SKILL.md": GUTTED})
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.repo))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))

    shown = run(project.repo, "--base", "HEAD", "--junit", tmp_path / "a/b.xml", status=3).stdout

    [annotation] = [line for line in shown.splitlines() if line.lstrip().startswith("::")]
    assert annotation.startswith("::error file=skills/docks/SKILL.md,line=1,title=docks%3A lost")
    assert "%250A" in annotation and "\x1b" not in shown
    failure = ElementTree.parse(tmp_path / "a/b.xml").find(".//testcase[@name='docks']/failure")
    assert "<b>|@ann" in failure.text
    assert "&lt;b>\\|@\u200bann" in (tmp_path / "summary.md").read_text()
    assert findings(project.repo, "--base", "HEAD")  # Annotations leave the JSON whole.


def test_a_finding_stays_until_it_is_undone_or_accepted(installed):
    edit(installed, {"SKILL.md": GUTTED, "references/map.md": None, "stray.md": "New."})
    first = last(installed)
    run(installed.parents[1], status=3)

    assert {f["finding"] for f in first} == {"lost_content", "dead_link"}
    assert last(installed) == first

    command = shlex.split(first[0]["detail"].partition("to undo it: ")[2])
    aside = run(installed.parents[1], *command[2:]).output.split()[-1].rstrip(".")
    assert {str(k): v.decode() for k, v in snapshot(installed).items()} == FILES
    assert (installed / aside / "docks/SKILL.md").read_text() == GUTTED

    write(installed, {"SKILL.md": GUTTED})
    run(installed.parents[1])
    assert [f["level"] for f in last(installed)] == ["error"]
    assert last(installed, "--accept", "docks") == last(installed) == []


def test_the_base_moves_on_with_good_edits_but_small_cuts_add_up(installed):
    write(installed, {"SKILL.md": WHOLE + prose("more", 4), "references/new.md": prose("new")})
    assert last(installed) == []

    write(installed, {"SKILL.md": WHOLE.replace(PARTS["Notes"], "") + prose("more", 4)})
    assert [f["level"] for f in last(installed)] == ["warning"]
    write(installed, {"SKILL.md": WHOLE.replace(PARTS["Notes"], "")})
    assert [f["level"] for f in last(installed)] == ["error"]

    shutil.rmtree(installed)
    assert [f["level"] for f in last(installed)] == ["error"]
    run(installed.parents[1], "--undo", "docks")
    assert (installed / "references/new.md").read_text() == prose("new")


def test_hermess_ledger_says_who_and_gives_its_rollback_only_for_the_whole_change(installed):
    home = installed.parents[2]
    old, new = (hashlib.sha256(text.encode()).hexdigest() for text in (WHOLE, GUTTED))
    row = {"id": "3f9c1a7be042", "ts": "2099-01-02T09:14:03+00:00", "actor": "curator"}
    for side, digest in (("before", old), ("after", new)):
        row[side] = [{"path": str(installed / "SKILL.md"), "sha256": digest}]
    ledger = json.dumps(row | {"action": "patch", "skill": "docks"}) + '\n{"id": "to'
    write(home, {"skills/.curator_ledger.jsonl": ledger, f".curator_backups/blobs/{old}": WHOLE})

    write(installed, {"SKILL.md": GUTTED})
    [found] = last(installed)
    assert "Hermes's curator" in found["detail"]
    assert found["detail"].endswith("hermes curator rollback 3f9c1a7be042 -y")

    write(installed, {"SKILL.md": GUTTED + "By hand.\n"})
    [found] = last(installed)
    assert "outside Hermes's ledger" in found["detail"]
    assert found["detail"].endswith("--undo docks")


def test_a_harmless_edit_and_a_new_skill_are_told_with_who_made_them(installed):
    skills, rows = installed.parents[1], []
    for name, old, new in (("docks", WHOLE, WHOLE + "Be kind.\n"), ("bays", None, "No header.")):
        write(skills, {f"ops/{name}/SKILL.md": new})
        rows.append({"id": name, "ts": "2099-01-02T09:14:03Z", "actor": "agent", "action": "edit"})
        for side, text in (("before", old), ("after", new)):
            digest = text and hashlib.sha256(text.encode()).hexdigest()
            held = {"path": str(skills / f"ops/{name}/SKILL.md"), "sha256": digest}
            rows[-1][side] = [held] if text else []
    write(skills, {".curator_ledger.jsonl": "\n".join(map(json.dumps, rows))})

    changed, _, _, fault, *_ = run(skills, "--base", "last", status=3).stdout.splitlines()

    assert "bays (new) by the Hermes agent" in changed and "docks by the Hermes agent" in changed
    assert fault.endswith("--accept bays ; to undo it: hermes curator rollback bays -y")


def test_an_update_of_hermes_is_not_the_agents_edit(installed, monkeypatch):
    monkeypatch.chdir(installed.parents[3])
    checkout = installed.parents[2] / "hermes-agent"
    write(checkout, {"run_agent.py": "", **{f"skills/docks/{k}": v for k, v in FILES.items()}})
    check_all(Settings(), print)

    write(installed, {"SKILL.md": GUTTED})
    assert since_last(Settings(), Progress()).exit_status == 3
    write(checkout, {"skills/docks/SKILL.md": GUTTED})
    assert since_last(Settings(), Progress()).findings == []


def test_a_snapshot_that_cannot_be_read_is_named(installed, tmp_path):
    [stored] = tmp_path.glob("state/checks/*/snapshot.json")
    for text, cause in (('{"format": 2}', "newer release"), ("{", "damaged")):
        stored.write_text(text)
        assert cause in run(installed.parents[1], "--base", "last", status=2).output


def test_only_headings_are_named_as_lost_sections(docks):
    edit(docks, {"SKILL.md": skill_text("docks", "# Docks\n")})

    (lost,) = findings(docks.parents[1], "--base", "HEAD")

    assert "Sections gone: Steps, Limits, Safety, Notes." in lost["detail"]


def test_a_skill_that_hermes_copied_to_its_home_is_reported_once(own_home, monkeypatch):
    monkeypatch.chdir(own_home)
    home = own_home / ".hermes"
    write(home / "hermes-agent", {"run_agent.py": "", "model_tools.py": ""})
    for place in home, home / "hermes-agent":
        write(place / "skills", {"same/SKILL.md": "Bare.", "edited/SKILL.md": f"In {place.name}."})

    report = check_all(Settings(), print)

    told = {str(found.folder.relative_to(home.resolve())) for found in report.findings}
    assert told == {"skills/same", "skills/edited", "hermes-agent/skills/edited"}
    assert len(report.skills) == 3
