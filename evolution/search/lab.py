"""All that a search may touch. It is built from the practice cases, so it holds no holdout."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from difflib import unified_diff
from itertools import count
from statistics import fmean
from typing import Any, TypeVar

from evolution.core.changes.versions import review_comments
from evolution.core.evaluator import ERROR, Evaluator, Trial
from evolution.core.guardrails import Guardrails
from evolution.core.intact import with_secrets_back
from evolution.domain.candidate import Candidate, Refusal, Target, label_of, text_bytes
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import BudgetSpent, CallError, RunError
from evolution.domain.rollout import Rollout, mean_score
from evolution.search.brief import (
    MAX_FIELD_CHARS,
    Brief,
    Evidence,
    NoCandidate,
    OutOfIdeas,
    Proposal,
    Proposer,
)
from evolution.search.history import NO_CANDIDATE, History, Node
from evolution.search.room import near_miss
from evolution.search.templating import render
from evolution.session import Session
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

T = TypeVar("T")

PROBE = "probe"
"""In a node's notes: it is the search's own working, and no variant to show a reviewer."""
NOTHING_LEFT = "nothing was left to try"
_LESSONS = 5
_RECENT_NODES = 100
_MOST_FAILED_PROPOSALS = 3
_TRIMS = 2
"""How often a near miss on size goes back, unless --repairs says otherwise."""


class Lab:
    def __init__(
        self,
        session: Session,
        target: Target,
        evaluator: Evaluator,
        proposer: Proposer,
        train: Sequence[Case],
        val: Sequence[Case],
        repairs: int = 0,
        goal: str | None = None,
        guardrails: Guardrails | None = None,
    ) -> None:
        """`goal` takes the place of the usual one, which speaks of an agent's replies."""
        self._goal, self._comments = goal, review_comments(label_of(target))
        self.repairs = repairs
        self.gave_up: str | None = None
        """Why no more proposals are wanted, if there are iterations left."""
        self.session, self.settings = session, session.settings
        self.target, self.base = target, target.base
        self.train, self.val = train, val
        self.evaluator, self.proposer = evaluator, proposer
        self.history = History(session.journal, target.base)
        guardrails = guardrails or Guardrails.for_search(target, [*train, *val])
        self._guardrails = guardrails.only("candidate")  # The others may know the holdout.
        self._train_keys = {case.key for case in train}
        self._lock = threading.Lock()
        self._asked: Counter[str] = Counter()
        self._paid_for = self.history.proposals
        self._failures_in_a_row = 0
        self._best_shown = -1.0
        self._sizes: dict[str, int] = {}
        self._folds: dict[Callable[[Lab], Any], Any] = {}
        self._times_asked = 0
        self._notes = [node.notes for node in self.history.nodes if node.request and node.notes]

    @property
    def proposals_left(self) -> int:
        """Counts replayed proposals too, so that a resumed engine takes the path it took before."""
        return 0 if self.gave_up else self.settings.iterations - self._times_asked

    def count_earlier_proposals(self) -> None:
        """For an engine that goes on from the history, and does not replay its requests."""
        self._times_asked = self.history.proposals
        for node in self.history.nodes:
            if node.request:
                asked, _, times = node.request.rpartition("-")
                self._asked[asked] = max(self._asked[asked], int(times) + 1)

    def fold(self, make: Callable[["Lab"], T]) -> T:
        """The run's one instance of something that is worked out from the history."""
        if make not in self._folds:
            self._folds.setdefault(make, make(self))
        made: T = self._folds[make]
        return made

    def measure(
        self, candidate: Candidate, cases: Sequence[Case], repeat: int = 0
    ) -> list[Rollout]:
        return self.evaluator.measure(candidate, cases, repeat)

    def run(self, trials: Iterable[Trial]) -> list[Rollout]:
        """For a search that chooses by what it knows: a resumed run first finishes the batch."""
        trials = list(trials)
        self.session.journal.add("batch", [(c.id, case.key, n) for c, case, n in trials])
        return self.evaluator.run(trials)

    def finish_batches(self, last: int) -> None:
        cases = {case.key: case for case in (*self.train, *self.val)}
        for batch in self.session.journal.rows("batch")[-last:]:
            self.evaluator.run((self.history.candidate(c), cases[key], n) for c, key, n in batch)

    def score(self, candidate: Candidate, case: Case) -> float | None:
        """The mean of what has been paid for so far. Costs nothing."""
        return mean_score(self.evaluator.known(candidate, case))

    def gain(
        self, candidate: Candidate, cases: Sequence[Case], over: Candidate | None = None
    ) -> tuple[float, int]:
        """Over the base, on those cases that both have been scored on, and how many those are."""
        scores = (
            (self.score(over or self.base, case), self.score(candidate, case)) for case in cases
        )
        gains = [new - old for old, new in scores if old is not None and new is not None]
        return (round(fmean(gains), 9) if gains else 0.0), len(gains)

    def growth_bytes(self, candidate: Candidate) -> int:
        for version in (self.base, candidate):
            if version.id not in self._sizes:
                self._sizes[version.id] = text_bytes(self.target, version)
        return self._sizes[candidate.id] - self._sizes[self.base.id]

    def fitness(self, case: Case, rollout: Rollout) -> float:
        """A number for engines that cannot take "unknown". It steers, and is never reported.

        A failed rollout is taken to have gone as the baseline's did: neither a gain nor a loss.
        """
        score = rollout.score if rollout.score is not None else self.score(self.base, case)
        return 0.5 if score is None else score

    def show_best(self, candidate: Candidate) -> None:
        """Tell the user if this candidate has the best validation score so far."""
        if self.score(candidate, self.val[0]) is None:
            return
        scores = [self.score(candidate, case) for case in self.val]
        if None not in scores and (mean := fmean(s or 0.0 for s in scores)) > self._best_shown:
            self._best_shown = mean
            self.session.progress.update(best=mean)

    def show_estimate(self, candidate: Candidate, score: float) -> None:
        """For a search that validates last: the head's score on the training cases, roughly."""
        if self.estimate(candidate) != (score := round(score, 2)):
            self.session.journal.add("estimate", score, candidate.id)
        if candidate == self.history.head:
            self.session.progress.update(estimate=score)

    def estimate(self, candidate: Candidate) -> float | None:
        score: float | None = self.session.journal.get("estimate", candidate.id)
        return score

    def propose(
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
            known = self.history.answer_to(request)
            if not known and self._paid_for >= self.settings.iterations:
                raise BudgetSpent(f"--iterations {self.settings.iterations} allows no more")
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
            parts=parts or list(self.target.parts(parent)),
            rng=random.Random(f"{self.settings.seed}-{request}"),
            earlier=tuple(self._notes),
        )
        return self.session.workers.submit(
            self._propose, proposer or self.proposer, brief, request, guidance, notes or {}
        )

    def derive(
        self, candidate: Candidate, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        """Admit what the search made by itself, such as a merge. Doing so again adds no node."""
        key = fingerprint(candidate.id, [parent.id for parent in parents], author)
        # A merge may come out as one of its later parents, and still changes the first.
        parents = [parents[0], *(parent for parent in parents[1:] if parent != candidate)]
        known = self.history.answer_to(key)
        return known or self.admit(candidate, parents, author, key=key, **more)

    def admit(
        self, candidate: Candidate, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        """Put a candidate through the guardrails and into the history. Measure no other kind."""
        if any(candidate.id == parent.id for parent in parents):
            return self.refuse(Refusal(NO_CANDIDATE, "it changes nothing"), parents, author, **more)
        if refusal := self._guardrails.first_refusal(candidate):
            return self.refuse(refusal, parents, author, **more)
        return self._record(parents, candidate=candidate, author=author, **more)

    def refusal_of(self, candidate: Candidate) -> Refusal | None:
        """Ask the guardrails, and record nothing."""
        return self._guardrails.first_refusal(candidate)

    def refuse(
        self, refusal: Refusal, parents: Sequence[Candidate], author: str, **more: Any
    ) -> Node:
        refusal = Refusal(refusal.guardrail, scrub(refusal.detail))
        return self._record(parents, candidate=None, author=author, refusal=refusal, **more)

    def _record(self, parents: Sequence[Candidate], **fields: Any) -> Node:
        ids = tuple(parent.id for parent in parents)
        node = self.history.add(parents=ids, rollouts=self.session.budget.rollouts, **fields)
        if node.request and node.notes:
            self._notes.append(node.notes)
        self.session.progress.update(proposals=self.history.proposals)
        return node

    def _propose(
        self, proposer: Proposer, brief: Brief, request: str, guidance: str, kept: Mapping[str, Any]
    ) -> Node:
        """A refused attempt is recorded, and goes back. Only the last one answers the request."""
        parents, author = [brief.parent], self.proposer.name
        seen = tuple(item.case.key for item in brief.evidence)
        for attempt in count():
            key = f"{request}/attempt-{attempt}"
            if node := self.history.answer_to(key):
                brief = replace(brief, context=self._context(guidance, node))
                continue
            answer = self._ask(proposer, brief, evidence=seen, request=request)
            if isinstance(answer, Node):
                return answer
            proposal = answer
            may_trim = attempt < _TRIMS and self.settings.repairs is None
            over = near_miss(self.target, proposal.candidate) if may_trim else None
            goes_back = over or attempt < self.repairs
            if not (refusal := goes_back and self._guardrails.first_refusal(proposal.candidate)):
                break
            notes = {"refused_lines": self._refused_lines(brief.parent, proposal.candidate)}
            if over:
                notes["to_trim"] = f"{over.excess:,} {over.unit}"
            node = self.refuse(refusal, parents, author, evidence=seen, key=key, notes=notes)
            brief = replace(brief, context=self._context(guidance, node))
        facts = {"evidence": seen, "request": request, "notes": {**kept, **proposal.notes}}
        return self.admit(proposal.candidate, parents, author, **facts)

    def _ask(self, proposer: Proposer, brief: Brief, **facts: Any) -> Proposal | Node:
        """The proposal, or the node which records that there was none."""
        parents, author = [brief.parent], self.proposer.name
        try:
            proposal = self.session.retry(lambda: proposer(brief), paced=True)
        except OutOfIdeas as error:
            self.gave_up = NOTHING_LEFT
            refusal = Refusal(NO_CANDIDATE, str(error))
            return self.refuse(refusal, parents, author, key="out of ideas", notes={PROBE: True})
        except NoCandidate as error:
            return self.refuse(Refusal(NO_CANDIDATE, str(error)), parents, author, **facts)
        except CallError as error:
            ERROR.add(self.session.journal, scrub(str(error)))
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MOST_FAILED_PROPOSALS or not self.history.proposals:
                raise RunError(f"The proposer keeps failing. The last error: {error}") from None
            # It has no `request`, so a resumed run asks again.
            return self.refuse(Refusal(NO_CANDIDATE, f"the call failed: {error}"), parents, author)
        self._failures_in_a_row = 0
        mended = with_secrets_back(self.target, brief.parent, proposal.candidate)
        return replace(proposal, candidate=mended)

    def _refused_lines(self, parent: Candidate, refused: Candidate) -> str:
        """By file, since a refused candidate may be too broken to have parts."""
        lines: list[str] = []
        for name in refused.changed_from(parent):
            old, new = (v.files.get(name, b"").decode(errors="replace") for v in (parent, refused))
            lines += unified_diff(old.split("\n"), new.split("\n"), name, name, n=1, lineterm="")
        return shorten(scrub("\n".join(lines)), MAX_FIELD_CHARS)

    def _context(self, guidance: str, to_repair: Node | None = None) -> str:
        recent = self.history.nodes[-_RECENT_NODES:]
        refusals = [node.refusal for node in recent if node.refusal and node.request]
        return render(
            "context.md",
            goal=self._goal,
            comments=self._comments,
            objective=self.settings.objective,
            limits=self.target.brief,
            guidance=guidance,
            lessons=list(dict.fromkeys(refusals))[-_LESSONS:],
            repair=to_repair and to_repair.refusal,
            to_trim=to_repair and to_repair.notes.get("to_trim"),
            refused_lines=to_repair and to_repair.notes["refused_lines"],
        )
