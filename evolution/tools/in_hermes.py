"""The real Hermes as the agent, stopped at its first tool call."""

import json
from dataclasses import replace
from pathlib import Path

from evolution.agents.hermes.install import Install
from evolution.agents.hermes.runner import Runner, Setup
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import InputError
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Reply
from evolution.session import Session
from evolution.text.lines import count
from evolution.tools.target import ToolsTarget

_USUAL_TOOLSETS = ("hermes-cli",)


class HermesChooser:
    def __init__(self, session: Session, install: Install, target: ToolsTarget) -> None:
        """`self.target` is narrowed to the tools that this Hermes offers."""
        folder = target.origin.root / target.origin.prefix
        if folder.resolve() != install.source:
            raise InputError(
                f"The Hermes in {install.source} does not load the tools in {folder}, so it would "
                "never see a change. Leave out --agent hermes."
            )
        self._runner = Runner(session, install, harmless=True)
        self.name = self._runner.name
        toolsets = session.settings.toolsets or _USUAL_TOOLSETS
        self._setup = Setup(source=target.base, toolsets=toolsets, stop=lambda calls: True)
        request = self._runner.first_request(self._setup)
        self.footprint = Footprint(prompt_bytes=len(json.dumps(request)), ends_at_tool_call=True)
        sent = {t["function"]["name"] for t in request["tools"]}
        if absent := [name for name in target.only if name not in sent]:
            raise InputError(
                f"Hermes does not offer {absent[0]} here. Name its toolset with --toolsets, or "
                "leave out --agent hermes."
            )
        homes = {name: path for name, path in target.homes.items() if name in sent}
        self.target = replace(target, homes=homes)
        session.note(
            f"Hermes offers {len(homes)} of its {count(len(target.homes), 'tool')} here. The "
            "others are in other --toolsets or need a key, and are left out."
        )

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        target = self.target
        before = target.parts(target.base)
        shown = [text for name, text in target.parts(candidate).items() if text != before[name]]
        for passage in target.kept:  # Hermes may cut these out.
            shown = [piece for text in shown for piece in text.split(passage)]
        setup = replace(self._setup, source=candidate, shown=shown)
        return self._runner.run(task, setup, folder)
