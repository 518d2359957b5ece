"""Install a version that has no branch, and take any version back."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from evolution.core.changes.versions import Version, current_bytes, digest, versions_of
from evolution.core.pr_builder import slug
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.store.ledger import Ledger
from evolution.store.runs import result_in
from evolution.system import checkout
from evolution.system.folders import state_home, write_atomically
from evolution.system.git import git, git_text, try_git

_LACKS = "The ledger in {} lacks this run. Set EVOLUTION_HOME as it was."


def version_in(out: Path) -> Version:
    result = result_in(out)
    for version in versions_of(result["target"]):
        if version.run["run"] == result["run"]:
            return replace(version, run=version.run | {"out": str(out)})  # It may have been moved.
    if result["verdict"] in ("improved", "shorter") and result["optimizer"]:
        raise InputError(_LACKS.format(state_home()))
    raise InputError(
        f"{out} holds no proven change to install. Its verdict is {result['verdict']}."
    )


def install_suggestion(out: Path) -> tuple[Version, Path]:
    """It has no branch, so in git too it is written over the files. Also returns the backup."""
    result = result_in(out)
    runs = (run for run in Ledger(result["target"]).runs() if run["run"] == result["run"])
    if (run := next(runs, None)) is None:
        raise InputError(_LACKS.format(state_home()))
    folder = Path(result["origin"]["root"], result["origin"]["prefix"])
    origin = {"root": str(folder), "commit": None, "prefix": ""}
    facts = {"origin": origin, "installed_at": time.time(), "out": str(out), "undone": []}
    unlisted = Version(
        target=result["target"], number=0, parent=None, state="proposed", since=0, run=run | facts
    )
    backup = apply(unlisted)
    Ledger(result["target"]).record_run(result["run"], **facts)
    return version_in(out), backup


def apply(version: Version) -> Path:
    """Write the proven bytes over the target's files. Returns the folder of the backup."""
    if version.origin.commit:
        raise InputError(
            f"This result is in git. Merge its branch instead: {version.run['branch']}"
        )
    backup = _backup_folder(version)
    _swap(version, Path(version.run["out"]) / "candidate", "before", "after", backup)
    version.mark("merged", seen_here=True)
    return backup


def restore(version: Version, only: Sequence[str] = ()) -> None:
    """Undo `apply`, for all its files or only some."""
    files = version.run["files"]
    chosen = {name: files[name] for name in only or files if name not in version.undone}
    part = replace(version, run=version.run | {"files": chosen})
    _swap(part, _backup_folder(version), "after", "before", None)
    undone = [*version.undone, *chosen]
    version.mark("rolled back" if len(undone) == len(files) else version.state, undone=undone)


def revert_branch(version: Version, only: Sequence[str] = ()) -> str:
    """A branch off HEAD that reverts the version, or only some of its files. No file changes."""
    head = checkout.repository_of(version.origin.root) if version.origin.root.is_dir() else None
    if head is None:
        raise InputError(f"{version.origin.root} is no longer a git repository.")
    is_part = 0 < len(only) < len(version.run["files"])
    name = slug(only[0] if is_part else version.target.partition(":")[2])
    branch = f"evolve/rollback-{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    nothing, commit = Candidate({}), version.run["commit"]
    with checkout.scratch_checkout(Origin(head.root, head.commit), nothing, nothing) as folder:
        paths = [version.origin.prefix + name for name in only]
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
    reverts = version.run.get("reverts", {}) | dict.fromkeys(only, made)
    version.mark(version.state, **{"reverts": reverts} if is_part else {"revert": made})
    return branch


def _part_of(folder: Path, commit: str, paths: Sequence[str]) -> str:
    """A commit that makes the same change to these paths, and no other."""
    env = checkout.TOOL_IDENTITY | {"GIT_INDEX_FILE": str(folder / ".git" / "part")}
    git(folder, "read-tree", f"{commit}^", env=env)
    git(folder, "reset", "-q", commit, "--", *paths, env=env)
    tree = git_text(folder, "write-tree", env=env)
    return git_text(folder, "commit-tree", tree, "-p", f"{commit}^", "-m", "Part", env=env)


def _backup_folder(version: Version) -> Path:
    return state_home() / "backups" / version.run["run"]


def _swap(version: Version, source: Path, old: str, new: str, backup: Path | None) -> None:
    """Every file is checked before any is written."""
    root, files = version.origin.root, version.run["files"]
    wanted = {name: current_bytes(Origin(source), name) for name in files}
    for name, sides in files.items():
        found = digest(current_bytes(version.origin, name))
        if found == sides[new] != sides[old]:
            raise InputError(f"{root / name} already has that text. There is nothing to do.")
        if found != sides[old]:
            raise InputError(
                f"{root / name} has changed since, so nothing was written. Run the search again, "
                f"or copy what you want from {source}."
            )
        if digest(wanted[name]) != sides[new]:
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
            if "executable" in files[name]:
                mode, is_set = path.stat().st_mode, files[name]["executable"] == (new == "after")
                path.chmod(mode | 0o111 if is_set else mode & ~0o111)
