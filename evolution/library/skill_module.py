"""A skill on disk as a DSPy module."""

import asyncio
import os
from typing import Any

import dspy

from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.library.examples import as_text
from evolution.programs.evolving import TextProgram
from evolution.skills.find import FILE_NAME, find_skill
from evolution.skills.target import instructions, require_text
from evolution.system.folders import case_files, read_candidate
from evolution.text.frontmatter import Document


class SkillModule(TextProgram):
    """`task_input -> reply`, on DSPy's configured LM. The body is its predictor's instructions.

    `skill` is the skill's folder, its SKILL.md, or its name. `text` is the whole SKILL.md.
    """

    def __init__(self, skill: str | os.PathLike[str]) -> None:
        if not isinstance(skill, str | os.PathLike):
            raise InputError(f"SkillModule takes a path or a name, not {type(skill).__name__}.")
        found = find_skill(os.fspath(skill), None)
        folder = found.path.resolve().parent
        read = require_text(read_candidate(folder), found)
        document = Document.of(instructions(read))
        others = read.without({FILE_NAME, *case_files(read.files, folder, Settings())})
        # A file may end at its closing dashes.
        head = document.head + ("\n" if document.head.endswith("-") else "")
        super().__init__(document.body, head, others.files)
        self.name = found.name

    def forward(self, task_input: Any = None, **inputs: Any) -> dspy.Prediction:  # type: ignore[override]
        """Examples may name their inputs as they like: all of them become the one request."""
        given = inputs if task_input is None else {"task_input": task_input, **inputs}
        if not given:
            raise InputError('Give the request, as in program(task_input="Dock for glass?").')
        return super().forward(as_text(given))

    async def aforward(self, task_input: Any = None, **inputs: Any) -> dspy.Prediction:
        return await asyncio.to_thread(self.forward, task_input, **inputs)
