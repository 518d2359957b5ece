"""Put a proven candidate on a branch of its own, and open its pull request."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from evolution.domain.candidate import Candidate, Origin, Target
from evolution.domain.errors import InputError, RunError
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.system import checkout
from evolution.system.forge import Forge, PullRequest
from evolution.system.git import git_text, try_git

_COMMIT = Row[str]("commit")


def make_branch(
    journal: Journal, started_at: str, target: Target, winner: Candidate, message: str
) -> str | None:
    """The branch's name, or None for a target outside git. Safe to repeat."""
    origin = target.origin
    if origin.commit is None:
        return None
    commit = _COMMIT.once(
        journal, lambda: checkout.commit(origin, target.base, winner, message), winner.id
    )
    stem = f"evolve/{slug(target.name)}-{started_at}"
    for name in itertools.chain([stem], (f"{stem}-{n}" for n in range(2, 100))):
        # The empty old value makes git refuse to move a branch that exists.
        status, _, errors = try_git(origin.root, "update-ref", f"refs/heads/{name}", commit, "")
        missing, holds, _ = try_git(origin.root, "rev-parse", "--verify", f"refs/heads/{name}")
        if holds.decode().strip() == commit:
            return name
        if status and missing:
            break
    raise RunError(f"Cannot make the branch {stem}: {errors}")


def slug(name: str) -> str:
    """A name that is safe in a branch and in a file name."""
    return re.sub(r"[^\w]+", "-", name).strip("-")[:60] or "target"


def is_ancestor(root: Path, commit: str, of: str) -> bool:
    return try_git(root, "merge-base", "--is-ancestor", commit, of)[0] == 0


class Publisher:
    """Opens the pull request for a target's branch. Whatever would stop that shows on creation."""

    def __init__(self, origin: Origin, name: str) -> None:
        if origin.commit is None:
            raise InputError(f"--open-pr needs {name} to be committed in a git repository.")
        self._origin, self._name = origin, name
        self._forge = Forge(origin.root)
        self._base = self._forge.base_branch()
        if not is_ancestor(origin.root, origin.commit, self._forge.fetch(self._base)):
            raise InputError(
                f"Your HEAD has commits that {self._base} of {self._forge.name} lacks, and the "
                "pull request would carry them too. Push them first, or leave out --open-pr."
            )

    def require_access(self, *, may_fork: bool) -> None:
        self._forge.require_access(self._base, str(self._origin.commit), may_fork=may_fork)

    def rival(self, branch: str | None = None) -> PullRequest | None:
        """Another run's open pull request for the same target."""
        prefix = f"evolve/{slug(self._name)}-"
        ours = re.compile(rf"{re.escape(prefix)}\d{{8}}-\d{{6}}(-\d+)?")
        pulls = self._forge.open_pulls(prefix)
        return next((p for p in pulls if ours.fullmatch(p.branch) and p.branch != branch), None)

    def publish(
        self, branch: str, changed: Sequence[str], title: str, body: str
    ) -> PullRequest | str:
        """The pull request, or why there is none."""
        origin = self._origin
        if rival := self.rival(branch):
            return (
                f"No pull request was opened, since one for {self._name} is still open: {rival.url}"
            )
        tip, paths = self._forge.fetch(self._base), [origin.prefix + name for name in changed]
        if moved := git_text(
            origin.root, "diff", "--name-only", str(origin.commit), tip, "--", *paths
        ):
            return (
                f"No pull request was opened, since {self._base} has moved: "
                f"{moved.splitlines()[0]} is no longer the text that the proof started from. "
                "Pull, and run again."
            )
        return self._forge.propose(branch, self._base, title, body)
