"""Point a proposer at the few descriptions that the evidence concerns."""

from collections import Counter
from dataclasses import replace

from evolution.core.constraints import is_quotable
from evolution.search.brief import Brief, Evidence, NoCandidate, Proposal, Proposer
from evolution.search.proposers import chosen_proposer
from evolution.session import Session
from evolution.text.lines import shorten
from evolution.text.markdown import EXAMPLES_HEADING, fenced
from evolution.text.secrets import find_secrets, scrub
from evolution.tools.guards import first_call
from evolution.tools.target import ToolsTarget

_MOST_SHOWN_TOOLS = 8


def proposer_for(session: Session, target: ToolsTarget) -> Proposer:
    if session.settings.proposer == "examples":
        return ExampleRequests(target)
    return Focused(chosen_proposer(session, target), target, session.settings.objective)


class Focused:
    def __init__(self, inner: Proposer, target: ToolsTarget, objective: str) -> None:
        self.name, self.batch_size = inner.name, inner.batch_size
        self._inner, self._target, self._shorter = inner, target, objective == "shorter"

    def __call__(self, brief: Brief) -> Proposal:
        weights = self._sizes(brief) if self._shorter else self._blame(brief)
        weights = {part: n for part, n in weights.items() if part in brief.parts and n > 0}
        parts = brief.rng.choices(list(weights), list(weights.values())) if weights else brief.parts
        return self._inner(replace(brief, parts=parts, context=self._context(brief, parts[0])))

    def _sizes(self, brief: Brief) -> dict[str, int]:
        """Only tools that cases call for: nothing would show that another's cut is harmless."""
        wanted = {item.case.expected_tool for item in brief.evidence}
        parts = self._target.parts(brief.parent).items()
        return {
            name: len(t) ** 2 for name, t in parts if self._target.evolvable[name].tool in wanted
        }

    def _blame(self, brief: Brief) -> dict[str, int]:
        blamed: Counter[str] = Counter()
        for item in (item for item in brief.evidence if not item.rollout.passed):
            wanted, called = item.case.expected_tool, first_call(item.rollout)
            if wanted == called:
                blamed.update(
                    [called, *(f"{called}.{n}" for n in item.case.expected_arguments or ())]
                )
            else:
                blamed.update([wanted or called, wanted or called, called])
        return blamed

    def _context(self, brief: Brief, part: str) -> str:
        concerned = [self._target.evolvable[part].tool]
        for item in sorted(brief.evidence, key=lambda item: item.rollout.passed):
            concerned += [item.case.expected_tool or "", first_call(item.rollout)]
        tools = {tool.name: tool for tool in self._target.tools(brief.parent)}
        shown = [tools[name] for name in dict.fromkeys(concerned) if name in tools]
        listed = "\n\n".join(
            f"{t.signature}, in {self._target.homes[t.name]}: {shorten(t.text, 700)}"
            for t in shown[:_MOST_SHOWN_TOOLS]
        )
        return f"{brief.context}\n# The tools concerned\n\n{fenced(scrub(listed))}\n"


class ExampleRequests:
    """Gives each tool a training request that it missed, under a marked heading."""

    name = "worked examples (no model)"
    batch_size = 16

    def __init__(self, target: ToolsTarget) -> None:
        self._target = target

    def __call__(self, brief: Brief) -> Proposal:
        texts, changes = self._target.parts(brief.parent), dict[str, str]()
        for item in sorted(
            filter(_is_usable, brief.evidence), key=lambda e: len(e.case.task_input)
        ):
            tool, request = item.case.expected_tool or "", " ".join(item.case.task_input.split())
            if tool in changes or tool not in texts or request in texts[tool]:
                continue
            heading = "" if EXAMPLES_HEADING in texts[tool] else f"\n## {EXAMPLES_HEADING}"
            text = f"{texts[tool]}{heading}\n- {request}"
            if len(text) <= self._target.evolvable[tool].max_chars:
                changes[tool] = text
        if not changes:
            raise NoCandidate("no missed request of yours fits into its tool's description")
        return Proposal(self._target.with_parts(brief.parent, changes))


def _is_usable(item: Evidence) -> bool:
    case = item.case
    is_missed = first_call(item.rollout) != case.expected_tool
    return (
        is_missed
        and is_quotable(case)
        and not (case.files or case.follow_ups or find_secrets(case.task_input))
    )
