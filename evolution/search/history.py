"""Every candidate that a run has seen, in order. A method's state is a fold over these nodes."""

import base64
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from evolution.domain.candidate import Candidate, Refusal
from evolution.store.journal import Journal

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


class History:
    def __init__(self, journal: Journal, base: Candidate) -> None:
        self._journal, self._base = journal, base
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
        for row in journal.rows("node"):
            self._keep(self._from_json(row))
        for number, *outcome in journal.rows("screening"):
            self.screenings[number] = Outcome(*outcome)
        for number, *outcome in journal.rows("outcome"):
            self._keep_outcome(self.node(number), Outcome(*outcome))

    @property
    def proposals(self) -> int:
        return len(self._requests)

    def add(self, **fields: Any) -> Node:
        with self._lock:
            if known := self._keyed.get(fields.get("key") or ""):
                return known
            node = Node(number=len(self.nodes) + 1, **fields)
            self._journal.add("node", self._to_json(node))
            self._keep(node)
            return node

    def settle(self, node: Node, outcome: Outcome) -> None:
        """Only the aggregator calls this."""
        self._keep_outcome(node, self._stored("outcome", node, outcome))

    def record_screening(self, node: Node, outcome: Outcome) -> None:
        self.screenings[node.number] = self._stored("screening", node, outcome)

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

    def _keep(self, node: Node) -> None:
        self.nodes.append(node)
        if node.candidate:
            self._candidates.setdefault(node.candidate.id, node.candidate)
        if node.request:
            self._requests[node.request] = node
        if node.key:
            self._keyed[node.key] = node

    def _stored(self, kind: str, node: Node, outcome: Outcome) -> Outcome:
        """As a resumed run would read it."""
        row = [node.number, outcome.accepted, outcome.reason, dict(outcome.notes)]
        return Outcome(*self._journal.add(kind, row)[1:])

    def _keep_outcome(self, node: Node, outcome: Outcome) -> None:
        self.outcomes[node.number] = outcome
        self.settled.append((node, outcome))
        if outcome.accepted and node.candidate:
            self.head = node.candidate

    def _to_json(self, node: Node) -> dict[str, Any]:
        row = {name: getattr(node, name) for name in Node.__slots__}
        row["refusal"] = node.refusal and asdict(node.refusal)
        if candidate := node.candidate:
            changes = {
                name: candidate.files.get(name) for name in candidate.changed_from(self._base)
            }
            row["candidate"] = {
                "files": {
                    k: None if v is None else base64.b64encode(v).decode()
                    for k, v in changes.items()
                },
                "executable": sorted(candidate.executable),
            }
        return row

    def _from_json(self, row: dict[str, Any]) -> Node:
        fields: dict[str, Any] = row | {
            "parents": tuple(row["parents"]),
            "evidence": tuple(row["evidence"]),
        }
        fields["refusal"] = row["refusal"] and Refusal(**row["refusal"])
        if stored := row["candidate"]:
            files = {k: v for k, v in self._base.files.items() if k not in stored["files"]}
            files |= {k: base64.b64decode(v) for k, v in stored["files"].items() if v is not None}
            fields["candidate"] = Candidate(files, frozenset(stored["executable"]))
        return Node(**fields)
