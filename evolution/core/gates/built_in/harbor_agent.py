"""Harbor's Hermes agent, with the candidate in it. Harbor imports this file; evolution does not.

The stock agent installs upstream Hermes in each container, so it would never see a change.
"""

import os
import shlex
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from harbor.agents.installed.hermes import Hermes  # type: ignore[import-not-found]

_HOME, _SOURCE, _VENV = "/tmp/hermes", "/tmp/hermes-source", "/tmp/hermes-venv"
_CHAT = "hermes --yolo chat"
_INSTALL = f"""set -eu
export PATH="$HOME/.local/bin:$PATH"
command -v uv || curl -LsSf https://astral.sh/uv/install.sh | sh
cd {_SOURCE}  # So that uv takes a Python which this Hermes's pyproject.toml allows.
uv venv {_VENV}
uv pip install --python {_VENV}/bin/python -e {_SOURCE}
mkdir -p "$HOME/.local/bin" {_HOME}
ln -sf {_VENV}/bin/hermes "$HOME/.local/bin/hermes"
hermes --version
"""


class CandidateHermes(Hermes):
    async def install(self, environment: Any) -> None:
        checkout = Path(os.environ["EVOLVE_CHECKOUT"])
        if (checkout / "run_agent.py").is_file():
            await self.ensure_system_dependencies(environment, ("curl", "git", "ripgrep"))
            await self._send(environment, checkout, _SOURCE)
            await self.exec_as_agent(environment, command=_INSTALL)
        else:  # A skill from another repository.
            await super().install(environment)
        if os.environ["EVOLVE_SKILL"]:
            # A bundled skill of the same name would make the candidate ambiguous.
            marker = f"mkdir -p {_HOME} && touch {_HOME}/.no-bundled-skills"
            await self.exec_as_agent(environment, command=marker)
        if _skill():
            folder = Path(os.environ["EVOLVE_CANDIDATE"])
            await self._send(environment, folder, f"{_HOME}/skills/{_skill()}")

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        self._preloaded = False
        await super().run(instruction, environment, context)
        if _skill() and not self._preloaded:
            raise RuntimeError(
                "This Harbor starts Hermes another way, so the skill was not loaded."
            )

    async def exec_as_agent(self, environment: Any, command: str, **options: Any) -> Any:
        if _skill() and _CHAT in command:
            command = command.replace(_CHAT, f"{_CHAT} -s {shlex.quote(_skill())}")
            self._preloaded = True
        return await super().exec_as_agent(environment, command, **options)

    async def _send(self, environment: Any, folder: Path, destination: str) -> None:
        with tempfile.NamedTemporaryFile(suffix=".tar") as packed:
            with tarfile.open(packed.name, "w") as archive:
                for path in folder.iterdir():
                    if path.name != ".git":
                        archive.add(path, path.name)
            Path(packed.name).chmod(0o644)
            await environment.upload_file(packed.name, "/tmp/candidate.tar")
        there = shlex.quote(destination)
        unpack = f"mkdir -p {there} && tar -xf /tmp/candidate.tar -C {there}"
        await self.exec_as_agent(environment, command=unpack)


def _skill() -> str:
    """The skill under test. Its file is empty on the `none` side of a comparison."""
    name, file = os.environ["EVOLVE_SKILL"], Path(os.environ["EVOLVE_CANDIDATE"], "SKILL.md")
    return name if name and file.stat().st_size else ""
