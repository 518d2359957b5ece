"""Simulated worlds: one agent and one proposer, as plain functions of text, for every engine.

A skill routes requests on hidden topics. The agent passes a case with a chance of 0.92 if it has
the topic's rule, else of 0.10. It starts with a quarter of the rules, so at a score of 0.30.
The proposer picks one of the failures that it is shown and adds
one line. The line is right 45% of the time, useless 35%, and right but harmful to another topic
20%. It names its topic, as a real rule would, but its words never tell which kind it is or what it
harms. The words are drawn afresh for every seed.

additive   Edits add up. Of the lines that touch a topic, the last one counts.
costly     As above, and every added line takes 0.6% off every chance.
tangled    A quarter of the topics need two different lines, and neither helps alone. A harmful line
           clashes with the other topic's rule for as long as both are there.
noisy      As additive, but it starts with no rule, and passes 0.30 of the cases by luck.
"""

import math
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evolution.domain.case import SPLITS, Case, Split

WORLDS = ("additive", "costly", "tangled", "noisy")
LOW, LUCKY, HIGH, LINE_COST, PROPOSAL_COST = 0.10, 0.30, 0.92, 0.006, 5
_HARMFUL = 0.2 / 0.65
"""Of the lines that are right."""
FIRST_SEED = 1000
"""Figures come from this seed up. Tune on lower ones."""
START = "Route each request.\n"


@dataclass(frozen=True)
class Effect:
    topic: str
    half: int | None = 0
    """Which of the topic's lines it is. None for a useless one."""
    harms: str | None = None


class World:
    def __init__(
        self,
        kind: str,
        seed: int,
        topics: int = 16,
        seconds: float = 0.0,
        holdout: int = 0,
        useless: float = 0.35,
        sizes: Sequence[int] = (),
    ) -> None:
        """`seconds` is the mean time of a rollout. Times are log-normal, with a sigma of 0.8."""
        self.kind, self.seed, self._seconds = kind, seed, seconds
        self._rng, self._clock = random.Random(f"{kind}-{seed}"), random.Random(seed)
        self.topics = [self._word() for _ in range(topics)]
        docks = [self._word() for _ in range(4)]
        self._answers = {topic: docks[n % 4] for n, topic in enumerate(self.topics)}
        self._paired = set(self.topics[: topics // 4] if kind == "tangled" else ())
        self._known = set(() if kind == "noisy" else self.topics[-(topics // 4) :])
        self._low = LUCKY if kind == "noisy" else LOW
        self._effects: dict[str, Effect] = {}
        self._chances: dict[str, dict[str, float]] = {}
        self._useless = useless
        self._lock = threading.Lock()
        self.rollouts = self.proposals = 0
        self.busy_seconds = 0.0
        self.most_lines: int | None = None
        """Past this many, the proposer drops the oldest."""
        filler = [self._word() for _ in range(30)]
        sizes = sizes or (topics * 15 // 4, topics * 5 // 2, holdout)
        self.cases = [
            Case(
                task_input=" ".join([topic, *self._rng.sample(filler, 3), self._word()]),
                expected=self._answers[topic],
                split=split,
            )
            for split, size in zip(SPLITS, sizes, strict=True)
            for topic in self._rng.sample([self.topics[n % topics] for n in range(size)], size)
        ]

    @property
    def cost(self) -> int:
        return self.rollouts + PROPOSAL_COST * self.proposals

    def split(self, name: Split) -> list[Case]:
        return [case for case in self.cases if case.split == name]

    def answer(self, text: str, request: str) -> str:
        topic = request.split()[0]
        with self._lock:
            self.rollouts += 1
            is_right = self._rng.random() < self._chances_with(text)[topic]
        self._wait(1)
        return self._answers[topic] if is_right else "unsure"

    def propose(self, failed_requests: Sequence[str]) -> str | None:
        """One line to add."""
        with self._lock:
            self.proposals += 1
            line = self._line(failed_requests) if failed_requests else None
        self._wait(PROPOSAL_COST)
        return line

    def rule(self, topic: str, effect: Effect | None = None) -> str:
        line = f"Send {topic} to {self._answers[topic]} when {self._word()}."
        self._effects[line] = effect or Effect(topic)
        return line

    def true_score(self, text: str) -> float:
        return fmean(self._chances_with(text).values())

    def _line(self, requests: Sequence[str]) -> str:
        rng = self._rng
        topic, luck = rng.choice(requests).split()[0], rng.random()
        half = None if luck < self._useless else rng.randrange(2) if topic in self._paired else 0
        harms = (
            rng.choice([t for t in self.topics if t != topic])
            if luck > 1 - _HARMFUL * (1 - self._useless)
            else None
        )
        return self.rule(topic, Effect(topic, half, harms))

    def _chances_with(self, text: str) -> dict[str, float]:
        if text not in self._chances:
            effects = [self._effects[line] for line in text.split("\n") if line in self._effects]
            held: dict[str, set[int]] = {t: {0} if t in self._known else set() for t in self.topics}
            for effect in effects:
                if effect.half is not None:
                    held[effect.topic].add(effect.half)
                if effect.harms:
                    held[effect.harms].clear()
            for effect in effects if self.kind == "tangled" else ():
                held.get(effect.harms or "", set()).clear()
            left = (1 - LINE_COST) ** len(effects) if self.kind == "costly" else 1
            self._chances[text] = {
                topic: left * (HIGH if len(halves) > (topic in self._paired) else self._low)
                for topic, halves in held.items()
            }
        return self._chances[text]

    def _word(self) -> str:
        return "".join(self._rng.choices("bcdfghklmnprstvz", k=7))

    def _wait(self, units: int) -> None:
        if self._seconds:
            seconds = units * self._seconds * self._clock.lognormvariate(-0.32, 0.8)
            time.sleep(seconds)
            with self._lock:
                self.busy_seconds += seconds


def margin_of(values: Sequence[float]) -> float:
    """Half the width of a 95% interval for the mean."""
    mean = fmean(values)
    spread = sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)
    return 2 * math.sqrt(spread / len(values))
