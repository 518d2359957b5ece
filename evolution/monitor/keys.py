"""Schedulers and MCP hosts strip keys from the environment, so a file can supply them."""

import os
import re
from pathlib import Path

from evolution.domain.errors import InputError

# Only keys: the file may be Hermes's own, whose other settings are not meant for us.
_KEY = re.compile(r"""\s*(?:export\s+)?(\w*(?:KEY|TOKEN))\s*=\s*(?:"(.*?)"|'(.*?)'|([^\s#]\S*))""")


def load_keys(path: Path | None) -> None:
    """A variable that is already set wins."""
    if path is None:
        return
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the keys in {path}: {error.strerror}.") from None
    is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")  # As PowerShell's `>` writes it.
    for line in data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").splitlines():
        if found := _KEY.match(line):
            os.environ.setdefault(found[1], found[2] or found[3] or found[4] or "")
