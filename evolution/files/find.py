"""Find the files: in a repository on this machine, behind a git URL, or outside git."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from evolution.agents.hermes.install import usual_checkouts
from evolution.core.pr_builder import slug
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import fingerprint
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.domain.settings import Settings
from evolution.files.target import FilesTarget, is_within
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.system import checkout
from evolution.system.committed import read_committed
from evolution.system.folders import read_candidate, state_home
from evolution.system.git import LINK, git, try_git
from evolution.text.secrets import scrub

_COMMIT = Row[str]("pinned_commit")


def load(
    given: Sequence[str],
    settings: Settings,
    journal: Journal,
    note: Note,
    *,
    url: str | None,
    commit: str | None,
    private: Sequence[Path],
    frozen: Sequence[str] = (),
) -> FilesTarget:
    """`private` are the files that hold the answers. A candidate never holds them."""
    start = _clone(url) if url else _start(settings.repo, given)
    is_bound = bool(url or settings.repo)
    places = [_place(path, start, is_bound=is_bound) for path in (*given, *frozen)]
    common = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in places]))
    inside = start if url or settings.repo else common
    origin = checkout.repository_of(next(p for p in (inside, *inside.parents) if p.is_dir()))
    if origin and (url or commit):
        origin = replace(origin, commit=_commit(journal, origin, commit, is_clone=bool(url)))
    elif commit:
        raise InputError(f"--commit needs a git repository, and {inside} is in none.")
    found = origin and _committed(replace(origin, prefix=""), places, note)
    if not found and (url or commit):
        raise InputError(f"{given[0]} is not in that commit. Check the path and --commit.")
    origin, base, links = found or _on_disk(inside, places, note)
    named = [_relative(place, origin) for place in places]
    paths, masked = tuple(dict.fromkeys(named[: len(given)])), tuple(named[len(given) :])
    answers = [_relative(p, origin) for p in private if p.is_relative_to(origin.root.resolve())]
    kept_out = frozenset(links) | {path for path in answers if is_within(path, named)}
    files = {path: data for path, data in base.files.items() if not is_within(path, kept_out)}
    return FilesTarget(
        kind="files",
        name="+".join(origin.root.name if path == "." else path for path in paths),
        origin=origin,
        base=Candidate(files, base.executable.intersection(files)),
        paths=paths,
        masked=masked,
        kept_out=kept_out,
        max_skill_bytes=settings.max_bytes,
    )


def _start(repo: Path | None, given: Sequence[str]) -> Path:
    """Where relative paths begin."""
    if repo:
        if not repo.expanduser().is_dir():
            raise InputError(f"--repo {repo} is not a folder. Give a checkout, or a git URL.")
        return repo.expanduser().resolve()
    named = os.environ.get("HERMES_AGENT_REPO")
    usual = [*([Path(named).expanduser()] if named else []), Path.cwd(), *usual_checkouts()]
    having = (place for place in usual if all((place / path).exists() for path in given))
    return next(having, Path.cwd()).resolve()


def _place(path: str, start: Path, *, is_bound: bool) -> Path:
    place = (start / Path(path).expanduser()).resolve()
    here = Path(path).expanduser().resolve()
    if not place.exists() and here.exists() and here.is_relative_to(start):
        place = here
    if is_bound and not place.is_relative_to(start):
        raise InputError(f"{path} lies outside {start}. Give paths inside the repository.")
    if ".git" in place.parts[len(start.parts) :]:
        raise InputError(f"{path} belongs to git itself. Name the repository's files.")
    return place


def _relative(place: Path, origin: Origin) -> str:
    return place.relative_to(origin.root.resolve()).as_posix()


def _committed(
    origin: Origin, places: Sequence[Path], note: Note
) -> tuple[Origin, Candidate, list[str]] | None:
    """None if git has none of them. A link is left out: it may lead anywhere."""
    paths = [_relative(place, origin) for place in places]
    listed = git(origin.root, "ls-tree", "-rz", str(origin.commit), "--", *paths)
    rows = (row.split("\t", 1) for row in os.fsdecode(listed).split("\0") if row)
    is_link = {name: facts.startswith(LINK) for facts, name in rows}
    missing = [path for path in paths if not any(is_within(name, [path]) for name in is_link)]
    if len(missing) == len(paths):
        return None
    if missing:
        raise InputError(f"{missing[0]} is not committed in {origin.root}. Check it, or commit it.")
    if checkout.has_uncommitted_changes(origin, paths):
        note("The files have uncommitted changes. They are left out until you commit them.")
    links = [name for name in is_link if is_link[name]]
    plain = [name for name in is_link if not is_link[name]] if links else paths
    return origin, read_committed(origin, plain) if plain else Candidate({}), links


def _on_disk(root: Path, places: Sequence[Path], note: Note) -> tuple[Origin, Candidate, list[str]]:
    origin, files, executable, links = Origin(root), {}, set(), []
    for place in places:
        if not place.exists():
            raise InputError(f"{place} does not exist. Check the path, and --repo.")
        name = _relative(place, origin)
        if place.is_file():
            files[name] = place.read_bytes()
            executable |= {name} if place.stat().st_mode & 0o100 else set()
            continue
        found = read_candidate(place)
        files |= {posixpath.normpath(f"{name}/{path}"): data for path, data in found.files.items()}
        executable |= {posixpath.normpath(f"{name}/{path}") for path in found.executable}
        links += [_relative(path, origin) for path in place.rglob("*") if path.is_symlink()]
    note("The files are not committed to git, so a result comes as a patch, not a branch.")
    return origin, Candidate(files, frozenset(executable)), links


def _clone(url: str) -> Path:
    """Kept under the state folder, since the result's branch is made in it."""
    name = slug(re.split(r"[/:]", url.rstrip("/").removesuffix(".git"))[-1])
    folder = state_home() / "clones" / fingerprint(url) / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):
        is_new = not (folder / ".git").is_dir()
        command = ("clone", "-q", "--", url, str(folder)) if is_new else ("fetch", "-q", "origin")
        status, _, errors = try_git(folder.parent if is_new else folder, *command)
        if status and is_new:
            shutil.rmtree(folder.parent)
    if status:
        raise InputError(f"--repo: git cannot fetch {url}: {scrub(errors)}")
    return folder


def _commit(journal: Journal, origin: Origin, wanted: str | None, *, is_clone: bool) -> str:
    """Pinned, so that a branch which moves does not spoil a resume."""

    def resolve() -> str:
        for name in [f"origin/{wanted or 'HEAD'}"] * is_clone + [wanted or "HEAD"]:
            ask = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
            status, found, _ = try_git(origin.root, *ask)
            if not status:
                return found.decode().strip()
        raise InputError(f"--commit: the repository has no commit {wanted!r}. Check the name.")

    return _COMMIT.once(journal, resolve, wanted or "")
