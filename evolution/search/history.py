"""Every candidate that a run has seen, in order. A method's state is a fold over these nodes."""

import base64
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.case import fingerprint
from evolution.domain.progress import Progress
from evolution.models.budget import Budget
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.text.secrets import scrub

PROBE = "probe"
"""In a node's notes: it is the search's own working, and no variant to show a reviewer."""
NO_CANDIDATE = "proposal"
"""In place of a guardrail's name, where the proposer gave nothing to check."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    number: int
    candidate: Candidate | None
    """None if it was refused. Refused text is not kept: it may hold a secret."""
    parents: tuple[str, ...]
    """Candidate ids."""
    author: str
    evidence: tuple[str, ...] = ()
    """The keys of the training cases that its author saw."""
    refusal: Refusal | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)
    request: str | None = None
    """Names the proposal that was paid for, so that a resumed run gets it free."""
    rollouts: int = 0
    """How many the run had spent by then."""
    key: str | None = None
    """Names a node that is no proposal, so that a resumed run does not add it again."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a method made of a node. It steers the search, and ships nothing."""

    accepted: bool
    """An accepted node becomes the head."""
    reason: str = ""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold. Read it back from the history, where tuples are lists."""


@dataclass(frozen=True, slots=True)
class _Changes:
    """A candidate, less the files that are the base's. Each is in base 64, or None if removed."""

    files: dict[str, str | None]
    executable: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class _StoredNode(Node):
    candidate: _Changes | None  # type: ignore[assignment]


_NODE = Row[_StoredNode]("node")
_SCREENING = Row[tuple[int, bool, str, dict[str, Any]]]("screening")
_OUTCOME = Row[tuple[int, bool, str, dict[str, Any]]]("outcome")
_ESTIMATE = Row[float]("estimate")


class History:
    def __init__(
        self,
        journal: Journal,
        base: Candidate,
        refusal_of: Callable[[Candidate], Refusal | None],
        budget: Budget,
        progress: Progress,
    ) -> None:
        """`refusal_of` asks the cheap guardrails, and records nothing."""
        self.journal, self.refusal_of = journal, refusal_of
        self._base, self._budget, self._progress = base, budget, progress
        self._lock = threading.Lock()
        self._candidates = {base.id: base}
        self._requests: dict[str, Node] = {}
        self._keyed: dict[str, Node] = {}
        self.nodes: list[Node] = []
        self.head = base
        """The candidate that was accepted last."""
        self.settled: list[tuple[Node, Outcome]] = []
        """In the order of the decisions."""
        self.outcomes: dict[int, Outcome] = {}
        self.screenings: dict[int, Outcome] = {}
        """Both by the node's number."""
        self.proposal_notes: list[Mapping[str, Any]] = []
        for row in _NODE.all(journal):
            self._keep(Node(**_facts(row), candidate=self._restored(row.candidate)))
        for number, accepted, reason, notes in _SCREENING.all(journal):
            self.screenings[number] = Outcome(accepted, reason, notes)
        for number, accepted, reason, notes in _OUTCOME.all(journal):
            self._keep_outcome(self.node(number), Outcome(accepted, reason, notes))

    @property
    def proposals(self) -> int:
        return len(self._requests)

    @property
    def heads(self) -> list[Candidate]:
        """The base, then each accepted version."""
        accepted = (node.candidate for node, outcome in self.settled[:] if outcome.accepted)
        return [self._base, *filter(None, accepted)]

    def derive(
        self, candidate: Candidate, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        """Admit what the search made by itself, such as a merge. Doing so again adds no node."""
        key = fingerprint(candidate.id, [parent.id for parent in parents], author)
        # A merge may come out as one of its later parents, and still changes the first.
        parents = [parents[0], *(parent for parent in parents[1:] if parent != candidate)]
        known = self.answer_to(key)
        return known or self.admit(candidate, parents, author, key=key, **more)

    def admit(
        self, candidate: Candidate, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        """Put a candidate through the guardrails and into the history. Measure no other kind."""
        if any(candidate.id == parent.id for parent in parents):
            return self.refuse(Refusal(NO_CANDIDATE, "it changes nothing"), parents, author, **more)
        if refusal := self.refusal_of(candidate):
            return self.refuse(refusal, parents, author, **more)
        return self._add(parents, candidate=candidate, author=author, **more)

    def refuse(
        self, refusal: Refusal, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        refusal = Refusal(refusal.guardrail, scrub(refusal.detail))
        return self._add(parents, candidate=None, author=author, refusal=refusal, **more)

    def settle(self, node: Node, outcome: Outcome) -> None:
        """Only the aggregator calls this."""
        self._keep_outcome(node, self._stored(_OUTCOME, node, outcome))

    def record_screening(self, node: Node, outcome: Outcome) -> None:
        self.screenings[node.number] = self._stored(_SCREENING, node, outcome)

    def record_estimate(self, candidate: Candidate, score: float) -> None:
        """For a search that validates last: its score on the training cases, roughly."""
        if self.estimate(candidate) != (score := round(score, 2)):
            _ESTIMATE.add(self.journal, score, candidate.id)
        if candidate == self.head:
            self._progress.update(estimate=score)

    def estimate(self, candidate: Candidate) -> float | None:
        return _ESTIMATE.get(self.journal, candidate.id)

    def arms(self, node: Node) -> tuple[Candidate, Candidate]:
        """The text that a node changed, and the result."""
        assert node.candidate
        return self.candidate(node.parents[0]), node.candidate

    def undecided(self) -> list[Node]:
        """Edits that a stopped run paid for, and did not finish judging."""
        return [
            node
            for node in self.nodes
            if node.candidate
            and node.number not in self.outcomes
            and (node.request or node.number in self.screenings)
        ]

    def node(self, number: int) -> Node:
        return self.nodes[number - 1]

    def answer_to(self, request: str) -> Node | None:
        """The node with this request or key."""
        return self._requests.get(request) or self._keyed.get(request)

    def candidate(self, candidate_id: str) -> Candidate:
        return self._candidates[candidate_id]

    def candidates(self) -> list[Candidate]:
        """Each distinct one that passed the guardrails, oldest first, without the base."""
        with self._lock:
            return list(self._candidates.values())[1:]

    def _add(self, parents: Sequence[Candidate], **facts: Any) -> Node:
        with self._lock:
            if known := self._keyed.get(facts.get("key") or ""):
                return known
            ids, spent = tuple(parent.id for parent in parents), self._budget.rollouts
            node = Node(number=len(self.nodes) + 1, parents=ids, rollouts=spent, **facts)
            changes = self._changes(node.candidate) if node.candidate else None
            _NODE.add(self.journal, _StoredNode(**_facts(node), candidate=changes))
            self._keep(node)
        self._progress.update(proposals=self.proposals)
        return node

    def _keep(self, node: Node) -> None:
        self.nodes.append(node)
        if node.candidate:
            self._candidates.setdefault(node.candidate.id, node.candidate)
        if node.request:
            self._requests[node.request] = node
            self.proposal_notes += [node.notes] if node.notes else []
        if node.key:
            self._keyed[node.key] = node

    def _stored(self, row: Row[Any], node: Node, outcome: Outcome) -> Outcome:
        """As a resumed run would read it."""
        notes = json.loads(json.dumps(dict(outcome.notes)))
        row.add(self.journal, (node.number, outcome.accepted, outcome.reason, notes))
        return replace(outcome, notes=notes)

    def _keep_outcome(self, node: Node, outcome: Outcome) -> None:
        self.outcomes[node.number] = outcome
        self.settled.append((node, outcome))
        if outcome.accepted and node.candidate:
            self.head = node.candidate

    def _changes(self, candidate: Candidate) -> _Changes:
        changed = {name: candidate.files.get(name) for name in candidate.changed_from(self._base)}
        files = {k: None if v is None else base64.b64encode(v).decode() for k, v in changed.items()}
        return _Changes(files, sorted(candidate.executable))

    def _restored(self, changes: _Changes | None) -> Candidate | None:
        if changes is None:
            return None
        files = {k: v for k, v in self._base.files.items() if k not in changes.files}
        files |= {k: base64.b64decode(v) for k, v in changes.files.items() if v is not None}
        return Candidate(files, frozenset(changes.executable))


def _facts(node: Node) -> dict[str, Any]:
    return {f.name: getattr(node, f.name) for f in fields(Node) if f.name != "candidate"}
