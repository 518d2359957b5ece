"""A benchmark gate as its TOML file states it: a command, a result reader and a tolerance."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

from pydantic import PositiveFloat

from evolution.core.gates.readers import Reader
from evolution.domain.case import fingerprint
from evolution.domain.errors import InputError
from evolution.system.user_files import read_toml

BUILT_IN = Path(__file__).parent / "built_in"
TERMINAL = "terminal"
"""The one built-in gate that is no file."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GateFile:
    path: Path
    command: str = ""
    reader: Reader = "json"
    key: str = "score"
    """For the `json` reader: the dotted path to the score."""
    out_of: PositiveFloat = 1.0
    tolerance: float = 0.02
    minutes: float = 10.0
    """About how long one run takes. Gates run in this order."""
    timeout_seconds: PositiveFloat = 6 * 3600.0
    ready: str = ""
    """A quick command that fails if something is missing."""
    install: str = ""
    """What to tell the user then."""
    runs_hermes: bool = False
    sandbox: bool = False

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def fingerprint(self) -> str:
        """Of all that decides a score, with the scripts that it names in EVOLVE_GATE_DIR."""
        named = re.findall(r"EVOLVE_GATE_DIR[}\"]*/([\w./-]+)", self.command)
        scripts = [path for name in named if (path := self.path.parent / name).is_file()]
        texts = [path.read_bytes().decode("latin-1") for path in scripts]
        return fingerprint(self.command, self.reader, self.key, self.out_of, texts)

    @classmethod
    def named(cls, name_or_path: str) -> "GateFile":
        built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
        path = built_in.get(name_or_path) or Path(name_or_path).expanduser().absolute()
        if not path.is_file():
            raise InputError(
                f"No benchmark gate is named {name_or_path!r}, and there is no such file. Give "
                f"one of {TERMINAL}, {', '.join(built_in)}, or the path of a gate file."
            )
        kinds = {item.name: item.type for item in fields(cls) if item.name != "path"}
        gate = cls(path=path, **read_toml(path, kinds))
        if not gate.command.strip():
            raise InputError(f'{path} has no `command`. Add a line such as: command = "./bench.sh"')
        if not 0 <= gate.tolerance < 1:
            raise InputError(f"{path}: `tolerance` is a share from 0 to below 1, so 2% is 0.02.")
        return gate
