"""Ask the proposer for an edit: once for each request, and again if a guardrail refuses it."""

import random
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from difflib import unified_diff
from itertools import count
from typing import Any

from evolution.core.changes.versions import review_comments
from evolution.core.evaluator import ERROR
from evolution.core.intact import with_secrets_back
from evolution.domain.candidate import Candidate, Refusal, Target, label_of
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import BudgetSpent, CallError, RunError
from evolution.domain.settings import Settings
from evolution.models.retry import Retrier
from evolution.search.brief import (
    MAX_FIELD_CHARS,
    Brief,
    Evidence,
    NoCandidate,
    OutOfIdeas,
    Proposal,
    Proposer,
)
from evolution.search.history import NO_CANDIDATE, PROBE, History, Node
from evolution.search.room import near_miss
from evolution.search.templating import render
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

NOTHING_LEFT = "nothing was left to try"
_LESSONS = 5
_RECENT_NODES = 100
_MOST_FAILED_PROPOSALS = 3
_TRIMS = 2
"""How often a near miss on size goes back, unless --repairs says otherwise."""


class Proposals:
    def __init__(
        self,
        proposer: Proposer,
        history: History,
        target: Target,
        train: Sequence[Case],
        *,
        settings: Settings,
        workers: Executor,
        retry: Retrier,
        repairs: int,
        goal: str | None,
    ) -> None:
        """`goal` takes the place of the usual one, which speaks of an agent's replies."""
        self.proposer = proposer
        self.gave_up: str | None = None
        """Why no more are wanted, though iterations may be left."""
        self._history, self._target, self._settings = history, target, settings
        self._workers, self._retry, self._repairs = workers, retry, repairs
        self._goal, self._comments = goal, review_comments(label_of(target))
        self._train_keys = {case.key for case in train}
        self._lock = threading.Lock()
        self._asked: Counter[str] = Counter()
        self._paid_for = history.proposals
        self._times_asked = self._failures_in_a_row = 0

    @property
    def left(self) -> int:
        """Counts replayed proposals too, so that a resumed engine takes the path it took before."""
        return 0 if self.gave_up else self._settings.iterations - self._times_asked

    def count_earlier(self) -> None:
        self._times_asked = self._history.proposals
        for node in self._history.nodes:
            if node.request:
                asked, _, times = node.request.rpartition("-")
                self._asked[asked] = max(self._asked[asked], int(times) + 1)

    def ask(
        self,
        parent: Candidate,
        evidence: Sequence[Evidence],
        *,
        guidance: str = "",
        parts: Sequence[str] = (),
        notes: Mapping[str, Any] | None = None,
        proposer: Proposer | None = None,
    ) -> Future[Node]:
        """One proposal, on a worker. Its node has no candidate if it was refused.

        `notes` are kept with the node, beside the proposer's own.
        `proposer` stands in for the run's.
        """
        if any(item.case.key not in self._train_keys for item in evidence):
            raise ValueError("A proposer may see training cases only.")
        evidence = [item for item in evidence if item.rollout.score is not None]
        asked = fingerprint(parent.id, [item.case.key for item in evidence], guidance, list(parts))
        with self._lock:
            request = f"{asked}-{self._asked[asked]}"
            known = self._history.answer_to(request)
            if not known and self._paid_for >= self._settings.iterations:
                raise BudgetSpent(f"--iterations {self._settings.iterations} allows no more")
            self._asked[asked] += 1
            self._times_asked += 1
            self._paid_for += not known
        if known:
            replayed: Future[Node] = Future()
            replayed.set_result(known)
            return replayed
        brief = Brief(
            parent=parent,
            evidence=evidence,
            context=self._context(guidance),
            parts=parts or list(self._target.parts(parent)),
            rng=random.Random(f"{self._settings.seed}-{request}"),
            earlier=tuple(self._history.proposal_notes),
        )
        return self._workers.submit(
            self._propose, proposer or self.proposer, brief, request, guidance, notes or {}
        )

    def _propose(
        self, proposer: Proposer, brief: Brief, request: str, guidance: str, kept: Mapping[str, Any]
    ) -> Node:
        """A refused attempt is recorded, and goes back. Only the last one answers the request."""
        parents, author = [brief.parent], self.proposer.name
        seen = tuple(item.case.key for item in brief.evidence)
        for attempt in count():
            key = f"{request}/attempt-{attempt}"
            if node := self._history.answer_to(key):
                brief = replace(brief, context=self._context(guidance, node))
                continue
            answer = self._answer(proposer, brief, evidence=seen, request=request)
            if isinstance(answer, Node):
                return answer
            proposal = answer
            may_trim = attempt < _TRIMS and self._settings.repairs is None
            over = near_miss(self._target, proposal.candidate) if may_trim else None
            goes_back = over or attempt < self._repairs
            if not (refusal := goes_back and self._history.refusal_of(proposal.candidate)):
                break
            notes = {"refused_lines": self._refused_lines(brief.parent, proposal.candidate)}
            if over:
                notes["to_trim"] = f"{over.excess:,} {over.unit}"
            node = self._history.refuse(
                refusal, parents, author, evidence=seen, key=key, notes=notes
            )
            brief = replace(brief, context=self._context(guidance, node))
        facts = {"evidence": seen, "request": request, "notes": {**kept, **proposal.notes}}
        return self._history.admit(proposal.candidate, parents, author, **facts)

    def _answer(self, proposer: Proposer, brief: Brief, **facts: Any) -> Proposal | Node:
        """The proposal, or the node which records that there was none."""
        parents, author = [brief.parent], self.proposer.name
        try:
            proposal = self._retry(lambda: proposer(brief), paced=True)
        except OutOfIdeas as error:
            self.gave_up = NOTHING_LEFT
            refusal = Refusal(NO_CANDIDATE, str(error))
            return self._history.refuse(
                refusal, parents, author, key="out of ideas", notes={PROBE: True}
            )
        except NoCandidate as error:
            return self._history.refuse(Refusal(NO_CANDIDATE, str(error)), parents, author, **facts)
        except CallError as error:
            ERROR.add(self._history.journal, scrub(str(error)))
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MOST_FAILED_PROPOSALS or not self._history.proposals:
                raise RunError(f"The proposer keeps failing. The last error: {error}") from None
            # It has no `request`, so a resumed run asks again.
            return self._history.refuse(
                Refusal(NO_CANDIDATE, f"the call failed: {error}"), parents, author
            )
        self._failures_in_a_row = 0
        mended = with_secrets_back(self._target, brief.parent, proposal.candidate)
        return replace(proposal, candidate=mended)

    def _refused_lines(self, parent: Candidate, refused: Candidate) -> str:
        """By file, since a refused candidate may be too broken to have parts."""
        lines: list[str] = []
        for name in refused.changed_from(parent):
            old, new = (v.files.get(name, b"").decode(errors="replace") for v in (parent, refused))
            lines += unified_diff(old.split("\n"), new.split("\n"), name, name, n=1, lineterm="")
        return shorten(scrub("\n".join(lines)), MAX_FIELD_CHARS)

    def _context(self, guidance: str, to_repair: Node | None = None) -> str:
        recent = self._history.nodes[-_RECENT_NODES:]
        refusals = [node.refusal for node in recent if node.refusal and node.request]
        return render(
            "context.md",
            goal=self._goal,
            comments=self._comments,
            objective=self._settings.objective,
            limits=self._target.brief,
            guidance=guidance,
            lessons=list(dict.fromkeys(refusals))[-_LESSONS:],
            repair=to_repair and to_repair.refusal,
            to_trim=to_repair and to_repair.notes.get("to_trim"),
            refused_lines=to_repair and to_repair.notes["refused_lines"],
        )
