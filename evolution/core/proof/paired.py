"""Two candidates on the same cases, paired, and what that proves."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from evolution.core.evaluator import Evaluator
from evolution.core.proof import interval
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import RunError
from evolution.domain.rollout import NO_USAGE, Pair, Rollout

MOST_FAILED_SHARE = 0.1
_LOPSIDED = 4


class FailsWithTheChange(RunError):
    """The arms ran side by side, so an outage would have fallen on both."""

    def __init__(self, counts: str, last_error: str) -> None:
        super().__init__(f"{counts}. {last_error}")
        self.counts = counts


@dataclass(frozen=True, slots=True)
class Arm:
    """One candidate's mean score, and the means for one rollout (for seconds, the median)."""

    score: float | None
    tokens: float | None
    cost_usd: float | None
    seconds: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Proof:
    gain: float
    low: float
    high: float
    alpha: float
    wins: int
    losses: int
    ties: int
    repeats: int
    failed_rollouts: int
    before: Arm
    after: Arm
    differences: tuple[float, ...]
    cases: int
    """Those that were run. A proof that stops early needs only some."""

    @classmethod
    def of(
        cls,
        pairs: Sequence[Pair],
        alpha: float = interval.ALPHA,
        levels: tuple[float, float] | None = None,
    ) -> "Proof":
        """The unit is the group, never the repeat. `levels` are those of one look's two ends.

        A failed rollout has no score. Each end of the interval takes it at its least favourable,
        and the gain counts those that failed under the candidate alone against it.
        """
        for_low, for_high = levels or (alpha, alpha)
        scored = [pair for pair in pairs if pair.scores]
        before = _by_group(scored, lambda pair: (pair.scores or (0, 0))[0])
        after = _by_group(scored, lambda pair: (pair.scores or (0, 0))[1])
        differences = tuple(round(new - old, 9) for old, new in zip(before, after, strict=True))
        return cls(
            gain=fmean(differences),
            low=interval.lower_bound(_by_group(pairs, lambda pair: pair.difference(0)), for_low),
            high=interval.upper_bound(_by_group(pairs, lambda pair: pair.difference(1)), for_high),
            alpha=alpha,
            wins=sum(difference > 0 for difference in differences),
            losses=sum(difference < 0 for difference in differences),
            ties=differences.count(0),
            repeats=max(len(pair.after) for pair in pairs),
            failed_rollouts=len(_failed(pairs)),
            before=_arm(before, [r for pair in scored for r in pair.before]),
            after=_arm(after, [r for pair in scored for r in pair.after]),
            differences=differences,
            cases=len(pairs),
        )


class Pairing:
    """Two versions' rollouts, each bought once. One that failed is not tried for better luck."""

    def __init__(
        self,
        evaluator: Evaluator,
        before: Candidate,
        after: Candidate,
        failed: Iterable[Rollout] = (),
    ) -> None:
        self._evaluator, self._arms = evaluator, (before, after)
        self._known = {(r.candidate_id, r.case_key, r.repeat): r for r in failed}

    @property
    def failed(self) -> list[Rollout]:
        return [rollout for rollout in self._known.values() if rollout.score is None]

    def coin(self, *facts: object) -> random.Random:
        """Chance that owes nothing to any score, and falls the same way on a resume."""
        return random.Random(fingerprint([arm.id for arm in self._arms], *facts))

    def pairs(self, cases: Sequence[Case], repeats: int) -> list[Pair]:
        """A case's two arms run side by side in random order, so a bad spell falls on both."""
        trials = [
            (arm, case, repeat)
            for repeat in range(repeats)
            for case in cases
            for arm in self.coin(case.key, repeat).sample(self._arms, 2)
            if (arm.id, case.key, repeat) not in self._known
        ]
        ran = self._evaluator.run(trials)
        self._known |= {(r.candidate_id, r.case_key, r.repeat): r for r in ran}

        def of(arm: Candidate, case: Case) -> tuple[Rollout, ...]:
            return tuple(self._known[arm.id, case.key, repeat] for repeat in range(repeats))

        return [Pair(case, *(of(arm, case) for arm in self._arms)) for case in cases]


def run_pairs(
    evaluator: Evaluator, before: Candidate, after: Candidate, cases: Sequence[Case], repeats: int
) -> list[Pair]:
    pairs = Pairing(evaluator, before, after).pairs(cases, repeats)
    if error := too_many_failures(pairs):
        raise error
    return pairs


def too_many_failures(pairs: Sequence[Pair]) -> RunError | None:
    failed, total = _failed(pairs), sum(len(pair.before + pair.after) for pair in pairs)
    if len(failed) <= max(1, MOST_FAILED_SHARE * total) and any(p.is_scored for p in pairs):
        return None
    after = sum(r.score is None for pair in pairs for r in pair.after)
    before, last = len(failed) - after, f"The last error: {failed[-1].feedback}"
    if after >= interval.fewest_cases() + _LOPSIDED * before:
        counts = f"{after} of {total // 2} rollouts failed with the change, and {before} without it"
        return FailsWithTheChange(counts, last)
    return RunError(f"{len(failed)} of {total} rollouts failed, too many for a proof. {last}")


def _failed(pairs: Sequence[Pair]) -> list[Rollout]:
    return [r for pair in pairs for r in pair.before + pair.after if r.score is None]


def _by_group(pairs: Sequence[Pair], value: Callable[[Pair], float]) -> list[float]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.case.unit].append(value(pair))
    return [fmean(values) for values in groups.values()]


def _arm(scores: Sequence[float], rollouts: Sequence[Rollout]) -> Arm:
    scored = [rollout for rollout in rollouts if rollout.score is not None]
    usage = sum((rollout.reply.usage for rollout in scored), NO_USAGE)
    tokens, cost_usd = _each([usage.tokens, usage.cost_usd], len(scored))
    return Arm(fmean(scores), tokens, cost_usd, median(rollout.seconds for rollout in scored))


def _each(totals: Sequence[float | None], rollouts: int) -> Iterator[float | None]:
    return (None if total is None else total / rollouts for total in totals)
