"""Each proven change of a target or of a path, and what became of it: a fold over the ledger."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from evolution.core.pr_builder import is_ancestor
from evolution.domain.candidate import Candidate, Origin, Target, label_of
from evolution.domain.case import fingerprint
from evolution.domain.check import CandidateCheck, Check
from evolution.domain.errors import InputError
from evolution.store.ledger import Ledger, Run, Sides, State
from evolution.system.git import git_text, try_git


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    """A target's label or, for the part of its change that lies there, a path."""
    number: int
    parent: int | None
    """The version that this one was made from. None for a text that a person wrote."""
    state: State
    run: Run
    files: Mapping[str, Sides]

    @property
    def since(self) -> float:
        return self.run.since or self.run.at

    @property
    def is_proven(self) -> bool:
        return not self.run.installed_at

    @property
    def is_unwanted(self) -> bool:
        return self.state in ("refused", "rolled back")

    @property
    def is_demo(self) -> bool:
        return self.run.origin.root.is_relative_to(self.run.out)

    @property
    def is_awaiting_review(self) -> bool:
        """To decline a change that has no pull request, delete its branch or its run's folder."""
        run, root = self.run, self.run.origin.root
        if self.state != "proposed" or run.pull_request:
            return self.state == "proposed"
        if run.branch:
            return root.is_dir() and bool(git_text(root, "branch", "--list", run.branch))
        return Path(run.out).exists()


def mark(run: Run, state: State, **facts: object) -> None:
    if state != run.state:
        facts |= {"state": state, "since": _took_effect(run) if state == "merged" else time.time()}
    if any(getattr(run, name) != value for name, value in facts.items()):
        Ledger(run.target).record_run(run.run, **facts)


def _took_effect(run: Run) -> float:
    """A merge may be noticed a week late, so its commit's date is used where there is one."""
    origin = run.origin
    if origin.commit and origin.root.is_dir():
        paths = [origin.prefix + name for name in run.files]
        log = git_text(origin.root, "log", "-1", "--first-parent", "--format=%ct", "--", *paths)
        if log and int(log) >= int(run.at):
            return max(float(log), run.at)
    return time.time()


def targets() -> list[str]:
    return sorted({run.target for run in Ledger().runs(unfinished=True)})


def versions_of(target: str) -> list[Version]:
    found: list[Version] = []
    for run in sorted(Ledger(target).runs(), key=lambda run: run.installed_at or run.at):
        if run.installed_at or run.found_a_gain:
            parent = max((v.number for v in found if v.run.candidate == run.base), default=None)
            found.append(Version(target, len(found) + 1, parent, run.state, run, run.files))
    return found


def versions_at(path: str) -> list[Version]:
    """Of one file or folder, whichever runs changed it and whatever else they changed.

    `path` starts at the current folder or, failing that, at the top of a repository.
    """
    runs = [version.run for label in targets() for version in versions_of(label)]
    place = Path(path).expanduser().resolve()
    if not any(_files_at(run, place) for run in runs):
        places = {r.origin.root / path for r in runs if _files_at(r, r.origin.root / path)}
        if len(places) > 1:
            listed = ", ".join(sorted(map(str, places)))
            raise InputError(f"{path} is in several repositories. Name one of: {listed}")
        place = next(iter(places), place)
    labels = {run.target for run in runs if _files_at(run, place)}
    found: list[Version] = []
    for run in sorted((v.run for label in labels for v in refresh(label)), key=lambda r: r.at):
        if files := _files_at(run, place):
            old = {sides.before for sides in run.files.values()} - {None}
            parents = (v.number for v in found if any(s.after in old for s in v.files.values()))
            state = "rolled back" if files.keys() <= set(run.undone) else run.state
            found.append(
                Version(path, len(found) + 1, max(parents, default=None), state, run, files)
            )
    return found


def _files_at(run: Run, place: Path) -> dict[str, Sides]:
    top = run.origin.root / run.origin.prefix
    return {name: sides for name, sides in run.files.items() if (top / name).is_relative_to(place)}


def refresh(target: str) -> list[Version]:
    """Notice merges and rollbacks in the files on this machine. Contacts nobody."""
    for version in versions_of(target):
        run, origin = version.run, version.run.origin
        old = {name: sides.before for name, sides in run.files.items()}
        new = {name: sides.after for name, sides in run.files.items()}
        # Until a merge on GitHub has been pulled, the old text here is no sign of a rollback.
        if run.state != "rolled back" and (run.seen_here or _holds(origin, run.commit, new)):
            undone = tuple(
                name
                for name in (old if len(old) > 1 else ())
                if name in run.undone or _holds(origin, run.reverts.get(name), {name: old[name]})
            )
            is_back = len(undone) == len(old) or _holds(origin, run.revert, old)
            mark(run, "rolled back" if is_back else "merged", seen_here=True, undone=undone)
        elif run.state == "proposed" and run.branch and origin.root.is_dir():
            mark(run, "proposed" if version.is_awaiting_review else "refused")
    return versions_of(target)


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def digests(base: Candidate, candidate: Candidate) -> dict[str, Sides]:
    modes = {name: name in candidate.executable for name in base.executable ^ candidate.executable}
    return {
        name: Sides(
            digest(base.files.get(name)), digest(candidate.files.get(name)), modes.get(name)
        )
        for name in candidate.changed_from(base)
    }


def change_of(base: Candidate, candidate: Candidate) -> str:
    """Equal for two edits that add and remove the same lines, wherever and in whatever order."""
    changes = []
    for name in candidate.changed_from(base):
        old, new = (_lines(side.files.get(name, b"")) for side in (base, candidate))
        changes.append([name, sorted(old - new), sorted(new - old)])
    return fingerprint(changes)


def review_gates(target: Target) -> list[CandidateCheck]:
    """None until a person has turned one of the target's changes down."""
    is_needed = any(v.is_unwanted or v.run.undone for v in refresh(label_of(target)))
    return [partial(review_check, target)] if is_needed else []


def review_check(target: Target, candidate: Candidate) -> Check:
    """A change that a person has turned down is not offered again."""
    # A skill of the same name in another folder is another skill, unless GitHub ties the two.
    own = [
        version
        for version in versions_of(label_of(target))
        if version.run.origin.root == target.origin.root or version.run.pull_request
    ]
    change, now = change_of(target.base, candidate), digests(target.base, candidate)
    if same := next((v for v in own if v.is_unwanted and v.run.change == change), None):
        return Check(
            "review", "failed", f"it is the change of version {same.number}, which was {same.state}"
        )
    for version in own:
        for name in now.keys() & version.run.undone:
            if now[name].after == version.files[name].after:
                return Check(
                    "review", "failed", f"it makes the change to {name} that was rolled back"
                )
    return Check("review", "passed", "it differs from each change that was refused or rolled back")


def review_comments(label: str) -> list[str]:
    return [text for version in versions_of(label) for text in version.run.comments][-10:]


def _lines(data: bytes) -> Counter[str]:
    lines = (" ".join(line.split()) for line in data.decode(errors="replace").split("\n"))
    return Counter(filter(None, lines))


def _holds(origin: Origin, commit: str | None, files: Mapping[str, str | None]) -> bool:
    """Whether the target now has the commit or, as after a squash, files with these digests."""
    if not origin.root.is_dir():
        return False
    # Looking at the version's own branch is no merge.
    if origin.commit and git_text(origin.root, "branch", "--show-current").startswith("evolve/"):
        return False
    if commit and is_ancestor(origin.root, commit, "HEAD"):
        return True
    return all(digest(current_bytes(origin, name)) == wanted for name, wanted in files.items())


def current_bytes(origin: Origin, name: str) -> bytes | None:
    """At HEAD in git, and else on disk."""
    if origin.commit:
        status, data, _ = try_git(origin.root, "cat-file", "blob", f"HEAD:{origin.prefix}{name}")
        return None if status else data
    path = origin.root / name
    return path.read_bytes() if path.is_file() else None
