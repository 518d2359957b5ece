"""Find the sections in Hermes's source, without importing it."""

import ast
import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from evolution.agents.hermes.install import ENTRY, find_install, usual_checkouts
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.domain.settings import Settings
from evolution.prompts import places
from evolution.prompts.places import SOUL
from evolution.prompts.target import FIRST_SOUL, HINTS, IDENTITY, SectionTarget
from evolution.system import checkout
from evolution.system.committed import read_committed
from evolution.system.folders import hermes_home
from evolution.text.literals import NotLiteral, PythonSource

BUILDER = "agent/prompt_builder.py"
NAMED = (IDENTITY, "MEMORY_GUIDANCE", "SESSION_SEARCH_GUIDANCE", "SKILLS_GUIDANCE")
_OTHER_FILES = (ENTRY, "hermes_cli/default_soul.py")


@dataclass
class Sections:
    folder: Path
    origin: Origin
    sources: Candidate
    """In git, the committed version: that is what the branch will differ from."""

    @classmethod
    def found(cls, settings: Settings) -> "Sections":
        folder = _folder(settings)
        if origin := checkout.repository_of(folder):
            sources = read_committed(origin, ["agent", *_OTHER_FILES])
            if BUILDER in sources.files:
                return cls(folder, origin, sources)
        paths = [*folder.glob("agent/**/*.py"), *(folder / name for name in _OTHER_FILES)]
        files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}
        return cls(folder, Origin(folder), Candidate(files))

    @cached_property
    def builder(self) -> PythonSource:
        return self._parsed(BUILDER)

    def usual_names(self) -> list[str]:
        """What is listed. Some of these may prove not to be evolvable."""
        constants = self.builder.constants
        names = [name for name in NAMED if name in constants or self.successors(name)]
        names += [passage for name in NAMED for passage in self.successors(name)]
        names += [SOUL] if soul_path().is_file() else []
        names += [name for name in constants if name.endswith("_GUIDANCE") and name[0] != "_"]
        names += [f"{HINTS}.{key}" for key in self.builder.entries(ast.Name(HINTS))]
        return list(dict.fromkeys(names))

    def successors(self, constant: str) -> list[str]:
        """The literals of the function that builds this section."""
        function = places.builder_of(self.builder, constant)
        return places.passages_of(self.builder, function) if function else []

    def target(self, name: str) -> SectionTarget:
        """Raises InputError for a name that is unknown, no literal, or plainly dead."""
        if name == SOUL:
            return _soul()
        if live := self._live_instead_of(name):
            raise InputError(
                f"{name} cannot be evolved: this Hermes builds that text in "
                f"{live[0].partition('.')[0]}(), so the constant is dead text or a mere alias. "
                f"{offer(live)}"
            )
        path = self._home_of(name)
        base = Candidate({path: self.sources.files[path]}, self.sources.executable & {path})
        try:
            literal = places.literal_in(base.files[path], name)
        except NotLiteral as error:
            raise InputError(self._why_not(path, name, error)) from None
        if literal.fields and not "".join(literal.passages).strip():
            raise InputError(
                f"{name} has no text of its own: it only joins {', '.join(literal.fields)}. "
                "Evolve one of those."
            )
        if not literal.value.strip():
            raise InputError(f"{name} is empty, and may grow by only a fifth. Write a first text.")
        return SectionTarget(name, self.origin, base, family=self._family_of(name))

    def has_first_soul(self) -> bool:
        return FIRST_SOUL.encode() in self.sources.files.get(_OTHER_FILES[1], b"")

    def _family_of(self, name: str) -> str:
        return next((known for known in NAMED if name in self.successors(known)), name)

    def _live_instead_of(self, name: str) -> list[str]:
        if not (live := self.successors(name)):
            return []
        with contextlib.suppress(NotLiteral):
            self.builder.template(self.builder.value_of(name))
            if any(places.reads(self._parsed(path), name) for path in self._mentioning(name)):
                return []
        return live

    def _home_of(self, name: str) -> str:
        head = name.partition(".")[0]
        for path in self._mentioning(head) if head.isidentifier() else ():
            source = self._parsed(path)
            if head in source.constants or head in places.functions_in(source):
                return path
        if head.isidentifier() and any(
            isinstance(node, ast.Name) and node.id == head for node in self.builder.nodes
        ):
            raise InputError(
                f"{name} cannot be evolved: it is not set just once, at the top of {BUILDER}."
            )
        raise InputError(self._unknown(name))

    def _why_not(self, path: str, name: str, error: NotLiteral) -> str:
        source, head = self._parsed(path), name.partition(".")[0]
        inside = [f"{head}.{key}" for key in source.entries(ast.Name(head))]
        if head in places.functions_in(source):
            inside = places.passages_of(source, head)
        if inside and name not in inside:
            return f"{name} is not one text of {head}. Choose from: {', '.join(inside)}."
        return f"{name} cannot be evolved: it {error}. `evolve prompt --list` shows what can."

    def _unknown(self, name: str) -> str:
        known = {known.lower(): known for known in self.usual_names()}
        near = get_close_matches(name.lower(), known, 1) or [
            key for key in known if name and name.lower() in key
        ]
        hint = f" Did you mean {known[near[0]]}?" if near else ""
        return f"No section is named {name!r}.{hint} `evolve prompt --list` lists them."

    def _mentioning(self, word: str) -> Iterator[str]:
        for path in sorted(self.sources.files, key=lambda path: (path != BUILDER, path)):
            if path.endswith(".py") and word.encode() in self.sources.files[path]:
                yield path

    def _parsed(self, path: str) -> PythonSource:
        try:
            return places.parsed(self.sources.files[path])
        except ValueError as error:
            raise InputError(f"Cannot parse {self.folder / path}: {error}. Mend it.") from None


def offer(live: list[str]) -> str:
    return f"Evolve the live text instead: {' or '.join(f'--section {name}' for name in live)}"


def soul_path() -> Path:
    return hermes_home() / SOUL


def say_what_is_read(target: SectionTarget, note: Note) -> None:
    if target.name == SOUL:
        note(f"{SOUL} is in Hermes's live home, so a result comes as a patch for you to apply.")
    elif target.origin.commit is None:
        note(f"{target.path} is not committed to git, so a result comes as a patch, not a branch.")
    elif checkout.has_uncommitted_changes(target.origin, [target.path]):
        note(f"{target.path} has uncommitted changes. They are left out until you commit them.")


def _soul() -> SectionTarget:
    path = soul_path()
    if not path.is_file():
        raise InputError(f"There is no {path}. Check HERMES_HOME, or evolve {IDENTITY}.")
    real = path.resolve()  # A patch cannot be applied through a link.
    target = SectionTarget(SOUL, Origin(real.parent), Candidate({real.name: real.read_bytes()}))
    try:
        if not target.original.strip():
            raise InputError(f"{path} is empty, so Hermes uses {IDENTITY}. Evolve that.")
    except ValueError:
        raise InputError(f"{path} is not UTF-8, so Hermes ignores it. Save it as UTF-8.") from None
    return replace(target, default_gates=("terminal",))  # No other gate would see the file.


def _folder(settings: Settings) -> Path:
    here = Path.cwd()
    usual = [*usual_checkouts(), here]
    named = settings.repo or os.environ.get("HERMES_AGENT_REPO")
    tried = [Path(named).expanduser()] if named else list(dict.fromkeys(usual))
    for place in tried if named else [*tried, *here.parents]:
        if (place / BUILDER).is_file():
            return place.resolve()
    if not named:
        with contextlib.suppress(InputError):
            if ((source := find_install(settings).source) / BUILDER).is_file():
                return source
    raise InputError(
        f"There is no {BUILDER} in {', '.join(map(str, tried))}. Point --repo or "
        "HERMES_AGENT_REPO at a Hermes checkout."
    )
