"""Find skills: in a Hermes checkout or home, or in any folder of Agent Skills."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from evolution.agents.hermes.home import skill_folders
from evolution.agents.hermes.install import usual_checkouts
from evolution.domain.errors import InputError
from evolution.store.journal import JOURNAL_NAME
from evolution.system.checkout import repository_of
from evolution.system.folders import read_candidate
from evolution.text.frontmatter import Document
from evolution.text.saved import line_of

FILE_NAME = "SKILL.md"
MAX_FILE_BYTES = 2**20
_DEEPEST = 10
_SKIPPED = {"node_modules", "venv", "site-packages", "__pycache__"}
_SUPPORT = {"references", "scripts", "assets", "evals"}
_AGENT_HOMES = (
    *(".claude", ".agents", ".codex", ".config/opencode", ".opencode"),
    *(".copilot", ".gemini", ".cursor"),
)
_HIDDEN_BUT_SEARCHED = {".claude", ".agents", ".codex", ".hermes", ".opencode", ".config"}
_COLLECTIONS = ("skills", "skill")
_PUT_AWAY = re.compile(
    r"\.(?:git|hub|.*(?:archive|backup|bak|cache|trash|quarantine|disabled|venv|tmp|old).*)"
)


@dataclass(frozen=True, slots=True)
class Skill:
    path: Path
    """Of its SKILL.md."""
    name: str
    description: str | None
    size_bytes: int
    warning: str | None
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Those of its frontmatter that are text."""

    @classmethod
    def at(cls, path: Path) -> "Skill":
        """One skill that cannot be read must not hide the others, so it gets a warning."""
        size = path.stat().st_size
        try:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            return cls(path, path.parent.name, None, size, f"{path}: {error.strerror}.")
        fields, warning = Document.of(data[:MAX_FILE_BYTES].decode(errors="replace")).fields()
        warning = why_unusable(data) or warning
        name = fields.get("name") or path.parent.name
        warning = warning and f"{path} {warning}."
        return cls(path, name, fields.get("description"), size, warning, fields)


def why_unusable(data: bytes) -> str | None:
    if len(data) > MAX_FILE_BYTES:
        return "is over the limit of 1 MB. Move most of it into files beside it"
    try:
        return "holds NUL bytes. Save it as UTF-8 text" if "\0" in data.decode() else None
    except UnicodeDecodeError as error:
        return f"is not UTF-8 text (line {line_of(error)}). Save it as UTF-8"


def places(repo: Path | None) -> list[Path]:
    """Where to look. For a name that two places hold, the earlier one wins."""
    named = repo or os.environ.get("HERMES_AGENT_REPO")
    folder = Path(named).expanduser().absolute() if named else None
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Point --repo or HERMES_AGENT_REPO at one.")
    if repo and folder:
        return [folder]
    home, here = Path.home(), Path.cwd()
    project = next((p for p in (here, *here.parents) if (p / ".git").exists() and p != home), here)
    usual = [
        *_checkouts(),
        *skill_folders(),
        *([] if folder or project in (home, *home.parents) else [project]),
        *(home / agent / "skills" for agent in _AGENT_HOMES),
    ]
    return [place for place in dict.fromkeys(usual) if place.is_dir()]


def _checkouts() -> list[Path]:
    named = os.environ.get("HERMES_AGENT_REPO")
    return [Path(named).expanduser().absolute()] if named else usual_checkouts()


def all_skills(repo: Path | None) -> list[Skill]:
    """Of a skill that is both checked out and installed, the copy that its name leads to."""
    seen: set[Path] = set()
    found = {place: list(_below(place, seen, 0)) for place in places(repo)}
    installed = {s.name: s for place in skill_folders()[::-1] for s in found.get(place, ())}
    unused = {
        skill.path if differs(skill, twin) else twin.path
        for place in _checkouts()
        for skill in found.get(place, ())
        if (twin := installed.get(skill.name)) and twin != skill
    }
    return [skill for skills in found.values() for skill in skills if skill.path not in unused]


def installed_copy(skill: Skill) -> Skill | None:
    """What Hermes loads under this name, if that is another folder."""
    twin = next(filter(None, (_named_in(place, skill.name) for place in skill_folders())), None)
    return twin if twin and twin.path.resolve() != skill.path.resolve() else None


def checked_out_copy(skill: Skill) -> Skill | None:
    twins = (s for place in _checkouts() for s in skills_below(place) if s.name == skill.name)
    return next((twin for twin in twins if twin.path.resolve() != skill.path.resolve()), None)


def differs(first: Skill, second: Skill) -> bool:
    try:
        return read_candidate(first.path.parent).files != read_candidate(second.path.parent).files
    except (OSError, InputError):
        return True


def skills_below(folder: Path) -> list[Skill]:
    return list(_below(folder, set(), 0))


class MergedSkill(InputError):
    """No skill has the name, but a file of a wider skill carries on its work."""

    def __init__(self, name: str, umbrella: Skill, file: str) -> None:
        self.former_name, self.umbrella, self.file = name, umbrella, file
        self.move = f"{name} is now part of the skill {umbrella.name}, as its {file}."
        super().__init__(f"{self.move} Name that skill instead: {umbrella.path.parent}")


def find_skill(name_or_path: str, repo: Path | None, *, as_installed: bool = True) -> Skill:
    """Hermes loads its installed copy of a skill. The checkout's is taken while the two are the
    same, if a change to it can be a branch."""
    given = Path(name_or_path).expanduser()
    is_path = given.name != name_or_path or given.name == FILE_NAME
    if not is_path and (skill := _named(name_or_path, repo)):
        is_checked_out = any(place in skill.path.parents for place in _checkouts())
        twin = installed_copy(skill) if as_installed and is_checked_out and not repo else None
        is_better = twin and (differs(skill, twin) or not repository_of(skill.path.parent))
        return twin if twin and is_better else skill
    for start in ([repo] if repo else []) + [Path.cwd()]:
        path = start / given if given.name == FILE_NAME else start / given / FILE_NAME
        if path.is_file():
            return Skill.at(Path(os.path.normpath(path.absolute())))
    if is_path:
        raise InputError(
            f"{given} is not a {FILE_NAME} or a folder that holds one. Check the path."
        )
    skills = all_skills(repo)
    if merged := next(_successors(name_or_path, skills), None):
        raise MergedSkill(name_or_path, *merged)
    names = sorted({skill.name for skill in skills})
    near = get_close_matches(name_or_path, names, 3) or [n for n in names if name_or_path in n][:3]
    searched = ", ".join(map(str, places(repo))) or "any of the usual places"
    advice = f"Did you mean {' or '.join(near)}?" if near else "Give its path, or --repo."
    raise InputError(
        f"No skill named {name_or_path!r} is in {searched}. {advice} `evolve skills` lists them."
    )


def _named(name: str, repo: Path | None) -> Skill | None:
    return next(filter(None, (_named_in(place, name) for place in places(repo))), None)


def _named_in(place: Path, name: str) -> Skill | None:
    skills = skills_below(place)
    found = [s for s in skills if s.name == name] or [
        s for s in skills if s.path.parent.name == name
    ]
    if len(found) > 1:
        paths = ", ".join(str(skill.path.parent) for skill in found)
        raise InputError(f"{len(found)} skills are named {name!r}: {paths}. Give the path of one.")
    return found[0] if found else None


def _successors(name: str, skills: Sequence[Skill]) -> Iterator[tuple[Skill, str]]:
    """`github-code-review` became `references/code-review.md` of `github`.

    A name of one word, such as `setup`, is too common among references to say anything.
    """
    stems = [(s, name.removeprefix(f"{s.name}-")) for s in skills if name.startswith(f"{s.name}-")]
    for skill, stem in [*stems, *((skill, name) for skill in skills if "-" in name)]:
        for file in (f"references/{stem}.md", f"references/{stem}/{FILE_NAME}"):
            if os.access(skill.path.parent / file, os.R_OK):
                yield skill, file


def _below(folder: Path, seen: set[Path], depth: int) -> Iterator[Skill]:
    real = folder.resolve()
    if real in seen or depth > _DEEPEST or not os.access(folder, os.R_OK | os.X_OK):
        return
    seen.add(real)
    if is_skill := (folder / FILE_NAME).is_file():
        yield Skill.at(folder / FILE_NAME)
        if depth:  # Anything below a skill is its own support files.
            return
    if (folder / JOURNAL_NAME).exists():  # A run's folder holds a copy, not a skill.
        return
    for child in sorted(folder.iterdir()):
        is_support = is_skill and child.name in _SUPPORT
        if not is_support and child.is_dir() and is_searched(child):
            yield from _below(child, seen, depth + 1)


def is_searched(folder: Path, holds: Callable[[Path], bool] = os.path.isdir) -> bool:
    """A hidden folder counts if it holds a collection, as `.github` may, or lies in one."""
    name = folder.name
    if not name.startswith(".") or name in _HIDDEN_BUT_SEARCHED:
        return name not in _SKIPPED and (name, folder.parent.name) != ("worktrees", ".claude")
    return not _PUT_AWAY.fullmatch(name) and (
        folder.parent.name in _COLLECTIONS or any(holds(folder / n) for n in _COLLECTIONS)
    )
