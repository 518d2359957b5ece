"""Files and folders as a target. A folder may gain and lose files; nothing outside may change."""

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from evolution.core.constraints import MAX_SKILL_BYTES, size_refusals
from evolution.core.meaning import is_prose
from evolution.domain.candidate import Candidate, Refusal
from evolution.files.frozen import as_written, frozen_settings, is_frozen_file
from evolution.flow.resources import owner
from evolution.report.findings import Findings
from evolution.search.eve import WORKSPACE
from evolution.system.git import try_git
from evolution.system.text_files import TextFiles, text_of
from evolution.text.frontmatter import BOM, Document

MAX_GROWTH_BYTES = 100_000
_TESTS = re.compile(r"(?:^|/)(?:tests?/|conftest\.py$|test_[^/]*\.py$)|_test\.\w+$|\.test\.\w+$")
_ALWAYS_IMPORTABLE = {*sys.stdlib_module_names, "sitecustomize", "usercustomize", "pytest"}
_IMPORTED = re.compile(r"^\s*(?:import|from) +(\w+)", re.MULTILINE)


@dataclass(kw_only=True)
class FilesTarget(TextFiles):
    paths: tuple[str, ...]
    """As the user named them. `.` is everything."""
    masked: tuple[str, ...] = ()
    """What --frozen names. Of these and `paths`, the innermost decides for a file."""
    kept_out: frozenset[str] = frozenset()
    """Files and folders that a proposer neither sees nor may make: the cases, and links."""
    frozen: set[str] = field(default_factory=set)
    """Files that score a candidate, or that a hook runs."""
    max_skill_bytes: int = MAX_SKILL_BYTES

    @property
    def brief(self) -> str:
        fixed = [path for path in self.base.files if not self.is_editable(path)]
        return (
            f"- Only these may change: {', '.join(self.paths)}. In a folder you may add and "
            "remove text files.\n"
            "- Frozen: hooks, permission settings, tests, and whatever scores the files"
            + (f", such as {', '.join(fixed[:10])}.\n" if fixed else ".\n")
            + f"- All together may grow by {MAX_GROWTH_BYTES:,} bytes at most."
        )

    def is_editable(self, path: str) -> bool:
        return is_within(path, self.paths) and not self._why_frozen(path)

    def is_masked(self, path: str) -> bool:
        return bool(self.masked) and owner(path, [*self.masked, *self.paths]) in self.masked

    def freeze_those_named_in(self, text: str) -> list[str]:
        """But for prose, and a file that the user named. Gives those that are newly frozen."""
        words = set(re.findall(r"[\w.+-]+", text))
        modules = {f"{word.replace('.', '/')}.py" for word in re.findall(r"-m +([\w.]+)", text)}
        named = [
            path
            for path in self.base.files
            if (PurePosixPath(path).name in words or path in modules)
            and not (path in self.paths or is_prose(path))
            and self.is_editable(path)
        ]
        self.frozen.update(named)
        return named

    def hook_settings(self) -> str:
        """Where the scripts that hooks run are named."""
        texts = {path: text_of(self.base, path) or "" for path in self.base.files}
        return "\n".join(
            setting
            for path, text in texts.items()
            for setting in ([text] if is_frozen_file(path) else _settings(path, text))
            if path.endswith(".json") or "hook" in f"{path}{setting}".lower()
        )

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """What git ignores, such as a build's output, is no part of an edit."""
        new = [path for path in edited.files if path not in parent.files]
        if new and self.origin.commit:
            asked = ("check-ignore", "--no-index", "--", *(f"./{path}" for path in new))
            _, listed, _ = try_git(self.origin.root, *asked, env={"GIT_LITERAL_PATHSPECS": "0"})
            ignored = {line.removeprefix("./") for line in listed.decode().splitlines()}
            ignored = {path for path in ignored if not path.startswith(WORKSPACE)}
            files = {path: data for path, data in edited.files.items() if path not in ignored}
            edited = Candidate(files, edited.executable - ignored)
        return super().adopt(parent, edited)

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        changed = candidate.changed_from(self.base)
        if others := [path for path in changed if not is_within(path, self.paths)]:
            allowed = ", ".join(self.paths)
            yield Refusal("boundary", f"only {allowed} may change, not {', '.join(others[:5])}")
        folders = {str(folder) for path in changed for folder in PurePosixPath(path).parents}
        if swapped := folders.intersection(changed):
            yield Refusal("structure", f"{min(swapped)} may not turn from file to folder, or back")
        for path in changed:
            if why := self._why_frozen(path):
                yield Refusal("frozen", f"{path} may not change: {why}")
            yield from self._content_refusals(path, candidate)
        limit = self.base.size_bytes + MAX_GROWTH_BYTES
        yield from size_refusals("", candidate.size_bytes, self.base.size_bytes, limit, "bytes")

    def _why_frozen(self, path: str) -> str | None:
        if self.is_masked(path):
            return "--frozen names it"
        if is_frozen_file(path):
            return "hooks and permission settings are frozen"
        is_test = _TESTS.search(path) and path not in self.paths
        if is_test or path in self.frozen or is_within(path, self.kept_out):
            return "it is a link, or it scores the files, or a hook runs it"
        if path not in self.base.files and self._would_replace_a_module(path):
            return "Python would import it in place of a module that a scorer or a hook may use"
        return None

    def _would_replace_a_module(self, path: str) -> bool:
        """Python looks beside a script, and on the checkout's path, before it looks elsewhere."""
        if not path.endswith(".py"):
            return False
        module = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__"))
        scripts = [name for name in self.base.files if name in self.frozen or self.is_masked(name)]
        scripts = [name for name in scripts if name.endswith(".py")]
        folders = {".", "src", *(str(PurePosixPath(name).parent) for name in scripts)}
        sources = "\n".join(text_of(self.base, name) or "" for name in scripts)
        taken = {*_ALWAYS_IMPORTABLE, *_IMPORTED.findall(sources)}
        return str(module.parent) in folders and module.name in taken

    def _content_refusals(self, path: str, candidate: Candidate) -> Iterator[Refusal]:
        old, new = text_of(self.base, path), text_of(candidate, path)
        is_needed = path in self.paths or PurePosixPath(path).name == "SKILL.md"
        if new is None and (path in candidate.files or is_needed):
            yield Refusal("structure", f"{path} is missing, or is not UTF-8 text")
            return
        problem = None if new is None else _syntax_error(path, new)
        if problem and (old is None or not _syntax_error(path, old)):
            yield Refusal("structure", f"{path} does not parse: {problem}")
        if _settings(path, old or "") != _settings(path, new or ""):
            yield Refusal("frozen", f"the hooks or permission settings in {path} changed")
        if new is not None and PurePosixPath(path).name == "SKILL.md":
            yield from _skill_refusals(path, old or "", new, self.max_skill_bytes)


def warn_the_reviewer(findings: Findings) -> Findings:
    if all(map(is_prose, findings.best.changed_from(findings.target.base))):
        return findings
    return findings.with_warnings(
        "This changes code, and needs line-by-line review: a score does not show it is safe."
    )


def is_within(path: str, places: Collection[str]) -> bool:
    return any(place in (".", path) or path.startswith(f"{place}/") for place in places)


def _skill_refusals(path: str, old: str, new: str, max_bytes: int) -> Iterator[Refusal]:
    sizes = len(new.encode()), len(old.encode())
    yield from size_refusals(f"{path} has ", *sizes, max_bytes, "bytes")
    before, after = (Document.of(text).fields()[0] for text in (old, new))
    is_renamed = "name" in before and after.get("name") != before["name"]
    if is_renamed or (before.get("description") and not after.get("description")):
        yield Refusal("structure", f"{path} must keep its name, and have a description")


def _settings(path: str, text: str) -> list[str]:
    try:
        return frozen_settings(path, text.removeprefix(BOM))
    except ValueError:
        return as_written(text)


def _syntax_error(path: str, text: str) -> str | None:
    try:
        frozen_settings(path, text.removeprefix(BOM))
    except ValueError as error:
        return str(error)
    return None
