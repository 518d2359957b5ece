"""Run git."""

from collections.abc import Mapping
from pathlib import Path

from evolution.domain.errors import InputError, RunError
from evolution.text.secrets import scrub

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
"""The modes of a tree's entries."""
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
