"""Which commands test a change: the files that concern it, or the repository's own runner."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from evolution.core.gates.workspace import is_hermes
from evolution.domain.candidate import Candidate, Origin, Target
from evolution.domain.errors import InputError
from evolution.system.committed import read_committed
from evolution.system.git import git, try_git

_RUNNERS = ("scripts/run_tests.sh", "run_tests.sh")
_UNSAFE = "test_live_system_guard_self_test.py"
"""Hermes's. It signals every process, and counts on a guard that its source packages lack."""
_MOST_LOOSE_MATCHES = 20
_VAGUE_STEMS = ("__init__", "tools", "schema", "main", "utils")


def files_concerning(
    target: Target, candidate: Candidate | None, *, by_kind: bool = True
) -> list[str]:
    """Committed test files that name a changed file. With no candidate, any of the target's.

    Failing that, those that name a changed part or the target, unless so many do that the name
    must be a common word. `by_kind` lets even a word such as "prompt" count. Last come the
    tests of the nearest modules that import a changed one.
    """
    origin, base = target.origin, target.base
    if target.traits.is_loaded_by_name:
        return _mentioning(origin, [target.name])
    changed = candidate.changed_from(base) if candidate else base.files
    paths = {PurePosixPath(origin.prefix + name) for name in changed}
    if found := _naming(origin, paths):
        return found
    after = target.parts(candidate) if candidate else {}
    parts = {
        name.partition(".")[0] for name, old in target.parts(base).items() if after.get(name) != old
    }
    vaguest = [target.name, target.kind] if by_kind else [target.name]
    loosely = (_mentioning(origin, words) for words in (sorted(parts), vaguest))
    found = next((found for found in loosely if 0 < len(found) <= _MOST_LOOSE_MATCHES), [])
    return found or _through_importers(origin, paths)


def pytest_command(python: str, *files: str) -> str:
    return shlex.join([python, "-m", "pytest", "-q", *files])


def whole_suite_command(target: Target, python: str) -> str:
    origin = target.origin
    if origin.commit is None:
        raise InputError(f"--all-tests needs a git repository. Commit {target.name} to one.")
    found = read_committed(Origin(origin.root, origin.commit), [*_RUNNERS, "Makefile"])
    if runner := next((name for name in _RUNNERS if name in found.files), None):
        return f"bash {runner}"
    if re.search(rb"^test\s*:", found.files.get("Makefile", b""), re.MULTILINE):
        return "make test"
    if is_hermes(target):
        raise InputError(
            f"This copy of Hermes has no {_RUNNERS[0]}, and its whole suite is not safe to run "
            "without it. Use a git checkout of Hermes, or --run-tests."
        )
    return pytest_command(python)


def _through_importers(origin: Origin, paths: set[PurePosixPath]) -> list[str]:
    seen = set(paths)
    while modules := sorted({_module(path) for path in paths if path.suffix == ".py"}):
        line = f"^[[:space:]]*(from|import) (.*[ .,(])?({'|'.join(map(re.escape, modules))})"
        paths = set(map(PurePosixPath, _grep(origin, ("-wE", line), "*.py"))) - seen
        if found := _naming(origin, paths):
            return found[:_MOST_LOOSE_MATCHES]
        seen |= paths
    return []


def _module(path: PurePosixPath) -> str:
    return path.parent.name if path.stem == "__init__" and path.parent.name else path.stem


def _naming(origin: Origin, paths: Collection[PurePosixPath]) -> list[str]:
    return _mentioning(origin, [word for path in sorted(paths) for word in _names_of(path)])


def _names_of(path: PurePosixPath) -> list[str]:
    if path.suffix != ".py":
        return [path.name]
    if path.stem in _VAGUE_STEMS:
        return [".".join(path.with_suffix("").parts).removesuffix(".__init__"), str(path)]
    return [path.stem]


def _mentioning(origin: Origin, words: Sequence[str]) -> list[str]:
    if origin.commit is None or not words:
        return []
    patterns = [part for word in words for part in ("-e", word)]
    found = _grep(origin, ("-wF", *patterns), "*test_*.py", "*_test.py")
    every = git(origin.root, "ls-tree", "-rz", "--name-only", origin.commit)
    stems = tuple(f"test_{word.replace('-', '_')}" for word in words)
    return [
        str(path)
        for path in map(PurePosixPath, every.decode(errors="replace").split("\0"))
        if (path.match("test_*.py") or path.match("*_test.py"))
        and path.name != _UNSAFE
        and (str(path) in found or path.name.startswith(stems))
    ]


def _grep(origin: Origin, how: Sequence[str], *globs: str) -> set[str]:
    if origin.commit is None:
        return set()
    command = "grep", "-lz", *how, origin.commit, "--", *globs
    _, listed, _ = try_git(origin.root, *command, env={"GIT_LITERAL_PATHSPECS": "0"})
    return {entry.partition(":")[2] for entry in listed.decode().split("\0") if entry}
