"""Install a version that has no branch, and take any version back."""

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from evolution.core.changes.versions import Version, current_bytes, digest, mark, versions_of
from evolution.core.pr_builder import slug
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.store.ledger import Ledger, Run, Sides
from evolution.system import checkout
from evolution.system.folders import state_home, write_atomically
from evolution.system.git import git, git_text, try_git


def apply(result: Run, out: Path) -> Version:
    """Write the bytes in a run's folder, which may have been moved, over the target's files."""
    if not (result.found_a_gain or result.suggestion):
        raise InputError(
            f"{out} holds no proven change to install. Its verdict is {result.verdict}."
        )
    ledger = Ledger(result.target)
    if (run := next((run for run in ledger.runs() if run.run == result.run), None)) is None:
        raise InputError(
            f"The ledger in {state_home()} lacks this run. Set EVOLUTION_HOME as it was."
        )
    if result.origin.commit and not result.suggestion:
        raise InputError(f"This result is in git. Merge its branch instead: {run.branch}")
    # A suggestion has no branch, so in git too it is written over the files.
    origin = Origin(result.origin.root / result.origin.prefix)
    _swap(origin.root, run.files, out / "candidate", backup_folder(run))
    if result.suggestion:
        ledger.record_run(run.run, origin=origin, installed_at=time.time(), out=str(out))
    mark(replace(run, origin=origin), "merged", seen_here=True, undone=())
    return next(version for version in versions_of(run.target) if version.run.run == run.run)


def restore(version: Version) -> None:
    """Undo `apply`, for the version's files."""
    run = version.run
    back = {
        name: Sides(
            sides.after, sides.before, None if sides.executable is None else not sides.executable
        )
        for name, sides in version.files.items()
        if name not in run.undone
    }
    _swap(run.origin.root, back, backup_folder(run), None)
    undone = (*run.undone, *back)
    mark(run, "rolled back" if len(undone) == len(run.files) else run.state, undone=undone)


def revert_branch(version: Version) -> str:
    """A branch off HEAD that reverts the version's files. No file changes."""
    run, root, only = version.run, version.run.origin.root, list(version.files)
    if (head := checkout.repository_of(root) if root.is_dir() else None) is None:
        raise InputError(f"{root} is no longer a git repository.")
    is_part = len(only) < len(run.files)
    name = slug(only[0] if is_part else run.target.partition(":")[2])
    branch = f"evolve/rollback-{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    nothing, commit = Candidate({}), str(run.commit)
    with checkout.scratch_checkout(Origin(head.root, head.commit), nothing, nothing) as folder:
        paths = [run.origin.prefix + name for name in only]
        reverted = _part_of(folder, commit, paths) if is_part else commit
        revert = *checkout.NO_HOOKS, "revert", "--no-edit", reverted
        status, _, errors = try_git(folder, *revert, env=checkout.TOOL_IDENTITY)
        if status:
            raise InputError(
                "The change cannot be reverted cleanly at HEAD. Pull the merge first or, if "
                f"later edits overlap it, revert it yourself: git revert {commit}\n{errors}"
            )
        if is_part:  # The commit that git's own message names is in no branch.
            message = f"Roll back {', '.join(paths)}\n\nThis reverts part of commit {commit}."
            amend = *checkout.NO_HOOKS, "commit", "-q", "--amend", "-m", message
            git(folder, *amend, env=checkout.TOOL_IDENTITY)
        wanted = f"HEAD:refs/heads/{branch}"
        git(head.root, "fetch", "-q", "--no-write-fetch-head", str(folder), wanted)
        made = git_text(folder, "rev-parse", "HEAD")
    reverts = {**run.reverts, **dict.fromkeys(only, made)}
    mark(run, run.state, **{"reverts": reverts} if is_part else {"revert": made})
    return branch


def _part_of(folder: Path, commit: str, paths: Sequence[str]) -> str:
    """A commit that makes the same change to these paths, and no other."""
    env = checkout.TOOL_IDENTITY | {"GIT_INDEX_FILE": str(folder / ".git" / "part")}
    git(folder, "read-tree", f"{commit}^", env=env)
    git(folder, "reset", "-q", commit, "--", *paths, env=env)
    tree = git_text(folder, "write-tree", env=env)
    return git_text(folder, "commit-tree", tree, "-p", f"{commit}^", "-m", "Part", env=env)


def backup_folder(run: Run) -> Path:
    return state_home() / "backups" / run.run


def _swap(root: Path, files: Mapping[str, Sides], source: Path, backup: Path | None) -> None:
    """Every file is checked before any is written."""
    wanted = {name: current_bytes(Origin(source), name) for name in files}
    for name, sides in files.items():
        found = digest(current_bytes(Origin(root), name))
        if found == sides.after != sides.before:
            raise InputError(f"{root / name} already has that text. There is nothing to do.")
        if found != sides.before:
            raise InputError(
                f"{root / name} has changed since, so nothing was written. Run the search again, "
                f"or copy what you want from {source}."
            )
        if digest(wanted[name]) != sides.after:
            raise InputError(f"{source / name} is missing or was edited, so nothing was written.")
    for name, data in wanted.items():
        path = (root / name).resolve()
        if backup and path.exists():
            (backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, backup / name)
        if data is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, data)
            if (is_set := files[name].executable) is not None:
                mode = path.stat().st_mode
                path.chmod(mode | 0o111 if is_set else mode & ~0o111)
