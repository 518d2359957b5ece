"""What every mapping fills in: a case in the making, and the file that it comes from."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evolution.cases.read_world import Beside
from evolution.cases.tables import MAX_FILE_BYTES
from evolution.cases.values import as_inner_path, as_text
from evolution.domain.progress import Note
from evolution.system.copies import below, digest_of
from evolution.system.folders import LITTER
from evolution.system.user_files import read_text
from evolution.text.lines import count, with_line_feeds

Fields = Mapping[str, Any]
"""A mapping as another tool's file has it."""

_MAX_INLINE_BYTES = 2**20
# How JavaScript, .NET and Go spell what Python spells otherwise. Escapes are stepped over.
_DIALECT = re.compile(r"\\.|\(\?<(?![=!])|\[\^\]", re.DOTALL)
_IN_PYTHON = {r"\z": r"\Z", "(?<": "(?P<", "[^]": r"[\s\S]"}


@dataclass
class Suite:
    """One file, and the account of what could not be carried over from it."""

    file: Path
    note: Note
    used: set[Path] = field(default_factory=set)
    """The files that it refers to, which hold no further cases."""
    unrun: Counter[str] = field(default_factory=Counter)
    unused: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    shared: Fields = field(default_factory=dict)
    """What another file says for all of this one's cases."""
    remarks: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder = self.file.parent.resolve()
        self.skill = self.folder.parent if self.folder.name == "evals" else self.folder
        above = (self.folder, *self.folder.parents)
        homes = (p.parent for p in above[:3] if p.name in ("evals", "tests"))
        self.top = next((p for p in above if (p / ".git").exists()), next(homes, self.folder))
        """No file outside it is read: a stranger may have written the paths."""

    def find(self, given: Any, *starts: Path, top: Path | None = None) -> Path:
        name, top = as_text("path", given).replace("\\", "/"), top or self.top
        for start in starts or [self.folder]:
            if (path := (start / name).resolve()).is_relative_to(top) and path.exists():
                self.used.add(path)
                return path
        raise ValueError(f"there is no file {name!r} in {top}. Put it there, or mend the path.")

    def text(self, path: Path) -> str:
        return with_line_feeds(read_text(path, MAX_FILE_BYTES, self.note))

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def account(self) -> list[str]:
        said = list(self.remarks)
        for counted, noun, fate in (
            (self.unrun, "assertion", "cannot be run here, and will not be checked"),
            (self.unused, "setting", "will not be applied"),
            (self.left_out, "case", "left out"),
        ):
            if counted:
                kinds = ", ".join(f"{kind} ({times})" for kind, times in counted.most_common())
                said.append(f"{count(counted.total(), noun)} {fate}: {kinds}.")
        return [f"{self.file}: {line}" for line in said]


@dataclass
class Draft:
    suite: Suite
    fields: dict[str, Any]
    """As our own case file would have them."""
    label: str = ""
    """Which of the file's cases it is, where the file is one document."""
    points: list[Any] = field(default_factory=list)
    asserts: list[dict[str, str]] = field(default_factory=list)
    files: dict[str, Any] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    lost: int = 0
    left_out: str = ""
    """Why the case cannot be run here."""

    def must(self, type_: str, value: Any = "", path: Any = None, *, negated: bool = False) -> None:
        item = {"type": f"not-{type_}" if negated else type_}
        item["value"] = "" if value is None else as_text(f"{type_}.value", value)
        if path:
            try:
                item["path"] = as_inner_path("path", path)
            except ValueError:
                self.cannot(f"{type_} outside the case's folder")
                return
        self.asserts.append(item)

    def must_match(
        self, pattern: Any, flags: str = "", path: Any = None, *, negated: bool = False
    ) -> None:
        pattern = as_text("pattern", pattern or "")
        pattern = _DIALECT.sub(lambda found: _IN_PYTHON.get(found[0], found[0]), pattern)
        kept = "".join(flag for flag in "ims" if flag in flags)
        pattern = f"(?{kept}){pattern}" if kept and pattern else pattern
        try:
            with warnings.catch_warnings(action="error"):  # [[:alpha:]] only warns.
                re.compile(pattern)
        except (re.error, FutureWarning, OverflowError, RecursionError):
            self.cannot("a regex that Python reads otherwise")
            return
        self.must("regex", pattern, path, negated=negated)

    def must_hold_any(self, texts: list[Any], flags: str = "", *, negated: bool = False) -> None:
        self.must_match("|".join(map(literally, texts)), flags, negated=negated)

    def cannot(self, kind: Any) -> None:
        """Counts an assertion that is not carried over."""
        self.suite.unrun[str(kind)[:60]] += 1
        self.lost += 1

    def without(self, given: Fields, *settings: str) -> None:
        """Counts those of the settings that are given."""
        self.suite.unused.update(name for name in settings if given.get(name))

    def keep_rest(self, given: Fields, known: Collection[str]) -> None:
        """Our own fields work in any format, and the reader names whatever else is there."""
        self.fields |= {name: value for name, value in given.items() if name not in known}

    def lay(self, name: str, source: Path) -> None:
        """A fixture. Plain text is held in the case, so that an agent without tools sees it."""
        digest_of(source)  # Refuses one that is past the limits.
        beside = Beside(self.suite.folder, top=self.suite.top)
        for path in below(source):
            inner = path.relative_to(source)
            if (path.is_dir() and not path.is_symlink()) or path == self.suite.file.resolve():
                continue
            if (LITTER - {".git"}).isdisjoint(inner.parts):
                self.suite.used.add(path)
                text = _plain_text(path)
                held = beside(os.path.relpath(path, self.suite.folder)) if text is None else text
                self.files[(name / inner).as_posix()] = held

    def row(self) -> dict[str, Any]:
        made = {
            "expected_behavior": self.points,
            "assert": self.asserts,
            "files": self.files,
            "setup": self.steps,
        }
        for name, value in made.items():
            if value and self.fields.get(name):
                raise ValueError(f"`{name}` is given in two ways. Keep one.")
        return self.fields | {name: value for name, value in made.items() if value}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def section(value: Any, name: str) -> Fields:
    if value and not isinstance(value, dict):
        raise ValueError(f"`{name}` must be a mapping of fields, and is {str(value)[:40]!r}.")
    return value or {}


def sections(value: Any, name: str) -> list[Fields]:
    return [section(item, name) for item in listed(value) if item]


def is_true(value: Any) -> bool:
    return str(value).strip().lower() in ("true", "yes", "on")


def literally(text: Any) -> str:
    """`re.escape`, but spaces and hyphens stay readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", as_text("value", text))


def _plain_text(path: Path) -> str | None:
    status = path.lstat()
    if path.is_symlink() or status.st_mode & 0o100 or status.st_size > _MAX_INLINE_BYTES:
        return None
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text
