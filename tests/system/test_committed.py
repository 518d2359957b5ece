"""A run gets the files that the user has, however git keeps them."""

import shutil

import pytest
from support.project import SKILL, Project
from support.server import session_for

from evolution.core.intact import uncommittable
from evolution.domain.errors import InputError
from evolution.skills.find import Skill
from evolution.skills.job import prepare_comparison
from evolution.skills.target import load
from evolution.system import checkout

TABLE, PATH = b"glass: south\n", "skills/triage/tables/docks.txt"


def loaded(project):
    return load(Skill.at(project.skill), lambda note: None)


def in_filter(project, pattern="*.txt"):
    for side in ("clean", "smudge"):
        project.git("config", f"filter.secret.{side}", "tr a-z n-za-m")
    project.commit({".gitattributes": f"{pattern} filter=secret\n", PATH: TABLE})


def in_lfs(project):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.txt filter=lfs -text\n", PATH: TABLE})


def in_submodule(project):
    (project.folder / "other").mkdir()
    other = Project(project.folder / "other")
    other.commit({"docks.txt": TABLE})
    add = "-c", "protocol.file.allow=always", "submodule", "add"
    project.git(*add, str(other.repo), "skills/triage/tables")
    project.commit({})


@pytest.mark.parametrize("keep", [in_filter, in_lfs, in_submodule])
def test_rollouts_and_gates_get_the_committed_file_itself(project, keep):
    keep(project)
    assert loaded(project).base.files["tables/docks.txt"] == TABLE
    (project.repo / PATH).write_text("Not committed.")

    target = loaded(project)

    assert target.base.files["tables/docks.txt"] == TABLE
    nothing = target.base.without(target.base.files)
    with checkout.scratch_checkout(target.origin, nothing, nothing) as folder:
        assert (folder / PATH).read_bytes() == TABLE
    edited = target.base.with_files({"tables/docks.txt": b"x", "SKILL.md": b"x"})
    assert [r.detail.split()[0] for r in uncommittable(target, edited)] == ["tables/docks.txt"]


def test_a_large_file_that_was_never_fetched_is_refused(project):
    in_lfs(project)
    (project.repo / PATH).write_bytes(project.git("show", f"HEAD:{PATH}"))
    with pytest.raises(InputError, match="lfs pull"):
        loaded(project)


def test_a_submodule_that_was_never_fetched_is_refused(project, server):
    in_submodule(project)
    project.git("submodule", "deinit", "--all", "--force")
    with pytest.raises(InputError, match="submodule update --init"):
        loaded(project)
    with session_for(server) as session, pytest.raises(InputError, match="submodule update"):
        prepare_comparison(session, str(project.skill), "none")


def test_an_encrypted_skill_gets_no_branch_that_would_hold_it_in_the_clear(project):
    in_filter(project, "*.md")
    project.commit({"skills/triage/SKILL.md": SKILL + "More.\n"})
    target = loaded(project)
    assert (target.origin.commit, target.base.files["SKILL.md"]) == (
        None,
        f"{SKILL}More.\n".encode(),
    )


def test_a_file_that_git_ignores_is_named_as_left_out(project):
    project.commit({".gitignore": "*.csv\n.DS_Store\n"})
    for name in ("rates.csv", ".DS_Store"):
        (project.skill.parent / name).write_bytes(TABLE)
    load(Skill.at(project.skill), (notes := []).append)
    assert [note.partition(", so")[0] for note in notes] == ["Git ignores rates.csv"]
