"""Run what a model wrote under bubblewrap, where it sees only what it is given."""

import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evolution.domain.errors import CallError, InputError, RunError
from evolution.session import Session
from evolution.system import process
from evolution.system.folders import hermes_home, scratch_folder, state_home

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PATH_WITH_PYTHON = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"
"""For a sandbox that shows `own_python()`."""
PACKAGE = Path(__file__).resolve().parents[1]
"""To hide from an agent, since it holds the built-in cases."""
_TMP_BYTES = 512 * 2**20
_SYSTEM = (
    "/usr /bin /sbin /lib /lib64 /etc/alternatives /etc/passwd /etc/group /etc/ld.so.cache "
    "/etc/localtime /etc/hosts /etc/nsswitch.conf"
)
_FOR_NETWORK = "/etc/resolv.conf /etc/ssl /etc/pki /etc/ca-certificates"


@dataclass(frozen=True, slots=True, kw_only=True)
class Sandbox:
    """Folders keep their own paths inside. `confined` is false only on the user's explicit flag."""

    confined: bool = True
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """Kept out of sight even where they lie inside a readable or a system folder."""
    network: bool = False
    max_memory_bytes: int | None = None
    options: Sequence[str] = ()
    """More of bubblewrap's, which come after the mounts."""

    def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path,
        timeout: float,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
    ) -> process.Finished:
        """`cwd` can be written to. The command gets no variable of the user's but those in `env`.

        Raises CallError on a timeout or too much output, and RunError if the sandbox did not start.
        """
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        # Through the shell, a missing program is the command's failure and not the sandbox's.
        limit = f"ulimit -v {self.max_memory_bytes // 1024}; " if self.max_memory_bytes else ""
        words = ["/bin/sh", "-c", f'{limit}exec "$@"', "sh", *words]
        with scratch_folder() as home, tempfile.TemporaryFile() as status:
            given = {"PATH": SYSTEM_PATH, "HOME": str(home), "LANG": "C.UTF-8", **(env or {})}
            if self.confined:
                report = ["--json-status-fd", str(status.fileno())]
                words = [*self.prefix([cwd, home, *writable]), *report, "--chdir", str(cwd), *words]
            fds = [status.fileno()] if self.confined else []
            done = process.run(
                words, cwd=cwd, timeout=timeout, stdin=stdin, env=given, pass_fds=fds
            )
            status.seek(0)
            # A failure to set up exits 1, like a failed test. Only the report tells them apart.
            if self.confined and b'"exit-code"' not in status.read():
                raise RunError(f"The sandbox did not start: {done.tail()}")
        return done

    def prefix(self, writable: Sequence[Path], tmp: Path | None = None) -> list[str]:
        """The bubblewrap command, to which more options and then the program are added."""
        words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
        words += ["--new-session", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        if tmp:
            words += ["--bind", str(tmp), "/tmp"]
        else:
            words += [*(["--size", str(_TMP_BYTES)] if _can_size() else []), "--tmpfs", "/tmp"]
        words += ["--share-net"] if self.network else []
        return [*words, *self._mounts(writable), *self.options]

    def _mounts(self, writable: Sequence[Path]) -> list[str]:
        words = []
        system = [*_SYSTEM.split(), *(_FOR_NETWORK.split() if self.network else ())]
        mounts = {Path(name): "--ro-bind-try" for name in system}
        mounts |= dict.fromkeys(self.readable, "--ro-bind") | dict.fromkeys(writable, "--bind")
        masks = {
            path
            for path in self.hidden
            if path.exists() and path not in mounts and any(p in mounts for p in path.parents)
        }
        # Outer paths first, so that a mount inside a hidden folder shows, and the reverse hides.
        for path in sorted([*mounts, *masks], key=lambda path: len(path.parts)):
            if path in self.readable and path.is_symlink() and path.is_file():
                is_shown = any(folder in mounts for folder in path.parents)
                words += [] if is_shown else ["--symlink", str(path.resolve()), str(path)]
                words += ["--ro-bind", *[str(path.resolve())] * 2]
            elif path in mounts:
                words += [mounts[path], str(path), str(path)]
            elif path.is_dir():
                words += ["--tmpfs", str(path)]
            else:
                words += ["--ro-bind", os.devnull, str(path)]
        for path in filter(Path.is_dir, masks):
            words += ["--remount-ro", str(path)]
        return words


def private_paths(session: Session) -> list[Path]:
    """What no agent may read: the user's home and Hermes's, the cases, and the run's own files."""
    cases = filter(None, (session.settings.dataset_path, session.settings.transfer_dataset))
    paths = [Path.home(), hermes_home(), state_home(), session.out, *map(Path, cases)]
    return [path.expanduser().resolve() for path in paths if path]


def is_confined(session: Session, what: str) -> bool:
    """Whether `what` will run in the sandbox. Without one it may run only on an explicit flag."""
    problem = why_unavailable()
    if problem and not session.settings.allow_unsandboxed:
        raise InputError(
            f"{what} must run in a sandbox, and bubblewrap does not work here: {problem}\n"
            "Install or enable it (Linux only), or give --allow-unsandboxed to let it run with "
            "your own access to this machine."
        )
    if problem:
        session.note(f"{what} ran without a sandbox, as --allow-unsandboxed permits.")
    return not problem


@cache
def why_unavailable() -> str | None:
    """Tried for real: having the program is not enough under AppArmor or in Docker."""
    if not shutil.which("bwrap"):
        return "bwrap is not installed."
    try:
        with scratch_folder() as folder:
            done = Sandbox().run("true", cwd=folder, timeout=60)
    except (RunError, CallError) as error:
        return str(error)
    return done.tail() if done.status else None


@cache
def own_python() -> tuple[Path, ...]:
    return tuple(python_folders(sys.executable))


# A venv may take its packages from another, by a .pth file or by links.
_OWN_FOLDERS = """
import glob, os, sys
sites = [path for path in sys.path if path.endswith("-packages")]
held = [path for site in sites for path in glob.glob(site + "/*") if os.path.islink(path)]
sites += sorted({os.path.dirname(os.path.realpath(path)) for path in held})
sites = [site for site in sites if site.endswith("-packages") and os.path.isdir(site)]
print(sys.prefix, sys.base_prefix, *sites, sep="\\n")
"""


def python_folders(python: str | os.PathLike[str]) -> list[Path]:
    """What an interpreter must be able to read: its venv, and the Python behind that."""
    ask = [str(python), "-I", "-B", "-c", _OWN_FOLDERS]
    done = process.run(ask, cwd=Path("/"), timeout=60)
    if done.status:
        raise InputError(f"{python} does not work as a Python interpreter: {done.tail()}")
    folders = [Path(line) for line in done.stdout.splitlines()]
    folders += [folder.resolve() for folder in folders]
    hop = Path(python)
    while hop.is_symlink():  # It may reach its Python by other names.
        hop = Path(os.path.normpath(hop.parent / hop.readlink()))
        # Of a folder that only holds a link, such as ~/.local, nothing else may show.
        folders.append(hop.parent.parent if hop.parent.parent.resolve() in folders else hop)
    homes = (Path.home(), *Path.home().parents)
    return [folder for folder in dict.fromkeys(folders) if folder not in homes]


@cache
def _can_size() -> bool:
    return "--size" in process.run(["bwrap", "--help"], cwd=Path("/"), timeout=60).stdout
