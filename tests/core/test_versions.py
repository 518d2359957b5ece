import json

import pytest
from click.testing import CliRunner

from evolution.cli.main import main
from evolution.core import pr_builder
from evolution.core.changes import install, versions
from evolution.domain.candidate import Candidate, Origin
from evolution.store.ledger import Ledger
from evolution.system import checkout
from evolution.system.folders import write_candidate
from evolution.system.git import git
from evolution.system.text_files import TextFiles

OLD = {"prompt.md": "Be brief.\n", "memory/a.md": "one\n"}
NEW = {"prompt.md": "Be kind.\n", "memory/a.md": "one\ntwo\n", "memory/b.md": "three\n"}


def candidate(files):
    return Candidate({name: text.encode() for name, text in files.items()})


def evolve(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def history(name):
    rows = json.loads(evolve("history", name, "--json"))
    return [(row["version"], row["parent"], row["state"]) for row in rows]


def record(name, origin, old, new, out):
    """The ledger's row for a proven change, as a run leaves it."""
    base, best = candidate(old), candidate(new)
    commit = origin.commit and checkout.commit(origin, base, best, "Improve")
    branch = commit and f"evolve/{pr_builder.slug(name)}"
    if branch:
        git(origin.root, "branch", branch, commit)
    write_candidate(best, out / "candidate")
    facts = {"verdict": "improved", "optimizer": "race", "summary": "A gain.", "out": str(out)}
    facts |= {"base": base.id, "candidate": best.id, "commit": commit, "branch": branch}
    Ledger(f"files:{name}").record_run(
        best.id,
        origin=origin,
        files=versions.digests(base, best),
        change=versions.change_of(base, best),
        **facts,
    )
    return branch


@pytest.fixture
def merged(project, tmp_path):
    project.commit(OLD)
    project.git("merge", record("all", checkout.repository_of(project.repo), OLD, NEW, tmp_path))
    return project


def roll_back(project, *arguments):
    project.git("merge", evolve("rollback", *arguments).split()[2])


def on_disk(folder):
    return {name: (folder / name).read_text() for name in NEW if (folder / name).exists()}


def test_a_folder_is_rolled_back_alone_and_then_the_rest(merged):
    merged.commit({"prompt.md": "Be kind, said a person.\n"})
    roll_back(merged, "memory")

    assert on_disk(merged.repo) == OLD | {"prompt.md": "Be kind, said a person.\n"}
    assert history("memory") == [(1, None, "rolled back")]
    assert history("prompt.md") == history("files:all") == [(1, None, "merged")]
    assert "Rolled back alone: memory/a.md, memory/b.md" in evolve("history", "all")
    assert "no version that is merged" in evolve("rollback", "memory", status=2)

    merged.commit({"prompt.md": NEW["prompt.md"]})
    roll_back(merged, "all")
    assert on_disk(merged.repo) == OLD
    assert history("all") == [(1, None, "rolled back")]


def test_each_file_counts_its_own_versions_across_targets(merged, tmp_path, monkeypatch):
    later = {"prompt.md": NEW["prompt.md"]}, {"prompt.md": "Be kind.\nBe quick.\n"}
    record("prompt.md", checkout.repository_of(merged.repo), *later, tmp_path / "second")

    assert history("prompt.md") == [(1, None, "merged"), (2, 1, "proposed")]
    monkeypatch.chdir(merged.repo / "memory")
    assert history("a.md") == [(1, None, "merged")]
    assert "nor a path" in evolve("history", "c.md", status=2)


def test_a_text_that_was_rolled_back_alone_is_not_offered_again(merged):
    roll_back(merged, "prompt.md")
    history("all")
    now = NEW | {"prompt.md": OLD["prompt.md"]}
    target = TextFiles(kind="files", name="all", origin=Origin(merged.repo), base=candidate(now))

    assert versions.review_check(target, candidate(NEW)).status == "failed"
    assert versions.review_check(target, candidate(now | {"prompt.md": "x"})).status == "passed"


def test_outside_git_one_file_comes_back_from_the_backup(tmp_path):
    folder = tmp_path / "agent"
    write_candidate(candidate(OLD), folder)
    record("all", Origin(folder), OLD, NEW, tmp_path / "out")
    (run,) = Ledger("files:all").runs()
    install.apply(run, tmp_path / "out")

    evolve("rollback", folder / "prompt.md")
    assert on_disk(folder) == NEW | {"prompt.md": OLD["prompt.md"]}
    evolve("rollback", "all")
    assert on_disk(folder) == OLD
    assert history("all") == [(1, None, "rolled back")]

    install.apply(run, tmp_path / "out")
    assert (on_disk(folder), history("all")) == (NEW, [(1, None, "merged")])
    evolve("rollback", "all")
    assert on_disk(folder) == OLD


@pytest.mark.parametrize("text", ["{}", "[]", '{"run": "a", "target": "b", "origin": 3}', "{"])
def test_a_result_that_is_not_ours_is_refused(tmp_path, text):
    (tmp_path / "result.json").write_text(text)
    assert "holds no finished run" in evolve("apply", tmp_path, status=2)
