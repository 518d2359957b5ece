"""Try each thing that a run depends on, through the code that a run would use."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from evolution.agents.coding.driver import DIALECTS, Driver
from evolution.agents.hermes.configured import adopt_model
from evolution.agents.hermes.install import find_install, find_source
from evolution.agents.hermes.runner import Runner, Setup
from evolution.domain.errors import EvolveError, InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.models import local_model
from evolution.models.roles import Role
from evolution.session import Session
from evolution.skills.find import all_skills
from evolution.system import sandbox
from evolution.system.folders import require_state_home
from evolution.system.forge import Forge
from evolution.system.git import git_text
from evolution.system.github_api import repository_name, token
from evolution.text.lines import count
from evolution.text.secrets import scrub


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    status: Literal["ok", "note", "fail"]
    detail: str


class _Absent(Exception):
    """Not set up or not to last, which only some runs would mind."""


def examine(settings: Settings, connect: bool, progress: Progress) -> Iterator[Finding]:
    with ExitStack() as cleanup:
        session = Session(replace(settings, dry_run=not connect), progress, None, cleanup)
        roles: tuple[Role, ...] = ("agent", "proposer", "judge")
        tests: dict[str, Callable[[], str]] = {
            "git": _git,
            "state": lambda: str(require_state_home()),
            "skills": partial(_skills, settings),
            "Hermes": partial(_hermes, session),
            **{role: partial(_model, session, role, connect) for role in roles},
            "demo": _demo,
            "sandbox": _sandbox,
            "GitHub": partial(_github, settings, connect),
        }
        for subject, test in tests.items():
            try:
                yield Finding(subject, "ok", scrub(test()))
            except _Absent as absent:
                yield Finding(subject, "note", scrub(str(absent)))
            except (EvolveError, OSError) as error:
                yield Finding(subject, "fail", scrub(str(error)))


def _git() -> str:
    if not shutil.which("git"):
        raise InputError("git is not installed. Install it, and put it on PATH.")
    return git_text(Path.cwd(), "version")


def _skills(settings: Settings) -> str:
    if not (found := all_skills(settings.repo)):
        raise _Absent("None was found. Point --repo at a folder that holds some.")
    return f"{count(len(found), 'skill')}. `evolve skills` lists them."


def _hermes(session: Session) -> str:
    settings = session.settings
    try:
        install = find_install(settings)
    except InputError as error:
        if settings.agent == "hermes" or settings.hermes_python or find_source(settings):
            raise
        raise _Absent(error) from None
    if not settings.agent_cmd and settings.agent not in ("dspy", *DIALECTS):
        # Only a start shows that its environment is whole.
        Runner(session, install, harmless=True, model="any").first_request(Setup())
        adopt_model(session, install)
    return f"{install.source}, run by {install.python}"


def _model(session: Session, role: Role, connect: bool) -> str:
    commands = {"agent": session.settings.agent_cmd, "proposer": session.settings.proposer_cmd}
    if command := commands.get(role):
        return f"your command, which was not run: {command}"
    if (role in ("agent", "proposer")) and (name := getattr(session.settings, role)) in DIALECTS:
        return f"{Driver(session, name, role).name}, which was not run"
    try:
        model = session.models[role]
    except InputError as error:
        if session.models.name(role) or session.models.default:
            raise
        raise _Absent(error) from None
    name = model.endpoint.model
    said = f"{name} is set up, but was not called (--connect does that)."
    if connect:
        session.retry(lambda: model.ask("Reply with the word ready.", max_tokens=1024))
        said = f"{name} answers."
    if not model.price:
        said += " No price is known for it, so --max-cost needs --price."
    if notice := model.terms.retirement(name):
        raise _Absent(f"{said}\n{notice}")
    return said


def _demo() -> str:
    try:
        local_model.require_extra()
    except InputError as error:
        raise _Absent(error) from None
    return "The `local` extra is installed."


def _sandbox() -> str:
    if problem := sandbox.why_unavailable():
        raise _Absent(
            f"{problem}\nAgents with tools, tests and code runs need it. Install bubblewrap (Linux "
            "only; on Ubuntu 24.04 allow it in AppArmor), or give --allow-unsandboxed."
        )
    return "bubblewrap works."


def _github(settings: Settings, connect: bool) -> str:
    if not token():
        if settings.open_pr:
            raise InputError(
                "The settings ask for pull requests. Set GITHUB_TOKEN, or: gh auth login"
            )
        raise _Absent(
            "There is no token, so results stay local branches. For --open-pr, set GITHUB_TOKEN "
            "or log in with: gh auth login"
        )
    root = settings.repo or find_source(settings) or Path.cwd()
    try:
        name = repository_name(root)
    except InputError as error:
        raise _Absent(error) from None
    if not connect:
        return f"There is a token for {name}, which was not tried (--connect does that)."
    forge = Forge(root)
    base = forge.base_branch()
    forge.require_access(base, forge.fetch(base), may_fork=False)
    return f"{name} can be reached, and pull requests would go to {base}."
