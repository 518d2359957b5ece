"""What `race` has taught, as strategies for GEPA's own extension points.

Stock GEPA spends most of its rollouts on scoring each child on every validation case, to place it
on its front. Here an edit is raced on training cases, and a round's winners become one program.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

from gepa.proposer.base import CandidateProposal
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import ProposalTask

from evolution.domain.candidate import Candidate
from evolution.domain.errors import BudgetSpent
from evolution.search import loop
from evolution.search.brief import Evidence
from evolution.search.escape import escaping
from evolution.search.gepa_adapter import ID, Adapter, optimize
from evolution.search.lab import Lab
from evolution.search.loop import Claims, Turn
from evolution.search.race import RACE, aiming
from evolution.search.race.beliefs import Beliefs

T = TypeVar("T")
R = TypeVar("R")


def search(lab: Lab) -> None:
    """A resumed run starts GEPA from the head, once the edits that it had paid for are judged."""
    racing = _Racing(lab)
    lab.go_on(racing.at_once)
    racing.judge_edits()
    try:
        optimize(
            lab,
            Adapter(lab),
            lab.history.head,
            sampling_strategy=racing,
            reflection_strategy=racing,
            selection_strategy=racing,
            val_evaluation_policy=_OnlyTheSeed(),
            stop_callbacks=racing.is_done,
        )
    except BudgetSpent:
        racing.judge_edits()  # A round that a limit cut short may still hold a winner.
        raise


class _Racing:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._ids = lab, {case.key: n for n, case in enumerate(lab.train)}
        self.at_once = 1 if lab.settings.schedule == "serial" else RACE.lanes(lab)
        self._round: dict[str, tuple[Turn, Sequence[Evidence]]] = {}
        """By the key of the case that leads each turn."""
        self._has_failures = True
        self._edits = lab.history.undecided()

    def is_done(self, state: Any) -> bool:
        return self._lab.proposals.left <= 0 or not self._has_failures

    def sample_tasks(self, state: Any, *_: object) -> list[Any]:
        """The parent is the newest program. Each minibatch is one case that it is known to fail."""
        lab, claims, first = self._lab, Claims(), len(self._lab.history.nodes)
        size = min(self.at_once, lab.proposals.left, max(1, aiming.patience_left(lab)))
        turns = [Turn(lab, first + n, self.at_once, first, claims) for n in range(size)]
        with escaping():
            shown = _on_lanes(partial(aiming.sample, parent=lab.history.head), turns)
        aimed = ((turn, some) for turn, some in zip(turns, shown, strict=True) if some)
        self._round = {some[0].case.key: (turn, some) for turn, some in aimed}
        self._has_failures = bool(self._round)
        newest, parent = len(state.program_candidates) - 1, {ID: lab.history.head.id}
        return [
            ProposalTask(newest, parent, [self._ids[key]], [lab.train[self._ids[key]]])
            for key in self._round
        ]

    def reflect(self, program: Any, dataset: Any, components: list[str]) -> Any:
        return self.reflect_many([(program, dataset, components)])[0]

    def reflect_many(self, jobs: Sequence[Any]) -> list[Any]:
        with escaping():
            children = _on_lanes(self._child, [data[ID][0]["evidence"] for _, data, _ in jobs])
            if not any(children):  # GEPA then skips the selection.
                self.judge_edits()
        return [(ReflectionProposal({ID: c.id} if c else {}), self) for c in children]

    def select(self, proposals: list[CandidateProposal], *_: object) -> list[CandidateProposal]:
        """GEPA's own merge swaps whole components, so the winners' lines are merged here."""
        history = self._lab.history
        parent = history.head
        with escaping():
            self.judge_edits()
        proposals[0].candidate = {ID: history.head.id}
        return proposals[:1] if history.head != parent else []

    def judge_edits(self) -> None:
        """If a limit ends the races, those that were finished still count."""
        lab, history = self._lab, self._lab.history
        nodes, self._edits = sorted(self._edits, key=lambda node: node.number), []
        try:
            _on_lanes(partial(loop.screened, lab, RACE), nodes)
        finally:
            raced = (node for node in nodes if node.number in history.screenings)
            loop.aggregate(lab, RACE, [node for node in raced if loop.is_still_in(history, node)])

    def _child(self, lead: Evidence) -> Candidate | None:
        """The proposer sees the minibatch, and other cases that are paid for already."""
        lab, parent = self._lab, self._lab.history.head
        turn, evidence = self._round[lead.case.key]
        latest = Beliefs.of(lab).about(parent, lead.case).latest
        if latest and latest.passed:  # An edit for another case has mended this one too.
            evidence = evidence[1:]
        if all(item.rollout.passed for item in evidence):
            return None
        node = aiming.propose(turn, [parent], evidence)
        self._edits.append(node)
        # Raced at once, while the round's slower proposals are still being written.
        screening = lab.history.screenings.get(loop.screened(lab, RACE, node).number)
        return node.candidate if screening and screening.accepted else None


class _OnlyTheSeed:
    """GEPA needs one score on its front. The finalist is validated when the search is over."""

    def get_seed_eval_batch(self, loader: object) -> list[int]:
        return [0]

    def get_eval_batch(self, *_: object) -> list[int]:
        return []

    def get_best_program(self, state: Any) -> int:
        return len(state.program_candidates) - 1

    def get_valset_score(self, program: int, state: Any) -> float:
        return float(state.get_program_average_val_subset(program)[0])


def _on_lanes(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    lanes = ThreadPoolExecutor(max(1, len(items)), "lane")
    try:
        futures = [lanes.submit(work, item) for item in items]
        try:
            return [future.result() for future in futures]
        except BudgetSpent:
            wait(futures)
            raise
    finally:
        lanes.shutdown(wait=False)
