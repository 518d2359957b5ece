"""Whether a run uses the user's Hermes: to run the cases, or only for its model."""

from dataclasses import replace
from pathlib import Path

from evolution.agents.hermes.configured import adopt_model
from evolution.agents.hermes.install import ENTRY, Install, find_install, find_source, is_installed
from evolution.domain.errors import InputError
from evolution.session import Session
from evolution.system.folders import hermes_home


def chosen_hermes(
    session: Session, *, repo: Path | None = None, must_be_there: bool = False
) -> Install | None:
    """Hermes, if it is to run the cases. Its model then serves the roles that no flag names.

    It is looked for in `repo` first. With `must_be_there`, one that is found elsewhere will not do.
    """
    settings = replace(session.settings, repo=repo or session.settings.repo)
    if settings.agent_cmd or settings.agent not in (None, "hermes"):
        return None
    is_asked = settings.agent or settings.hermes_python
    is_elsewhere = must_be_there and find_source(settings) != repo
    try:
        if is_elsewhere:
            raise InputError(f"{repo} has no {ENTRY}, so Hermes cannot run from it.")
        install = find_install(settings)
    except InputError as error:
        if is_asked:
            raise
        if not is_elsewhere and is_installed(settings):
            # A gain that another agent proved would say little about the user's own.
            raise InputError(f"{error}\nTo do without Hermes, give --agent dspy.") from None
        if repo or find_source(settings):
            session.note(f"The agent is DSPy, not Hermes. {error}")
        return None
    adopt_model(session, install)
    return install


def borrow_model(session: Session) -> None:
    """For a run in which Hermes is not the agent: where no flag names a model, use Hermes's."""
    if not session.models.name("proposer") and (hermes_home() / "config.yaml").is_file():
        try:
            adopt_model(session, find_install(session.settings))
        except InputError as error:  # Whatever needs a model will then ask for one.
            session.progress.note(str(error))
