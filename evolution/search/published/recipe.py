"""A way of asking for an edit: some steps of thought, then the edit itself.

A model takes each step as a call of its own. A command is asked to take them itself.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evolution.domain.candidate import Candidate
from evolution.domain.case import fingerprint
from evolution.search.brief import MAX_FIELD_CHARS, Evidence
from evolution.search.history import Node
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.population import shown_change
from evolution.search.templating import render
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

THOUGHT = "thought"
"""In a node's notes: what the last step concluded."""

Shows = Callable[[Turn, Sequence[Candidate], Sequence[Evidence]], str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    edit: str
    steps: tuple[str, ...] = ()
    shows: Shows = lambda turn, parents, evidence: ""
    """What the method remembers or has worked out, as Markdown. No validation case is in it."""
    notes: Callable[[Turn], Mapping[str, Any]] = lambda turn: {}
    """Kept with the node, and filled into `edit`."""
    done: str | None = None
    """A thought that starts with this proposes nothing."""

    def __call__(
        self, turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]
    ) -> Node | None:
        lab, notes = turn.lab, dict(self.notes(turn))
        shown, thought = self.shows(turn, parents, evidence), ""
        for step in self.steps if lab.adviser.has_model else ():
            thought = notes[THOUGHT] = _think(turn, step, shown, thought, parents[0], evidence)
            if self.done and thought.strip("*_`\"' \n").upper().startswith(self.done):
                return None
        guidance = render(
            "recipe.md",
            shown=shown,
            steps=() if thought else self.steps,
            thought=thought,
            edit=self.edit.format(**notes),
        )
        return lab.propose(parents[0], evidence, guidance=guidance.strip(), notes=notes).result()


def text_of(lab: Lab, candidate: Candidate, max_chars: int) -> str:
    parts = lab.target.parts(candidate)
    named = (f"[{name}]\n{text}" if len(parts) > 1 else text for name, text in parts.items())
    return shorten(scrub("\n\n".join(named)), 6 * max_chars)


def edit_of(lab: Lab, node: Node) -> str:
    return shown_change(lab, *lab.history.arms(node))


def section(title: str, items: Sequence[str]) -> str:
    return "\n\n".join([f"## {title}", *items, ""]) if items else ""


def _think(
    turn: Turn, step: str, shown: str, earlier: str, parent: Candidate, seen: Sequence[Evidence]
) -> str:
    from evolution.programs.advising import Analyse

    def inputs(max_chars: int) -> dict[str, str]:
        rows = (json.dumps(item.as_json(max_chars), ensure_ascii=False) for item in seen)
        return {
            "the_text": text_of(turn.lab, parent, max_chars),
            "evidence": "\n".join(rows),
            "background": shorten(shown, 6 * max_chars),
            "your_analysis_so_far": earlier,
            "your_task": step,
        }

    key = fingerprint(turn.number, inputs(MAX_FIELD_CHARS))
    return turn.lab.adviser.thought(key, Analyse, inputs)
