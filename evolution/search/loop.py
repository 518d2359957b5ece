"""The one loop. Lanes work against a snapshot, and one aggregator combines, accepts and records.

A lane is a thread that drives one turn and waits for its calls. It holds no worker's slot.
"""

import random
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search.brief import Evidence
from evolution.search.history import History, Node, Outcome
from evolution.search.lab import Lab
from evolution.store.rows import Row

Schedule = Literal["barrier-free", "rounds", "serial"]
SCHEDULES: tuple[Schedule, ...] = ("barrier-free", "rounds", "serial")
_TURN = Row[int]("turn")


class Claims:
    """The cases that turns are working on, so that two lanes do not pay for one fix."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owners: dict[str, int] = {}

    def release(self, owner: int) -> None:
        with self.lock:
            self.owners = {key: n for key, n in self.owners.items() if n != owner}


@dataclass(frozen=True)
class Turn:
    """One go at select, sample and propose."""

    lab: Lab
    number: int
    """From 0. An unfinished turn has the same number when the run is resumed."""
    lanes: int = 1
    first_of_round: int = 0
    """The turns that start together share this, and can seed a common draw with it."""
    claims: Claims = field(default_factory=Claims)

    @cached_property
    def rng(self) -> random.Random:
        return random.Random(f"{self.lab.settings.seed}-turn-{self.number}")

    def taken(self) -> set[str]:
        """The keys of the cases that other turns are working on."""
        return {key for key, owner in self.claims.owners.items() if owner != self.number}

    def claim(self, cases: Iterable[Case], most: int) -> list[Case]:
        """Exchange this turn's cases for the first free ones, until its edit has an outcome."""
        claims = self.claims
        with claims.lock:
            others = {key: n for key, n in claims.owners.items() if n != self.number}
            got = [case for case in cases if case.key not in others][:most]
            claims.owners = others | {case.key: self.number for case in got}
        return got


Select = Callable[[Turn], Sequence[Candidate]]
"""The parents. The first is the one to edit."""
Sample = Callable[[Turn, Candidate], Sequence[Evidence] | None]
"""Rolls out training cases. None if this parent has nothing left to learn."""
Propose = Callable[[Turn, Sequence[Candidate], Sequence[Evidence]], Node | None]
"""A node from `lab.propose` or `lab.derive`. None if it has nothing to try."""
Combine = Callable[[Lab, Sequence[Node]], Iterable[Node]]
"""From waiting edits to the nodes to judge. A generator sees each outcome before it goes on."""
Accept = Callable[[Lab, Node], Outcome]


@dataclass(frozen=True, slots=True, kw_only=True)
class Seams:
    """A method. It keeps no state: what it needs to remember goes in notes, and is folded."""

    select: Select
    sample: Sample
    propose: Propose
    combine: Combine
    accept: Accept
    screen: Accept | None = None
    """A first test of an edit, on its own lane. Only what passes waits for the aggregator."""
    schedules: tuple[Schedule, ...] = SCHEDULES
    """Those that it can honour, its default first."""
    lanes: Callable[[Lab], int] = lambda lab: lab.settings.workers
    backlog: int = 0
    """How many lanes may start again while their edits wait for the aggregator."""
    kept_back: Callable[[Lab], int] = lambda lab: 0
    """Rollouts that the search must leave, for choosing its finalists."""

    def __call__(self, lab: Lab) -> None:
        _Loop(lab, self).run()


class _Loop:
    def __init__(self, lab: Lab, seams: Seams) -> None:
        self._lab, self._seams, self._history = lab, seams, lab.history
        schedule = lab.settings.schedule or seams.schedules[0]
        self._in_rounds = schedule != "barrier-free"
        self._lanes = 1 if schedule == "serial" else max(1, seams.lanes(lab))
        self._claims = Claims()
        self._running: dict[Future[Node | None], int] = {}
        self._waiting: dict[int, Node] = {}
        self._finished = set(_TURN.all(lab.history.journal))
        self._next = 0
        self._idle = 0
        """Turns that found nothing to do since anything last changed."""
        self._proposing: set[int] = set()
        self._spent: BudgetSpent | None = None

    def run(self) -> None:
        self._lab.go_on(self._lanes)
        self._lab.budget.keep_back(self._seams.kept_back(self._lab))
        pool = ThreadPoolExecutor(self._lanes, "lane")
        try:
            for node in self._history.undecided():
                self._running[pool.submit(screened, self._lab, self._seams, node)] = -node.number
            while self._top_up(pool):
                self._collect()
                if self._waiting and self._seams.backlog and not self._in_rounds:
                    self._top_up(pool)
                self._aggregate()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if self._spent:
            raise self._spent

    def _top_up(self, pool: ThreadPoolExecutor) -> bool:
        """Start turns on the free lanes. False when the search is over."""
        if self._spent or (self._in_rounds and self._running):
            return bool(self._running)
        held_up = max(0, len(self._waiting) - self._seams.backlog)
        free = self._lanes - len(self._running) - held_up - self._idle
        first = None
        for _ in range(min(free, self._lab.proposals.left - len(self._proposing))):
            while self._next in self._finished:
                self._next += 1
            first = self._next if first is None else first
            turn = Turn(self._lab, self._next, self._lanes, first, self._claims)
            self._proposing.add(turn.number)
            self._running[pool.submit(self._take, turn)] = turn.number
            self._next += 1
        return bool(self._running)

    def _take(self, turn: Turn) -> Node | None:
        seams, node = self._seams, None
        parents = seams.select(turn)
        if (evidence := seams.sample(turn, parents[0])) is not None:
            node = seams.propose(turn, parents, evidence)
        self._proposing.discard(turn.number)
        _TURN.add(self._history.journal, turn.number)
        return node and screened(self._lab, seams, node)

    def _collect(self) -> None:
        if self._in_rounds:
            done, _ = wait(self._running)
        else:
            done, _ = wait(self._running, return_when=FIRST_COMPLETED)
        nodes = {}
        for future in sorted(done, key=self._running.__getitem__):
            number = self._running.pop(future)
            self._proposing.discard(number)
            try:
                nodes[number] = future.result()
            except BudgetSpent as limit:
                nodes[number], self._spent = None, limit
        for number, node in nodes.items():
            if node and is_still_in(self._history, node):
                self._waiting[number] = node
            else:
                self._claims.release(number)
        self._idle = 0 if any(nodes.values()) else self._idle + len(nodes)

    def _aggregate(self) -> None:
        try:
            aggregate(self._lab, self._seams, list(self._waiting.values()))
        except BudgetSpent as limit:
            self._spent = limit  # The edits stay undecided, for a resume with a higher limit.
        for number in self._waiting:
            self._claims.release(number)
        self._waiting.clear()


def screened(lab: Lab, seams: Seams, node: Node) -> Node:
    if seams.screen and node.candidate and node.number not in lab.history.screenings:
        lab.history.record_screening(node, seams.screen(lab, node))
    return node


def is_still_in(history: History, node: Node) -> bool:
    """One that lost its screening is settled here."""
    if node.candidate is None or node.number in history.outcomes:
        return False
    screening = history.screenings.get(node.number)
    if screening and not screening.accepted:
        history.settle(node, screening)
        return False
    return True


def aggregate(lab: Lab, seams: Seams, waiting: Sequence[Node]) -> None:
    history = lab.history
    for node in seams.combine(lab, waiting) if waiting else ():
        if node.candidate and node.number not in history.outcomes:
            history.settle(node, seams.accept(lab, node))
            lab.show_best(history.head)
    for node in waiting:
        if node.number not in history.outcomes:
            history.settle(node, Outcome(False, "it was combined with others"))
