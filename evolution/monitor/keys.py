"""Schedulers and MCP hosts strip keys from the environment, so a file can supply them."""

import os
import re
from pathlib import Path

from evolution.domain.errors import InputError
from evolution.text.saved import decoded, line_of

# Only keys: the file may be Hermes's own, whose other settings are not meant for us.
_KEY = re.compile(r"""\s*(?:export\s+)?(\w*(?:KEY|TOKEN))\s*=\s*(?:"(.*?)"|'(.*?)'|([^\s#]\S*))""")


def load_keys(path: Path | None) -> None:
    """A variable that is already set wins."""
    if path is None:
        return
    try:
        text = decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the keys in {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}, line {line_of(error)}, is not UTF-8. Save it as that.") from None
    for line in text.splitlines():
        if found := _KEY.match(line):
            os.environ.setdefault(found[1], found[2] or found[3] or found[4] or "")
