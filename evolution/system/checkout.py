"""Read from the user's repository and add objects to it, never touching its files or index."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError, RunError
from evolution.system.folders import LITTER, read_candidate, scratch_folder, write_candidate
from evolution.text.secrets import scrub

NO_HOOKS = "-c", "core.hooksPath=/dev/null"
TOOL_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "evolution"), ("EMAIL", "evolution@localhost"))
}
_LINK, _EXECUTABLE, _PLAIN = "120000", "100755", "100644"
# Variables that would point git at another repository, as inside a hook.
_UNSET = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"))


def git(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> bytes:
    status, output, errors = try_git(folder, *arguments, env=env)
    if status:
        raise RunError(f"git {arguments[0]} failed in {folder}: {scrub(errors)}")
    return output


def git_text(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    return git(folder, *arguments, env=env).decode(errors="replace").strip()


def try_git(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None
) -> tuple[int, bytes, str]:
    try:
        from git import Git
    except ImportError as error:
        raise InputError("git is not installed. Install it, and put it on PATH.") from error

    runner = Git(folder)
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_TERMINAL_PROMPT": "0"}
    unset = [word for name in _UNSET if name not in (env or {}) for word in ("-u", name)]
    return runner.execute(
        ["env", *unset, "git", "-c", "core.quotePath=false", *arguments],
        env=quiet | dict(env or {}),
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
    )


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


def read_committed(origin: Origin, paths: Sequence[str] = ()) -> Candidate:
    """The committed files below the origin's prefix, or only those below `paths`."""
    assert origin.commit
    wanted = [origin.prefix + path for path in paths] or [origin.prefix or "."]
    listing = git(origin.root, "ls-tree", "-r", "-z", origin.commit, "--", *wanted)
    files: dict[str, bytes] = {}
    executable = set()
    from git import Git

    reader = Git(origin.root)
    if "GIT_DIR" in os.environ:  # This reader cannot unset it.
        reader.update_environment(GIT_DIR=git_text(origin.root, "rev-parse", "--absolute-git-dir"))
    for entry in filter(None, listing.decode(errors="surrogateescape").split("\0")):
        facts, path = entry.split("\t", 1)
        mode, kind, blob = facts.split()
        name = path.removeprefix(origin.prefix)
        if kind != "blob" or LITTER.intersection(name.split("/")):
            continue
        if mode == _LINK:
            files |= _behind_link(origin.root / path, name)
            continue
        files[name] = reader.get_object_data(blob)[3]
        if mode == _EXECUTABLE:
            executable.add(name)
    reader.clear_cache()
    return Candidate(files, frozenset(executable))


@lru_cache(maxsize=1024)
def holds(origin: Origin, path: str) -> bool:
    """Whether the commit has a file or folder at this path from the repository's top."""
    return bool(try_git(origin.root, "ls-tree", str(origin.commit), "--", path)[1])


def has_uncommitted_changes(origin: Origin, paths: Sequence[str]) -> bool:
    wanted = [origin.prefix + path for path in paths]
    return bool(git(origin.root, "status", "--porcelain", "--", *wanted))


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
            git(folder, *NO_HOOKS, "checkout", "-q", "--detach", origin.commit)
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


def _behind_link(link: Path, name: str) -> dict[str, bytes]:
    if link.is_dir():
        return {posixpath.join(name, k): v for k, v in read_candidate(link).files.items()}
    return {name: link.read_bytes()} if link.is_file() else {}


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
        mode = _EXECUTABLE if name in candidate.executable else _PLAIN
        git(origin.root, "update-index", "--add", "--cacheinfo", mode, blob, path, env=env)


def _identity(root: Path) -> dict[str, str]:
    if all(try_git(root, "var", f"GIT_{who}_IDENT")[0] == 0 for who in ("AUTHOR", "COMMITTER")):
        return {}
    return TOOL_IDENTITY
