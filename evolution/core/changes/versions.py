"""Each proven change of a target, and what became of it: a fold over the ledger."""

import hashlib
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from evolution.core.pr_builder import is_ancestor
from evolution.domain.candidate import Candidate, Origin, Target, label_of
from evolution.domain.case import fingerprint
from evolution.domain.check import CandidateCheck, Check
from evolution.store.ledger import Entry, Ledger, all_rows
from evolution.system.git import git_text, try_git

State = Literal["proposed", "merged", "refused", "rolled back"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Version:
    target: str
    number: int
    parent: int | None
    """The version that this one was made from. None for a text that a person wrote."""
    state: State
    since: float
    run: Entry

    @property
    def origin(self) -> Origin:
        stored = self.run["origin"]
        return Origin(Path(stored["root"]), stored["commit"], stored["prefix"])

    @property
    def is_proven(self) -> bool:
        """A suggestion becomes a version only when it is installed."""
        return not self.run.get("installed_at")

    @property
    def is_unwanted(self) -> bool:
        return self.state in ("refused", "rolled back")

    @property
    def undone(self) -> list[str]:
        """The files that were rolled back alone."""
        return list(self.run.get("undone", ()))

    @property
    def is_demo(self) -> bool:
        return self.origin.root.is_relative_to(self.run["out"])

    @property
    def is_awaiting_review(self) -> bool:
        """To decline a change that has no pull request, delete its branch or its run's folder."""
        if self.state != "proposed" or self.run.get("pull_request"):
            return self.state == "proposed"
        if branch := self.run["branch"]:
            root = self.origin.root
            return root.is_dir() and bool(git_text(root, "branch", "--list", branch))
        return Path(self.run["out"]).exists()

    def mark(self, state: State, **facts: object) -> None:
        if state != self.state:
            facts |= {
                "state": state,
                "since": self._took_effect() if state == "merged" else time.time(),
            }
        if any(self.run.get(name) != value for name, value in facts.items()):
            Ledger(self.target).record_run(self.run["run"], **facts)

    def _took_effect(self) -> float:
        """A merge may be noticed a week late, so its commit's date is used where there is one."""
        origin = self.origin
        if origin.commit and origin.root.is_dir():
            paths = [origin.prefix + name for name in self.run["files"]]
            log = git_text(origin.root, "log", "-1", "--first-parent", "--format=%ct", "--", *paths)
            if log and int(log) >= int(self.run["at"]):
                return float(max(int(log), self.run["at"]))
        return time.time()


def targets() -> list[str]:
    return sorted({row["target"] for row in all_rows("run")})


def versions_of(target: str) -> list[Version]:
    found: list[Version] = []
    for run in sorted(Ledger(target).runs(), key=lambda run: run.get("installed_at") or run["at"]):
        if run.get("installed_at") or (
            run["verdict"] in ("improved", "shorter") and run["optimizer"]
        ):
            parents = [
                version.number for version in found if version.run["candidate"] == run["base"]
            ]
            found.append(
                Version(
                    target=target,
                    number=len(found) + 1,
                    parent=max(parents, default=None),
                    state=run.get("state", "proposed"),
                    since=run.get("since") or run["at"],
                    run=run,
                )
            )
    return found


def refresh(target: str) -> list[Version]:
    """Notice merges and rollbacks in the files on this machine. Contacts nobody."""
    for version in versions_of(target):
        # Until a merge on GitHub has been pulled, the old text here is no sign of a rollback.
        was_here = version.run.get("seen_here") or _holds(version, "after", "commit")
        if was_here and version.state != "rolled back":
            undone = _undone_files(version)
            is_back = len(undone) == len(version.run["files"]) or _holds(
                version, "before", "revert"
            )
            version.mark("rolled back" if is_back else "merged", seen_here=True, undone=undone)
        elif (
            version.state == "proposed"
            and version.run["branch"]
            and version.origin.root.is_dir()
            and not version.is_awaiting_review
        ):
            version.mark("refused")
    return versions_of(target)


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def digests(base: Candidate, candidate: Candidate) -> dict[str, Entry]:
    """Of each changed file's two sides and, if its mode changed, whether it became executable."""
    files: dict[str, Entry] = {
        name: {"before": digest(base.files.get(name)), "after": digest(candidate.files.get(name))}
        for name in candidate.changed_from(base)
    }
    for name in files.keys() & (base.executable ^ candidate.executable):
        files[name]["executable"] = name in candidate.executable
    return files


def change_of(base: Candidate, candidate: Candidate) -> str:
    """Equal for two edits that add and remove the same lines, wherever and in whatever order."""
    changes = []
    for name in candidate.changed_from(base):
        old, new = (_lines(side.files.get(name, b"")) for side in (base, candidate))
        changes.append([name, sorted(old - new), sorted(new - old)])
    return fingerprint(changes)


def review_gates(target: Target) -> list[CandidateCheck]:
    """None until a person has turned one of the target's changes down."""
    is_needed = any(version.is_unwanted or version.undone for version in refresh(label_of(target)))
    return [partial(review_check, target)] if is_needed else []


def review_check(target: Target, candidate: Candidate) -> Check:
    """A change that a person has turned down is not offered again."""
    # A skill of the same name in another folder is another skill, unless GitHub ties the two.
    own = [
        version
        for version in versions_of(label_of(target))
        if version.origin.root == target.origin.root or version.run.get("pull_request")
    ]
    unwanted = [version for version in own if version.is_unwanted]
    change = change_of(target.base, candidate)
    if same := next((version for version in unwanted if version.run["change"] == change), None):
        return Check(
            "review", "failed", f"it is the change of version {same.number}, which was {same.state}"
        )
    for version in own:
        for name in set(version.undone).intersection(candidate.changed_from(target.base)):
            if digest(candidate.files.get(name)) == version.run["files"][name]["after"]:
                return Check(
                    "review", "failed", f"it makes the change to {name} that was rolled back"
                )
    return Check("review", "passed", "it differs from each change that was refused or rolled back")


def review_comments(label: str) -> list[str]:
    said = [text for version in versions_of(label) for text in version.run.get("comments", ())]
    return said[-10:]


def _lines(data: bytes) -> Counter[str]:
    lines = (" ".join(line.split()) for line in data.decode(errors="replace").split("\n"))
    return Counter(filter(None, lines))


def _undone_files(version: Version) -> list[str]:
    def is_undone(name: str, sides: Entry) -> bool:
        alone = {"files": {name: sides}, "revert": version.run.get("reverts", {}).get(name)}
        return _holds(replace(version, run=version.run | alone), "before", "revert")

    if len(files := version.run["files"].items()) == 1:
        return []
    return [name for name, sides in files if name in version.undone or is_undone(name, sides)]


def _holds(version: Version, side: str, commit_field: str) -> bool:
    """Whether the target now has the commit or, as after a squash, just that side's bytes."""
    origin, files = version.origin, version.run["files"]
    if not origin.root.is_dir():
        return False
    commit = version.run.get(commit_field)
    # Looking at the version's own branch is no merge.
    if origin.commit and git_text(origin.root, "branch", "--show-current").startswith("evolve/"):
        return False
    if commit and is_ancestor(origin.root, commit, "HEAD"):
        return True
    return all(digest(current_bytes(origin, name)) == sides[side] for name, sides in files.items())


def current_bytes(origin: Origin, name: str) -> bytes | None:
    """At HEAD in git, and else on disk."""
    if origin.commit:
        status, data, _ = try_git(origin.root, "cat-file", "blob", f"HEAD:{origin.prefix}{name}")
        return None if status else data
    path = origin.root / name
    return path.read_bytes() if path.is_file() else None
