"""A search with some seams replaced by functions of plain values, which never touch the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evolution.domain.candidate import Candidate
from evolution.domain.rollout import mean_score
from evolution.library.cases import GivenCases
from evolution.library.functions import Function, result_of, wrong_return
from evolution.library.target import candidate_of, text_of
from evolution.search import seams
from evolution.search.brief import Evidence
from evolution.search.finalists import MOST_FINALISTS, Finalist, finalists
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.methods import Method


@dataclass(frozen=True)
class OwnSeams:
    """They go into hill climbing alone: another method's seams read one another's notes."""

    functions: Mapping[str, Function]
    cases: GivenCases

    def method(self) -> Method:
        own = list(self.functions)
        return Method(
            name=f"hill climbing with own {', '.join(own)}",
            summary="The plainest seams, and the caller's.",
            search=replace(seams.PLAIN, **{name: getattr(self, name) for name in own}),
            finalists=_accepted if "accept" in own else finalists,
        )

    def select(self, turn: Turn) -> list[Candidate]:
        lab = turn.lab
        versions = {text_of(version): version for version in lab.history.heads}
        scores = {text: mean_score(lab.measure(v, lab.val)) for text, v in versions.items()}
        chosen = self._call("select", scores)
        if not isinstance(chosen, str) or chosen not in versions:
            raise wrong_return("select", chosen, "one of the texts that it was given")
        return [versions[chosen]]

    def sample(self, turn: Turn, parent: Candidate) -> list[Evidence] | None:
        lab = turn.lab
        rows = [dict(self.cases.row(case)) for case in lab.train]
        by_identity = {id(row): case for row, case in zip(rows, lab.train, strict=True)}
        chosen = self._call("sample", list(rows))
        if not isinstance(chosen, Sequence) or any(id(row) not in by_identity for row in chosen):
            raise wrong_return("sample", chosen, "a list of the very cases that it was given")
        batch = [by_identity[id(row)] for row in chosen]
        return list(map(Evidence, batch, lab.measure(parent, batch))) or None

    def combine(self, lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
        head, edits = lab.history.head, [node.candidate for node in waiting if node.candidate]
        text = self._call("combine", text_of(head), list(map(text_of, edits)))
        if not isinstance(text, str):
            raise wrong_return("combine", text, "one text")
        yield lab.derive(candidate_of(text), [head, *edits], seams.MERGE)

    def accept(self, lab: Lab, node: Node) -> Outcome:
        arms = lab.history.arms(node)
        lab.evaluator.run((arm, case, 0) for arm in arms for case in lab.val)
        pairs = [[lab.score(arm, case) for arm in arms] for case in lab.val]
        scored = [pair for pair in pairs if None not in pair]
        if not scored:
            return Outcome(False, "no validation case could be scored")
        before, after = map(list, zip(*scored, strict=True))
        accepted = self._call("accept", before, after)
        if accepted not in (True, False):
            raise wrong_return("accept", accepted, "True or False")
        return Outcome(bool(accepted), "by the caller's rule")

    def _call(self, seam: str, *arguments: Any) -> Any:
        return result_of(self.functions[seam], *arguments)


def _accepted(lab: Lab) -> list[Finalist]:
    """Newest first. What the caller's rule turned down is never a finalist."""
    nodes = [node for node, outcome in reversed(lab.history.settled) if outcome.accepted]
    versions = {
        n.candidate.id: n.candidate for n in nodes if n.candidate and n.candidate != lab.base
    }
    return [Finalist(version) for version in versions.values()][:MOST_FINALISTS]
