"""Tool modules as a target. Their tests come along to be read, and nothing else may change."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from evolution.agents.hermes.install import usual_checkouts
from evolution.code.frozen import breaches
from evolution.code.special_cases import special_cases
from evolution.core.gates.choose_tests import files_concerning
from evolution.domain.candidate import Candidate, Origin, Refusal
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system import checkout
from evolution.system.committed import read_committed
from evolution.system.git import git
from evolution.system.text_files import TextFiles, text_of
from evolution.text.frontmatter import BOM


@dataclass(kw_only=True)
class CodeTarget(TextFiles):
    editable: tuple[str, ...]
    reproduction: str = ""
    """Its source, where that is Python."""

    @property
    def brief(self) -> str:
        return (
            f"- Only {', '.join(self.editable)} may change. Add, remove and edit no other file, "
            "and no test.\n"
            "- Frozen: every function's signature and decorators; registry.register() calls and "
            "their schemas; existing `except`, `finally`, `raise` and `assert`; safety checks. "
            "You may add functions and checks.\n"
            "- Mend the cause. Code that recognises the reproduction's input is refused."
        )

    def is_editable(self, path: str) -> bool:
        return path in self.editable

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        changed = candidate.changed_from(self.base)
        if others := [path for path in changed if path not in self.editable]:
            allowed = ", ".join(self.editable)
            yield Refusal("boundary", f"only {allowed} may change, not {', '.join(others[:5])}")
        for path in (path for path in changed if path in self.editable):
            if problem := _why_not_python(candidate, path):
                yield Refusal("structure", problem)
                continue
            old, new = (self.parts(version)[path] for version in (self.base, candidate))
            yield from breaches(path, old, new)
            yield from special_cases(path, old, new, self.reproduction)


def load(tools: Sequence[str], origin: Origin, note: Note) -> CodeTarget:
    modules = python_files(origin)
    paths = tuple(dict.fromkeys(_path_of(tool, origin, modules) for tool in tools))
    origin = replace(origin, prefix="")
    base = read_committed(origin, paths)
    for path in paths:
        if (origin.root / path).is_symlink():
            raise InputError(f"{path} is a link. Give --tool the file that it leads to.")
        if problem := _why_not_python(base, path):
            raise InputError(f"{problem}. Mend that first, and commit it.")
    if checkout.has_uncommitted_changes(origin, paths):
        note(f"Uncommitted changes to {', '.join(paths)} are left out until you commit them.")
    name = "+".join(PurePosixPath(path).stem for path in paths)
    target = CodeTarget(kind="code", name=name, origin=origin, base=base, editable=paths)
    tests = files_concerning(target, None, by_kind=False)
    return replace(target, base=read_committed(origin, [*paths, *tests]))


def python_files(origin: Origin) -> list[str]:
    listed = git(origin.root, "ls-tree", "-rz", "--name-only", str(origin.commit))
    return [name for name in os.fsdecode(listed).split("\0") if name.endswith(".py")]


def is_test(path: str) -> bool:
    file = PurePosixPath(path)
    return file.match("test_*.py") or file.match("*_test.py") or file.name == "conftest.py"


def repository(repo: Path | None) -> Origin:
    named = repo or os.environ.get("HERMES_AGENT_REPO")
    usual = next(filter(Path.is_dir, usual_checkouts()), Path.cwd())
    place = Path(named).expanduser() if named else usual
    if origin := place.is_dir() and checkout.repository_of(place):
        return origin
    raise InputError(
        f"{place} is not a git repository with a commit, and a fix is made of commits. "
        "Point --repo at a checkout."
    )


def _path_of(tool: str, origin: Origin, modules: Sequence[str]) -> str:
    stem = tool.removeprefix("./").removesuffix(".py").replace(".", "/")
    guesses = [f"{origin.prefix}{folder}{stem}.py" for folder in ("tools/", "", "src/")]
    path = next((guess for guess in (*guesses, tool) if guess in modules), None)
    if path is None:
        by_stem = {PurePosixPath(module).stem: module for module in modules}
        near = get_close_matches(PurePosixPath(stem).name, by_stem, 1)
        hint = f"Did you mean {by_stem[near[0]]}?" if near else "Give a module's name or path."
        raise InputError(f"--tool {tool}: {guesses[0]} is not committed in {origin.root}. {hint}")
    if is_test(path):
        raise InputError(f"--tool {tool} is a test, which a fix may not change. Name the code.")
    return path


def _why_not_python(candidate: Candidate, path: str) -> str | None:
    if (text := text_of(candidate, path)) is None:
        return f"{path} is missing, or is not UTF-8 text"
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text.removeprefix(BOM), path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{path}, line {error.lineno}, is not valid Python: {error.msg}"
    except (RecursionError, MemoryError):
        return f"{path} is nested too deeply to parse"
    return None
