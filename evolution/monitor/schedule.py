"""The weekly job, in Hermes's cron, the user's crontab or a GitHub Actions workflow."""

import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

import jinja2
from cronsim import CronSim, CronSimError

from evolution.agents.hermes.install import find_source
from evolution.domain.errors import InputError, RunError
from evolution.domain.settings import Settings
from evolution.store.config import Config, config_path, read_config
from evolution.system import checkout, process
from evolution.system.folders import hermes_home, state_home, write_atomically

JOB_NAME = "evolution-weekly"
WEEKLY_USD = 10
_PASSED_ON = ("HERMES_HOME", "HERMES_AGENT_REPO", "GITHUB_API_URL", "GITHUB_REPOSITORY", "PATH")


@dataclass(frozen=True, slots=True)
class Weekly:
    cron: str
    config: Path | None
    repo: Path | None
    weekly_cost: float | None = None
    own_keys: Path | None = None
    """The `env_file` of the settings."""

    def __post_init__(self) -> None:
        advice = "Give five fields, such as '0 3 * * 1'."
        # cronsim also takes seconds, `#` and line breaks, which a crontab would misread.
        if not re.fullmatch(r"(?:[^\s#]+ ){4}[^\s#]+", self.cron):
            raise InputError(f"--cron is {self.cron!r}. {advice}")
        try:
            CronSim(self.cron, datetime.now())
        except CronSimError as error:
            raise InputError(f"--cron is {self.cron!r}: {str(error).lower()}. {advice}") from None

    @property
    def limit(self) -> list[str]:
        """The default gives way to the settings file, should the user set a limit there later."""
        if self.weekly_cost is None:
            return ["--default-weekly-cost", str(WEEKLY_USD)]
        return ["--weekly-cost", f"{self.weekly_cost:g}"]

    def script(self, *, detached: bool, env_file: Path | None = None) -> bytes:
        """It names no key. A scheduler gives a job few variables, so the others are written out."""
        command = [sys.executable, "-P", "-m", "evolution.monitor", "--quiet", *self.limit]
        if config_path(self.config).exists():
            command += ["--config", str(config_path(self.config))]
        if self.repo:
            command += ["--repo", str(self.repo.absolute())]
        if env_file:
            command += ["--env-file", str(env_file)]
        variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        variables |= {"EVOLUTION_HOME": str(state_home()), "HOME": str(Path.home())}
        return _render(
            "weekly.sh",
            command=shlex.join(command),
            variables=variables,
            cwd=Path.cwd(),
            detached=detached,
        )


class Scheduler(Protocol):
    def install(self, weekly: Weekly) -> str:
        """Replaces a job that is there. Returns what the user should know."""

    def show(self) -> str | None:
        """None if no job is installed."""

    def remove(self) -> None: ...


class HermesCron:
    """`hermes cron` exits 0 when it fails and allows duplicates, so its own file is the witness."""

    def __init__(self, python: str | None, deliver: str) -> None:
        self._home, self._python, self._deliver = hermes_home(), python, deliver
        self._script = self._home / "scripts" / f"{JOB_NAME}.sh"

    def install(self, weekly: Weekly) -> str:
        self._command()
        older = self._jobs()
        # Hermes strips keys from a job's environment, and gives a job as little as two minutes.
        keys = self._home / ".env"
        script = weekly.script(
            detached=True, env_file=keys if keys.exists() and not weekly.own_keys else None
        )
        _write(self._script, script)
        job = ["--name", JOB_NAME, "--script", self._script.name, "--no-agent"]
        said = self._hermes("create", weekly.cron, *job, "--deliver", self._deliver)
        if len(self._jobs()) <= len(older):
            raise RunError(f"Hermes did not create the job: {said}")
        self._remove(older)
        return "Hermes fires it only while its gateway runs. `hermes cron status` tells you."

    def show(self) -> str | None:
        lines = [
            f"{job.get('schedule_display')}, next at {job.get('next_run_at')}, "
            f"last status {job.get('last_status') or 'none yet'} (job {job['id']})"
            for job in self._jobs()
        ]
        return "; ".join(lines) or None

    def remove(self) -> None:
        self._remove(self._jobs())
        self._script.unlink(missing_ok=True)

    def _remove(self, jobs: list[Any]) -> None:
        for job in jobs:
            said = self._hermes("remove", job["id"])
            if any(other["id"] == job["id"] for other in self._jobs()):
                raise RunError(f"Hermes did not remove job {job['id']}: {said}")

    def _jobs(self) -> list[Any]:
        path = self._home / "cron" / "jobs.json"
        try:
            jobs = json.loads(path.read_bytes())["jobs"] if path.exists() else []
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a list of Hermes's jobs. Try `hermes cron list`."
            ) from None
        return [job for job in jobs if job.get("name") == JOB_NAME]

    def _command(self) -> list[str]:
        if self._python:
            return [self._python, "-m", "hermes_cli.main"]
        usual = self._home / "hermes-agent" / "venv" / "bin" / "hermes"
        if program := shutil.which("hermes") or shutil.which(usual):
            return [program]
        raise InputError(
            "Hermes was not found. Give --hermes-python, or use --with crontab or github."
        )

    def _hermes(self, *arguments: str) -> str:
        self._home.mkdir(parents=True, exist_ok=True)
        env = process.user_environment(
            HERMES_HOME=str(self._home),
            HERMES_DISABLE_LAZY_INSTALLS="1",
            PYTHONDONTWRITEBYTECODE="1",
        )
        return process.run(
            [*self._command(), "cron", *arguments], cwd=self._home, env=env, timeout=300
        ).tail()


class Crontab:
    _MARK = f" # {JOB_NAME}"

    def __init__(self) -> None:
        self._script = state_home() / f"{JOB_NAME}.sh"

    def install(self, weekly: Weekly) -> str:
        if not shutil.which("crontab"):
            raise InputError(
                "There is no `crontab` here. Install cron, or use --with hermes or github."
            )
        _write(self._script, weekly.script(detached=False))
        command = shlex.quote(str(self._script)).replace("%", r"\%")  # cron ends a command at %.
        self._save([*self._others(), f"{weekly.cron} {command}{self._MARK}"])
        if weekly.own_keys:
            return f"Its keys come from {weekly.own_keys}."
        return "cron gives a job no keys. Name a file of them as `env_file` under [monitor]."

    def show(self) -> str | None:
        return next((line for line in self._lines() if line.endswith(self._MARK)), None)

    def remove(self) -> None:
        self._save(self._others())
        self._script.unlink(missing_ok=True)

    def _others(self) -> list[str]:
        return [line for line in self._lines() if not line.endswith(self._MARK)]

    def _lines(self) -> list[str]:
        if not shutil.which("crontab"):
            return []
        env = process.user_environment(LC_ALL="C")
        done = process.run(["crontab", "-l"], cwd=Path.cwd(), env=env, timeout=60)
        # Taking an unreadable crontab for an empty one would wipe it.
        if (done.status and "no crontab" not in done.stderr) or "\ufffd" in done.stdout:
            raise RunError(
                f"Your crontab cannot be read, so it was left alone: {done.stderr.strip()}"
            )
        return done.stdout.removesuffix("\n").split("\n") if done.stdout else []

    def _save(self, lines: list[str]) -> None:
        done = process.run(
            ["crontab", "-"], cwd=Path.cwd(), stdin="".join(f"{x}\n" for x in lines), timeout=60
        )
        if done.status:
            raise RunError(f"crontab refused the change: {done.tail()}")


class Workflow:
    _MARK = b"# Written by `evolve schedule`."

    def __init__(self, repo: Path | None) -> None:
        origin = checkout.repository_of(repo or Path.cwd())
        self._root = origin.root if origin else None
        self._path = (self._root or Path.cwd()) / ".github" / "workflows" / f"{JOB_NAME}.yml"

    def settings(self, named: Path | None) -> Config:
        """Those that a runner will read."""
        path = named or (self._root or Path.cwd()) / "evolution.toml"
        return read_config(path) if path.exists() else Config()

    def install(self, weekly: Weekly) -> str:
        if self._root is None:
            raise InputError("A workflow needs a git repository. Run this in one, or give --repo.")
        config = (weekly.config or self._root / "evolution.toml").resolve()
        inside = config.is_relative_to(self._root.resolve()) and config.relative_to(
            self._root.resolve()
        )
        if not (config.exists() and inside and re.fullmatch(r"[\w./-]+", str(inside))):
            raise InputError(
                "A runner sees only the repository. Put the settings in evolution.toml at its top, "
                'with a table such as [targets."skill:triage"] for each target.'
            )
        if self._path.exists() and not self.show():
            raise InputError(f"{self._path} was not written by this command. Move it away first.")
        # The runner gets the agent that a run here would have.
        hermes = "hermes-agent" if find_source(Settings(repo=self._root)) else "none"
        values = {"cron": weekly.cron, "config": inside, "limit": " ".join(weekly.limit)}
        _write(self._path, _render("weekly.yml", hermes=hermes, **values), mode=0o644)
        return (
            f"Commit {self._path}. In the repository's settings, set the variable EVOLUTION_SOURCE "
            "to the git URL that pip installs this tool from, add your model's key as a secret, "
            "and allow Actions to create pull requests."
        )

    def show(self) -> str | None:
        is_ours = self._path.exists() and self._path.read_bytes().startswith(self._MARK)
        return str(self._path) if is_ours else None

    def remove(self) -> None:
        self._path.unlink()


def _write(path: Path, data: bytes, mode: int = 0o700) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)
    path.chmod(mode)


def _render(name: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evolution.monitor"),
        undefined=jinja2.StrictUndefined,
        variable_start_string="[[",
        variable_end_string="]]",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = lambda value: shlex.quote(str(value))
    return environment.get_template(name).render(**values).encode()
