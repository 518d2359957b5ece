"""A scratch checkout in which the user's own programs work, with or without the sandbox."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evolution.agents.hermes.install import find_install
from evolution.agents.hermes.record import python_for_tests
from evolution.domain.candidate import Candidate, Target
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.system import checkout, process
from evolution.system.folders import scratch_folder
from evolution.system.sandbox import Sandbox, python_folders
from evolution.text.secrets import find_secrets

_VENVS = (".venv", "venv")
_BESIDE_BIN = ("lib", "lib64", "libexec", "versions")
_ALWAYS_THERE = tuple(
    map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/dev", "/proc", "/sys"))
)
_PLACES = ("HOME", "TMP", "TEMP", "XDG_", "HERMES_HOME", "EVOLUTION_HOME", "PWD", "OLDPWD")
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG")

MAX_MEMORY_BYTES = 8 * 2**30


@dataclass(frozen=True, slots=True, kw_only=True)
class Workspace:
    folder: Path
    results: Path
    """An empty folder, beside the checkout, that the command may write to."""
    env: Mapping[str, str]
    sandbox: Sandbox | None

    def run(self, command: str, timeout: float, **variables: str) -> process.Finished:
        env = {**self.env, **variables}
        if self.sandbox is None:
            return process.run(command, cwd=self.folder, env=env, timeout=timeout)
        return self.sandbox.run(
            command, cwd=self.folder, env=env, timeout=timeout, writable=[self.results]
        )


@contextmanager
def workspace(
    target: Target,
    candidate: Candidate,
    *,
    confined: bool,
    needs: Sequence[str],
    network: bool = False,
    lent: Sequence[Path] = (),
) -> Iterator[Workspace]:
    """`needs` are commands or paths. In the sandbox, the files that they name can be read.

    `lent` are folders of further Python packages.
    """
    origin = target.origin
    with (
        checkout.scratch_checkout(origin, target.base, candidate) as folder,
        scratch_folder() as results,
    ):
        # What is installed in the user's tree is not in git, and runners look for it there.
        installed = [origin.root / name for name in (*_VENVS, "node_modules")]
        installed = [p for p in installed if p.is_dir() and not os.path.lexists(folder / p.name)]
        for path in installed if confined else ():
            (folder / path.name).symlink_to(path)
        # The checkout comes first, or an editable install would have the user's tree tested.
        imports = [str(path) for path in (folder, folder / "src") if path.is_dir()]
        imports += filter(None, [os.environ.get("PYTHONPATH")])
        imports += map(str, lent)
        env = _environment(confined) | {"PYTHONPATH": os.pathsep.join(imports)}
        sandbox = None
        if confined:
            wanted = [*installed, *_programs(" ".join(needs), env.get("PATH", ""))]
            wanted += [Path(path) for entry in imports[1:] for path in entry.split(os.pathsep)]
            wanted += checkout.borrowed_objects(folder) if origin.commit else []
            sandbox = Sandbox(
                readable=_mountable(wanted, folder),
                network=network,
                # Benchmarks, which have the network, start whole agents.
                max_memory_bytes=MAX_MEMORY_BYTES
                if target.traits.holds_code and not network
                else None,
            )
        yield Workspace(folder=folder, results=results, env=env, sandbox=sandbox)


def python_for(settings: Settings, target: Target) -> str:
    """The interpreter that has the repository's dependencies."""
    if named := settings.hermes_python:
        if found := shutil.which(Path(named).expanduser()):
            return str(Path(found).absolute())
        raise InputError(f"--hermes-python: {named} is not a program. Check the path.")
    if is_hermes(target):
        if python := python_for_tests(target.origin.root):
            return str(python)
        with suppress(InputError):
            return str(find_install(settings).python)
    own = (target.origin.root / name / "bin" / "python" for name in _VENVS)
    return next((str(python) for python in own if python.is_file()), sys.executable)


def is_hermes(target: Target) -> bool:
    return target.origin.commit is not None and (target.origin.root / "run_agent.py").is_file()


def _environment(confined: bool) -> dict[str, str]:
    env = {k: v for k, v in process.user_environment().items() if not k.startswith(_GIT_PLACES)}
    if not confined:
        return env
    return {k: v for k, v in env.items() if not (k.startswith(_PLACES) or find_secrets(v))}


def _programs(command: str, search_path: str) -> Iterator[Path]:
    """The folders on PATH, the files that the command names, and what those need to run."""
    folders = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    yield from folders
    for word in dict.fromkeys([*re.findall(r"[^\s'\"=;&|<>()]+", command), "python", "python3"]):
        found = word if word.startswith("/") else shutil.which(word, path=search_path)
        if found and os.path.exists(found):  # noqa: PTH110 - a word may be too long for a path
            yield Path(found)
            folders += [Path(found).parent, Path(found).resolve().parent]
    for quoted in re.findall(r"""(?<=['"])/[^'"]+(?=['"])""", command):
        yield Path(quoted)
        folders.append(Path(quoted).parent)
    for folder in dict.fromkeys(f for f in folders if f.name in ("bin", "shims")):
        yield from (folder, *(folder.parent / name for name in _BESIDE_BIN))
        if os.path.exists(folder.parent / "pyvenv.cfg") and os.path.exists(folder / "python"):  # noqa: PTH110
            yield from _python_folders(folder / "python")


@cache
def _python_folders(python: Path) -> list[Path]:
    return python_folders(python)


def _mountable(paths: Sequence[Path], work: Path) -> list[Path]:
    """Only the outermost, and never one so wide that it shows the home or the temporary folder."""
    private = {folder for inner in (Path.home(), work) for folder in (inner, *inner.parents)}
    there = [path for path in paths if path.is_absolute() and os.access(path, os.R_OK)]
    kept = list(_ALWAYS_THERE)
    for path in sorted(
        {Path(os.path.normpath(p)) for given in there for p in (given, given.resolve())}
    ):
        is_plain = path.is_dir() or path.is_file()
        if (
            is_plain
            and path.resolve() not in private
            and not any(map(path.is_relative_to, [*kept, work]))
        ):
            kept.append(path)
    return kept[len(_ALWAYS_THERE) :]
