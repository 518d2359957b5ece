"""Schedulers and MCP hosts strip keys from the environment, so a file can supply them."""

import io
import os
from pathlib import Path

from dotenv.main import DotEnv

from evolution.system.user_files import read_text


def load_keys(path: Path | None) -> None:
    """A variable that is already set wins, also over a later line of the file."""
    for name, value in DotEnv(None, io.StringIO(read_text(path) if path else "")).parse():
        # Only keys: the file may be Hermes's own, whose other settings are not meant for us.
        if value and name.endswith(("KEY", "TOKEN")):
            os.environ.setdefault(name, value)
