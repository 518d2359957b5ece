"""What every request to GitHub needs: the token, the client, the repository and the waiting."""

import math
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from tenacity import Retrying, retry_if_exception_type

from evolution.domain.errors import InputError, RunError
from evolution.system.git import try_git
from evolution.text import secrets
from evolution.text.lines import shorten

T = TypeVar("T")

_ATTEMPTS = 4
_RATE_LIMIT_WAIT_SECONDS, _MAX_WAIT_SECONDS = 60, 300


def token() -> str:
    """From the environment, else `gh`'s login for the same host. Empty if there is none."""
    found = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or _login_of_gh()
    secrets.remember(found)
    return found


def client() -> Any:
    from github import Auth, Github

    auth = Auth.Token(found) if (found := token()) else None
    # PyGithub's own retries repeat a POST, and then report the duplicate as the error.
    return Github(base_url=_address(), auth=auth, retry=None, seconds_between_requests=0)


def _address() -> str:
    return (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")


def _login_of_gh() -> str:
    host = (urlsplit(_address()).hostname or "").removeprefix("api.")
    try:
        asked = ["gh", "auth", "token", "--hostname", host]
        return subprocess.run(
            asked, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=True
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def patiently(call: Callable[[], T], also: int | None = None) -> T:
    """Retries what may pass, `also` that status, and waits as long as a rate limit asks."""
    from github import GithubException

    def wait(state: Any) -> float:
        return _wait_after(state.outcome.exception(), state.attempt_number, also)

    try:
        return Retrying(
            retry=retry_if_exception_type((GithubException, OSError)),
            wait=wait,
            stop=lambda s: s.attempt_number >= _ATTEMPTS or s.upcoming_sleep > _MAX_WAIT_SECONDS,
            reraise=True,
        )(call)
    except (GithubException, OSError) as error:
        minutes = _wait_after(error, 1, also) / 60
        later = f" Try again in {minutes:.0f} minutes." if 1 <= minutes < math.inf else ""
        raise RunError(f"GitHub: {shorten(secrets.scrub(str(error)), 500)}{later}") from None


def _wait_after(error: Exception, attempt: int, also: int | None) -> float:
    """Endless where no wait would help."""
    status = getattr(error, "status", None) or 500
    headers = getattr(error, "headers", None) or {}  # PyGithub gives their names in lower case.
    if status in (403, 429):
        if "retry-after" in headers:
            return float(headers["retry-after"])
        if headers.get("x-ratelimit-remaining") == "0":
            return max(1.0, float(headers.get("x-ratelimit-reset", 0)) - time.time())
        if status == 429 or "rate limit" in str(error).lower():
            return _RATE_LIMIT_WAIT_SECONDS
    return attempt * (2.0 if status == also else 0.5 if status >= 500 else math.inf)


def repository_name(root: Path) -> str:
    name = os.environ.get("GITHUB_REPOSITORY") or name_in(origin_url(root) or "")
    if not name:
        raise InputError(
            f"{root} has no `origin` remote that names a GitHub repository. Add one, or set "
            "GITHUB_REPOSITORY=owner/name."
        )
    return name


def origin_url(root: Path) -> str | None:
    return try_git(root, "config", "remote.origin.url")[1].decode().strip() or None


def name_in(url: str) -> str | None:
    found = re.fullmatch(
        r"(?:(?:https?|ssh|git)://[^/]+/|[\w.@-]+:)(?:.*/)?([\w.-]+/[\w.-]+?)(?:\.git)?/?", url
    )
    return found[1] if found and not url.startswith("file:") else None
