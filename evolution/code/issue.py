"""A bug report that is a GitHub issue."""

import itertools
from pathlib import Path

from evolution.domain.errors import InputError, RunError
from evolution.system.github_api import client, patiently, repository_name
from evolution.text import secrets
from evolution.text.lines import shorten

_MOST_COMMENTS, _MAX_POST_CHARS, _MAX_ISSUE_CHARS = 50, 12_000, 30_000


def issue_text(root: Path, number: int) -> str:
    """Its title, body and comments, less any secret. A public repository needs no token."""
    name = repository_name(root)

    def posts() -> list[str]:
        issue = client().get_repo(name).get_issue(number)
        comments = itertools.islice(issue.get_comments(), _MOST_COMMENTS)
        return [f"{issue.title}\n\n{issue.body or ''}", *(f"Comment:\n{c.body}" for c in comments)]

    try:
        shown = [shorten(secrets.scrub(post), _MAX_POST_CHARS) for post in patiently(posts)]
    except RunError as error:
        raise InputError(
            f"Issue {number} of {name} cannot be read. {error}\nCheck the number, "
            "GITHUB_REPOSITORY, and that GITHUB_TOKEN may read the repository's issues."
        ) from None
    return shorten("\n\n".join(shown), _MAX_ISSUE_CHARS)
