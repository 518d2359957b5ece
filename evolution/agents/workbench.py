"""Tools over one rollout's folder, for a DSPy program. Their docstrings are shown to the model."""

from collections.abc import Callable, Collection
from pathlib import Path

from evolution.agents.world import GIT_IDENTITY, outside_any_repository
from evolution.domain.errors import CallError
from evolution.system.sandbox import PATH_WITH_PYTHON, Sandbox
from evolution.system.stand_ins import variables
from evolution.text.lines import shorten

TOOLSETS = {"file": ("list_files", "read_file", "write_file"), "terminal": ("terminal",)}
_MAX_RESULT_CHARS = 20_000
_MAX_READ_BYTES = 2**20
_MAX_LISTED = 500


class ToolFailed(Exception):
    """The model is told, and may try something else."""


class Workbench:
    def __init__(
        self,
        folder: Path,
        skill: Path,
        sandbox: Sandbox,
        seconds_left: Callable[[], float],
        stand_ins: Path | None = None,
    ) -> None:
        """`skill` is the skill's folder, which can be read too."""
        self._folder, self._skill = folder.resolve(), skill.resolve()
        self._sandbox, self._seconds_left, self._stand_ins = sandbox, seconds_left, stand_ins

    def tools(self, toolsets: Collection[str]) -> list[Callable[..., str]]:
        return [getattr(self, name) for toolset in toolsets for name in TOOLSETS[toolset]]

    def list_files(self) -> str:
        """List the files of the working folder."""
        paths = (path.relative_to(self._folder) for path in self._folder.rglob("*"))
        names = sorted(str(p) for p in paths if ".git" not in p.parts)
        return "\n".join(names[:_MAX_LISTED]) or "The folder is empty."

    def read_file(self, path: str) -> str:
        """Read a text file. The path is relative to the working folder."""
        found = self._within(path, self._folder, self._skill)
        if not found.exists() and (self._skill / path).exists():  # A skill's links start there.
            found = self._within(str(self._skill / path), self._skill)
        if not found.is_file():
            raise ToolFailed(f"{path} is not a file.")
        with found.open("rb") as file:
            text = file.read(_MAX_READ_BYTES).decode(errors="replace")
        return shorten(text, _MAX_RESULT_CHARS) or "The file is empty."

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file. The path is relative to the working folder."""
        found = self._within(path, self._folder)
        if found.exists() and not found.is_file():
            raise ToolFailed(f"{path} is not a file.")
        found.parent.mkdir(parents=True, exist_ok=True)
        found.write_bytes(content.encode(errors="replace"))
        return f"Wrote {path}."

    def terminal(self, command: str) -> str:
        """Run a shell command in the working folder, and return what it prints."""
        env = {"PATH": PATH_WITH_PYTHON} | GIT_IDENTITY
        env = outside_any_repository(env | variables(self._stand_ins, env), self._folder)
        timeout = self._seconds_left() / 2  # So that there is time left to answer.
        try:
            done = self._sandbox.run(command, cwd=self._folder, timeout=timeout, env=env)
        except CallError as error:
            raise ToolFailed(f"The command was stopped: {error}.") from None
        output = shorten(done.stdout + done.stderr, _MAX_RESULT_CHARS)
        if done.status:
            raise ToolFailed(f"exit status {done.status}: {output}")
        return output or "It printed nothing."

    def _within(self, path: str, *folders: Path) -> Path:
        found = (self._folder / path).resolve()
        if not any(found.is_relative_to(folder) for folder in folders):
            raise ToolFailed(f"{path} is outside the working folder.")
        return found
