"""Read from the user's repository and add objects to it, never touching its files or index."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.system.committed import indirect_files
from evolution.system.folders import LITTER, scratch_folder, write_candidate
from evolution.system.git import EXECUTABLE, PLAIN, git, git_text, try_git

NO_HOOKS = "-c", "core.hooksPath=/dev/null"
TOOL_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "evolution"), ("EMAIL", "evolution@localhost"))
}


def repository_of(folder: Path) -> Origin | None:
    """The repository that holds `folder`, pinned at its HEAD. None if it has no commit."""
    status, output, errors = try_git(folder, "rev-parse", "--show-toplevel", "HEAD^{commit}")
    if "dubious ownership" in errors:
        raise InputError(f"git will not read {folder}:\n{errors}")
    if status:
        return None
    root, commit = output.decode().splitlines()
    inside = folder.resolve().relative_to(Path(root).resolve()).as_posix()
    return Origin(Path(root), commit, "" if inside == "." else f"{inside}/")


def has_uncommitted_changes(origin: Origin, paths: Sequence[str]) -> bool:
    wanted = [origin.prefix + path for path in paths]
    return bool(git(origin.root, "status", "--porcelain", "--", *wanted))


def ignored_files(origin: Origin) -> list[str]:
    """Below the prefix: the user's agent has them, and no commit does."""
    listing = "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    names = git_text(origin.root / origin.prefix, *listing).split("\0")
    return [name for name in names if name and not LITTER.intersection(name.split("/"))]


def commit(origin: Origin, base: Candidate, candidate: Candidate, message: str) -> str:
    """A commit on top of the origin's that holds the candidate's exact bytes. No ref moves."""
    assert origin.commit
    with scratch_folder() as scratch:
        env = {"GIT_INDEX_FILE": str(scratch / "index")} | _identity(origin.root)
        git(origin.root, "read-tree", origin.commit, env=env)
        _stage(origin, candidate, candidate.changed_from(base), scratch, env)
        tree = git_text(origin.root, "write-tree", env=env)
        (scratch / "message").write_bytes(message.encode())
        parent_and_message = ("-p", origin.commit, "-F", str(scratch / "message"))
        return git_text(origin.root, "commit-tree", tree, *parent_and_message, env=env)


def patch(prefix: str, base: Candidate, candidate: Candidate) -> bytes:
    """The change, as `git apply` takes it."""
    changed = candidate.changed_from(base)
    if not changed:
        return b""
    with scratch_folder() as scratch:
        env = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        git(scratch, "init", "-q", "--template=", env=env)
        trees = []
        for version in (base, candidate):
            _stage(Origin(scratch, prefix=prefix), version, changed, scratch, env)
            trees.append(git_text(scratch, "write-tree", env=env))
        return git(scratch, "diff-tree", "-p", "--binary", *trees, env=env)


@contextmanager
def scratch_checkout(origin: Origin, base: Candidate, candidate: Candidate) -> Iterator[Path]:
    """The whole repository with the candidate in it. Outside git, the candidate alone."""
    with scratch_folder() as scratch:
        folder = scratch / re.sub(r"[^\w.-]", "_", origin.root.name or "repo")
        if origin.commit is None:
            write_candidate(candidate, folder)
        else:
            # A worktree would leave records in the user's .git; a shared clone leaves none.
            git(scratch, "clone", "-q", "--shared", "--no-checkout", str(origin.root), str(folder))
            git(folder, "remote", "remove", "origin")
            detach = *NO_HOOKS, "checkout", "-q", "--detach", origin.commit
            git(folder, *detach, env={"GIT_LFS_SKIP_SMUDGE": "1"})
            # A clone has neither the user's filters and large files, nor their submodules.
            write_candidate(indirect_files(origin), folder)
            _lay_over(folder, origin.prefix, base, candidate)
        yield folder


def borrowed_objects(folder: Path) -> list[Path]:
    """The folders of other repositories that git must read to work in this scratch checkout."""
    lines = git_text(folder, "count-objects", "-v").splitlines()
    return [Path(line.partition(": ")[2]) for line in lines if line.startswith("alternate: ")]


def _lay_over(root: Path, prefix: str, base: Candidate, candidate: Candidate) -> None:
    """Unchanged files too: a comparison's base need not be what is committed."""
    for name in {*base.files, *candidate.files}:
        path = root / prefix / name
        for folder in reversed(path.relative_to(root).parents):
            if (root / folder).is_symlink():  # It may lead out of the checkout.
                (root / folder).unlink()
        path.unlink(missing_ok=True)
    write_candidate(candidate, root / prefix)


def _stage(
    origin: Origin, candidate: Candidate, names: list[str], scratch: Path, env: dict[str, str]
) -> None:
    for name in names:
        path = origin.prefix + name
        if name not in candidate.files:
            git(origin.root, "update-index", "--force-remove", "--", path, env=env)
            continue
        (scratch / "blob").write_bytes(candidate.files[name])
        # --no-filters: autocrlf and clean filters would ship other bytes than were scored.
        blob = git_text(origin.root, "hash-object", "-w", "--no-filters", str(scratch / "blob"))
        mode = EXECUTABLE if name in candidate.executable else PLAIN
        git(origin.root, "update-index", "--add", "--cacheinfo", mode, blob, path, env=env)


def _identity(root: Path) -> dict[str, str]:
    if all(try_git(root, "var", f"GIT_{who}_IDENT")[0] == 0 for who in ("AUTHOR", "COMMITTER")):
        return {}
    return TOOL_IDENTITY
