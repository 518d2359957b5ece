"""GitHub, through PyGithub. Each write is safe to repeat after a lost reply. Nothing merges."""

import base64
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from evolution.domain.errors import InputError, RunError
from evolution.system.git import git_text, try_git
from evolution.system.github_api import (
    client,
    name_in,
    origin_url,
    patiently,
    repository_name,
    token,
)
from evolution.text import secrets
from evolution.text.lines import shorten

MAX_BODY_CHARS = 65_000
_MOST_LISTED = 300
_FINE_GRAINED = ("github_pat_", "ghs_", "ghu_")
"""Tokens that may be able to push and yet not to open a pull request, and do not say which."""
# GitHub makes a fork in the background, which can take four minutes.
_ONCE_FORKED = Retrying(
    retry=retry_if_exception_type(RunError),
    wait=wait_exponential(),
    stop=stop_after_attempt(9),
    reraise=True,
)
_OUTSIDERS = ("NONE", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "CONTRIBUTOR", "MANNEQUIN")


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    url: str
    branch: str


class Forge:
    """The repository that a checkout's pull requests go to."""

    def __init__(self, root: Path) -> None:
        self._root, self._token = root, token()
        if not self._token:
            raise InputError(
                "GitHub needs a token that may open pull requests. Set GITHUB_TOKEN, or log in "
                "with: gh auth login"
            )
        self.name, self._github = repository_name(root), client()
        try:
            self._repo = patiently(lambda: self._github.get_repo(self.name))
        except RunError as error:
            raise InputError(
                f"{error}\nCheck GITHUB_TOKEN, and that it can see {self.name}."
            ) from None

    def base_branch(self) -> str:
        """The one that is checked out, if the repository has it, and else the default."""
        here = git_text(self._root, "branch", "--show-current")
        return here if here and self._tip(here) else str(self._repo.default_branch)

    def fetch(self, branch: str) -> str:
        """The branch's newest commit. Its objects are fetched, and no ref moves."""
        tip = self._tip(branch)
        if tip is None:
            raise RunError(f"{self.name} has no branch {branch}. Push it first.")
        if try_git(self._root, "cat-file", "-e", tip)[0]:
            options = (
                "--no-tags",
                "--no-write-fetch-head",
                "--no-auto-gc",
                "--no-recurse-submodules",
            )
            self._git("fetch", self._url, *options, f"refs/heads/{branch}")
        return tip

    def require_access(self, base: str, commit: str, *, may_fork: bool) -> None:
        """Raises InputError unless a branch can be pushed and its pull request opened."""
        try:
            self._require_scope()
            if self._may_push:
                probe = f"{commit}:refs/heads/evolve/probe-{commit}"
                self._git("push", self._url, "--dry-run", "--no-verify", "--no-follow-tags", probe)
            elif may_fork:
                self._fork()
            if self._token.startswith(_FINE_GRAINED):
                self._try_to_open(base)
        except RunError as error:
            raise InputError(
                f"No pull request could be opened on {self.name}. {error}\nThe token needs to "
                "write contents and pull requests, or else to fork. Under Actions, also allow "
                "workflows to create pull requests. Or leave out --open-pr."
            ) from None

    def open_pulls(self, prefix: str) -> Iterator[PullRequest]:
        """Those whose branch begins so. In a very busy repository, of the older ones only those
        from its own branches and the user's."""
        newest = list(itertools.islice(self._every("pulls", state="open"), _MOST_LISTED))
        yield from (pull for pull in map(_summary, newest) if pull.branch.startswith(prefix))
        if len(newest) < _MOST_LISTED:
            return
        places = {self.name.partition("/")[0]: self._url}
        if not self._may_push:
            with suppress(RunError):  # There may be no fork yet.
                fork = patiently(self._own_fork)
                places[fork.owner.login] = fork.clone_url
        for owner, url in places.items():
            for line in self._git("ls-remote", url, f"refs/heads/{prefix}*").splitlines():
                branch = line.partition("refs/heads/")[2]
                pulls = self._pulls("open", head=f"{owner}:{branch}")
                yield from (pull for pull in pulls if pull.branch == branch)

    def propose(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Push the one branch, to a fork if the user cannot push, and open its pull request."""
        owner = self._push(branch)
        head = f"{owner}:{branch}" if owner else branch
        if len(body) > MAX_BODY_CHARS:
            body = body[:MAX_BODY_CHARS] + "\n\n(Cut short to fit.)"

        def find_or_create() -> PullRequest:
            # An earlier attempt may have worked though its reply was lost.
            return self._find(branch, owner) or _summary(
                self._repo.create_pull(base=base, head=head, title=title[:250], body=body)._rawData
            )

        try:
            # A forge may take a moment to learn of a branch that was just pushed.
            return patiently(find_or_create, also=404)
        except RunError:
            if found := self._find(branch, owner):
                return found
            raise

    def outcome(self, number: int) -> tuple[Literal["proposed", "merged", "refused"], list[str]]:
        """Its state, and what the repository's own people have said."""
        pull = patiently(lambda: self._repo.get_pull(number))
        remarks = [
            *self._every(f"issues/{number}/comments"),
            *self._every(f"pulls/{number}/reviews"),
        ]
        if pull._rawData.get("review_comments"):  # Gitea has no such list.
            remarks += self._every(f"pulls/{number}/comments")
        said = [
            r["body"]
            for r in remarks
            if r.get("body") and r.get("author_association") not in _OUTSIDERS
        ]
        comments = [shorten(secrets.scrub(text), 1000) for text in said[-10:]]
        if pull.state != "closed":
            return "proposed", comments
        return "merged" if pull.merged else "refused", comments

    @property
    def _url(self) -> str:
        """The user's own way to the repository, if `origin` is that."""
        origin = origin_url(self._root)
        is_other = origin and (name_in(origin) or self.name).lower() != self.name.lower()
        return origin if origin and not is_other else str(self._repo.clone_url)

    @property
    def _may_push(self) -> bool:
        permissions = self._repo._rawData.get("permissions") or {}
        # A workflow's token cannot fork, and is not a user whose permissions GitHub would list.
        return bool(permissions.get("push", True) or os.environ.get("GITHUB_ACTIONS"))

    def _require_scope(self) -> None:
        if self._repo._rawData.get("archived"):
            raise RunError("It is archived.")
        scopes = self._repo._headers.get("x-oauth-scopes")  # Only a classic token has them.
        if scopes is not None and not {"repo", "public_repo"} & set(re.findall(r"[\w:]+", scopes)):
            raise RunError("The token has neither the `repo` nor the `public_repo` scope.")

    def _try_to_open(self, base: str) -> None:
        """From a branch to itself, which never works. GitHub checks the token's rights first."""
        from github import GithubException

        def attempt() -> None:
            try:
                self._repo.create_pull(base=base, head=base, title="Is this allowed?", body="")
            except GithubException as error:
                if error.status != 422:
                    raise

        patiently(attempt)

    def _push(self, branch: str) -> str | None:
        """The fork's owner, if a fork was needed."""
        options = (
            "--no-follow-tags",
            "--no-recurse-submodules",
            f"refs/heads/{branch}:refs/heads/{branch}",
        )
        if self._may_push:
            self._git("push", self._url, *options)
            return None
        fork = self._fork()
        _ONCE_FORKED(self._git, "push", fork.clone_url, *options)
        return str(fork.owner.login)

    def _fork(self) -> Any:
        from github import GithubException

        def find_or_create() -> Any:
            try:
                return self._repo.create_fork()
            except GithubException as error:
                if error.status != 409:  # GitHub returns the fork that exists; Gitea objects.
                    raise
                return self._own_fork()

        return patiently(find_or_create)

    def _own_fork(self) -> Any:
        return self._github.get_repo(f"{self._github.get_user().login}/{self._repo.name}")

    def _find(self, branch: str, owner: str | None) -> PullRequest | None:
        head = f"{owner or self.name.partition('/')[0]}:{branch}"
        return next((pull for pull in self._pulls("all", head=head) if pull.branch == branch), None)

    def _pulls(self, state: str, **only: Any) -> list[PullRequest]:
        return [_summary(pull) for pull in self._every("pulls", state=state, **only)]

    def _every(self, path: str, **only: Any) -> Iterator[dict[str, Any]]:
        """By page number: PyGithub misreads Gitea's links, and would stop at 30 without a word."""
        ask, seen = self._github.requester.requestJsonAndCheck, set[object]()
        for number in itertools.count(1):
            query = only | {"per_page": 100, "page": number}
            _, page = patiently(partial(ask, "GET", f"/repos/{self.name}/{path}", query))
            fresh = {item.get("id") or item.get("number"): item for item in page or ()}
            if fresh.keys() <= seen:
                return
            yield from (item for key, item in fresh.items() if key not in seen)
            seen |= fresh.keys()

    def _tip(self, branch: str) -> str | None:
        listed = self._git("ls-remote", self._url, f"refs/heads/{branch}").split()
        return listed[0] if listed else None

    def _git(self, verb: str, url: str, *arguments: str) -> str:
        env: dict[str, str] = {}
        # The token goes only to GitHub's own host, and is never in an argument or a remote.
        ours = urlsplit(self._repo._rawData.get("clone_url") or "")
        if ours.scheme in ("http", "https") and urlsplit(url)[:2] == ours[:2]:
            login = base64.b64encode(f"x-access-token:{self._token}".encode()).decode()
            secrets.remember(login)
            key = f"http.{ours.scheme}://{ours.netloc}/.extraHeader"
            # The empty value clears a header that actions/checkout has stored.
            for number, value in enumerate(["", f"Authorization: Basic {login}"]):
                env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = "2"
        options = [word for word in arguments if word.startswith("--")]
        refs = [word for word in arguments if word not in options]
        return git_text(self._root, verb, *options, "--", url, *refs, env=env)


def _summary(pull: dict[str, Any]) -> PullRequest:
    return PullRequest(pull["number"], pull["html_url"], (pull.get("head") or {}).get("ref", ""))
