"""A sandbox within a sandbox. The agent needs the network and its login; its commands get neither.

So the outer one hides the user's files, and each shell that the agent starts is an inner one.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evolution.agents.coding.dialect import Launch, users_folder, users_variables
from evolution.agents.world import GIT_IDENTITY, outside_any_repository
from evolution.domain.errors import InputError
from evolution.session import Session
from evolution.system import process, sandbox, stand_ins
from evolution.system.folders import scratch_folder, write_script
from evolution.system.sandbox import own_python

_USER_ID = 1000
"""The kernel lets no sandbox be made inside one whose user is root."""
_PROXIES = [
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str, str.upper)
]
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_NO_RG = "echo 'rg is not installed: install ripgrep' >&2; exit 127"


class Confinement:
    def __init__(self, session: Session, program: Path, title: str) -> None:
        self._network = session.settings.allow_network
        interpreter = _interpreter_of(program)
        kept = users_folder("XDG_CACHE_HOME", ".cache") / "opencode/bin/rg"
        self._rg = _found("rg") or (kept if kept.is_file() else None)
        self._path = [own_python()[0] / "bin", *([interpreter.parent] if interpreter else [])]
        certificates = map(Path, users_variables(_CERTIFICATES).values())
        needed = [*_installed(program), *_installed(interpreter), self._rg, *certificates]
        needed.append(_found("bwrap"))
        self._sandbox = sandbox.Sandbox(
            confined=sandbox.is_confined(session, title),
            readable=[*own_python(), *(path for path in needed if path and path.exists())],
            hidden=[*sandbox.private_paths(session), sandbox.PACKAGE],
            network=True,
        )
        self._is_nested = self._sandbox.confined
        if self._is_nested and (problem := self._why_not_nested()):
            if not session.settings.allow_unsandboxed:
                raise InputError(
                    f"{title}'s commands need a sandbox inside its own, which does not work "
                    f"here: {problem}\nGive --allow-unsandboxed to let them reach the network "
                    "and its login. Your other files stay hidden."
                )
            session.note(f"{title}'s commands could reach the network and its login.")
            self._is_nested = False

    def run(
        self,
        command: Sequence[str],
        launch: Launch,
        *,
        home: Path,
        folder: Path,
        stdin: str,
        timeout: float,
        programs: Path | None = None,
    ) -> process.Finished:
        """`programs` is a case's stand-ins."""
        for name, text in {**launch.files, "tmp/.keep": ""}.items():
            (path := home / name).parent.mkdir(parents=True, exist_ok=True)
            if not path.parent.resolve().is_relative_to(home):  # An earlier turn could write here.
                raise InputError(f"The agent made {path.parent.name} a link out of its home.")
            path.unlink(missing_ok=True)
            path.write_text(text, encoding="utf-8")
        private = {**launch.variables, **users_variables([*_PROXIES, *_CERTIFICATES])}
        with scratch_folder() as ours:
            shell = self._write_programs(ours, home, launch)
            usual = sandbox.SYSTEM_PATH if self._sandbox.confined else os.environ["PATH"]
            path_list = os.pathsep.join(map(str, [shell.parent, ours / "bin", *self._path, usual]))
            env = {
                "PATH": path_list,
                "HOME": str(home),
                "TMPDIR": str(home / "tmp"),
                **GIT_IDENTITY,
            }
            env |= {"SHELL": str(shell if self._is_nested else _found("bash") or "/bin/sh")}
            env |= stand_ins.variables(programs, env)
            shown = [*self._sandbox.readable, ours, *filter(None, [programs])]
            # Codex takes its shell from the password file.
            options = [*_as_user(), "--ro-bind", str(ours / "passwd"), "/etc/passwd"]
            return replace(self._sandbox, readable=shown, options=options).run(
                command,
                cwd=folder,
                timeout=timeout,
                stdin=stdin,
                env=outside_any_repository(private | env, folder),
                writable=[home],
            )

    def _write_programs(self, ours: Path, home: Path, launch: Launch) -> Path:
        """Returns the shell."""
        shells, bash = ours / "shells", _system("bash") or "/bin/sh"
        # Without one, OpenCode would download it for every rollout.
        write_script(
            ours / "bin/rg", f'exec {shlex.quote(str(self._rg))} "$@"' if self._rg else _NO_RG
        )
        login = shells / "bash" if self._is_nested else bash
        (ours / "passwd").write_text(f"agent:x:{_USER_ID}:{_USER_ID}::{home}:{login}\n")
        inner = [*_inner(self._network), "--tmpfs", str(shells), "--setenv", "SHELL", bash]
        for name in launch.files:
            inner += ["--ro-bind", os.devnull, str(home / name)]
        for name in [*launch.variables, *(() if self._network else _PROXIES)]:
            inner += ["--unsetenv", name]
        for name in ("bash", "sh", "zsh") if self._is_nested else ():
            write_script(shells / name, f'exec {shlex.join([*inner, _system(name) or bash])} "$@"')
        return shells / "bash"

    def _why_not_nested(self) -> str | None:
        with scratch_folder() as folder:
            outer = replace(self._sandbox, options=_as_user())
            done = outer.run([*_inner(self._network), "true"], cwd=folder, timeout=60)
        return done.tail() if done.status else None


def _as_user() -> list[str]:
    return ["--uid", str(_USER_ID), "--gid", str(_USER_ID)]


def _inner(network: bool) -> list[str]:
    words = [str(_found("bwrap")), "--unshare-user", "--die-with-parent", "--dev-bind", "/", "/"]
    return words if network else [*words, "--unshare-net"]


def _system(name: str) -> str | None:
    return shutil.which(name, path=sandbox.SYSTEM_PATH)


def _found(name: str) -> Path | None:
    return Path(found).resolve() if (found := shutil.which(name)) else None


def _interpreter_of(program: Path) -> Path | None:
    with program.open("rb") as file:
        named = re.match(rb"#!\s*(?:\S*/env +(?:-S +)?)?(\S+)", file.readline(500))
    found = named and shutil.which(os.fsdecode(named[1]))
    if not found:
        return None
    return Path(found) if "python" in Path(found).name else Path(found).resolve()


def _installed(program: Path | None) -> Iterator[Path]:
    """What must be shown for it to run: its package, and never the folder that only holds it."""
    if program is None:
        return
    if "python" in program.name:
        yield from sandbox.python_folders(program)
        return
    packages = [folder for folder in program.parents if folder.name == "node_modules"]
    prefix = program.parent.parent
    is_own = (prefix / "codex-package.json").exists() or (prefix / "include/node").exists()
    yield packages[-1] if packages else prefix if is_own and prefix != Path.home() else program
