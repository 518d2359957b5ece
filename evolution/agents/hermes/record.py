"""The record in which Hermes's installer names the environments of a checkout."""

import hashlib
import json
import os
from pathlib import Path

from evolution.domain.errors import InputError
from evolution.system.folders import hermes_home, hermes_root


def recorded_python(source: Path) -> Path | None:
    """None without a record. A broken one is an error, as Hermes itself will not start on it."""
    if not (folder := record_folder(source)):
        return None
    record = folder / "facts.json"
    try:
        facts = json.loads(record.read_text(encoding="utf-8-sig"))
        if (named := facts.get("packages", {}).get("venv", {}).get("environment")) is None:
            return None
        environment = Path(named).resolve()
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise _broken(record, f"cannot be read ({error})") from None
    if not environment.is_relative_to((folder / "environments").resolve()):
        raise _broken(record, f"names an environment outside that install, {environment}")
    if not (environment / "pyvenv.cfg").is_file():
        raise _broken(record, f"names an environment that is not there, {environment}")
    return environment / "bin" / "python"


def python_for_tests(source: Path) -> Path | None:
    """Developers get a second environment, which has pytest and its plugins."""
    if not (folder := record_folder(source)):
        return None
    try:
        active = json.loads((folder / "test-environment" / "active.json").read_bytes())
        python: Path = folder / "test-environment" / active["generation"] / "venv/bin/python"
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return python if os.access(python, os.X_OK) else None


def record_folder(source: Path) -> Path | None:
    key = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:16]
    roots = hermes_root(hermes_home().absolute()), Path.home() / ".hermes", source.parent
    folders = (root / "installs" / key for root in roots)
    return next((folder for folder in folders if os.access(folder / "facts.json", os.F_OK)), None)


def _broken(record: Path, why: str) -> InputError:
    return InputError(
        f"Hermes's install record, {record}, {why}. Run `hermes pm repair`, or name an "
        "interpreter with --hermes-python."
    )
