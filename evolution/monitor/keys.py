"""Schedulers and MCP hosts strip keys from the environment, so a file can supply them."""

import io
import os
from pathlib import Path

from dotenv.parser import parse_stream

from evolution.domain.progress import Note
from evolution.system.user_files import read_text


def load_keys(path: Path | None, note: Note) -> None:
    """A variable that is already set wins, also over a later line of the file."""
    for name, value, line, is_broken in parse_stream(io.StringIO(read_text(path) if path else "")):
        # Only keys: the file may be Hermes's own, whose other settings are not meant for us.
        key = value if name and name.endswith(("KEY", "TOKEN")) else None
        if is_broken or (key and not key.isascii()):
            note(
                f"{path}, line {line.line}, is left out. Write NAME=value, with no curly quotes "
                "or other characters beyond ASCII."
            )
        elif name and key:
            os.environ.setdefault(name, key)
