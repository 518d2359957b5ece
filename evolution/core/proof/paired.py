"""Two candidates on the same cases, paired, and what that proves."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from evolution.core.evaluator import Evaluator
from evolution.core.proof import interval
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import RunError
from evolution.domain.rollout import NO_USAGE, Pair, Rollout, mean_score

DEFAULT_REPEATS = 3
MOST_FAILED_SHARE = 0.1
_STEADINESS_CASES = 10
_CASES_A_TURN = 5
"""Changing arms at every case would empty a server's prompt cache, and skew the latencies."""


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

    @classmethod
    def of(cls, pairs: Sequence[Pair], alpha: float = interval.ALPHA) -> "Proof":
        """The unit is the group, never the repeat.

        A failed rollout has no score. Each end of the interval takes it at its least favourable,
        so that no candidate wins by crashing on hard cases.
        """
        scored = [pair for pair in pairs if pair.is_scored]
        before = _by_group(scored, lambda pair: mean_score(pair.before) or 0.0)
        after = _by_group(scored, lambda pair: mean_score(pair.after) or 0.0)
        differences = tuple(round(new - old, 9) for old, new in zip(before, after, strict=True))
        return cls(
            gain=fmean(differences),
            low=interval.lower_bound(_by_group(pairs, lambda pair: pair.difference(0)), alpha),
            high=interval.upper_bound(_by_group(pairs, lambda pair: pair.difference(1)), alpha),
            alpha=alpha,
            wins=sum(difference > 0 for difference in differences),
            losses=sum(difference < 0 for difference in differences),
            ties=differences.count(0),
            repeats=max(len(pair.after) for pair in pairs),
            failed_rollouts=len(_failed(pairs)),
            before=_arm(before, [r for pair in scored for r in pair.before]),
            after=_arm(after, [r for pair in scored for r in pair.after]),
            differences=differences,
        )


def run_pairs(
    evaluator: Evaluator,
    before: Candidate,
    after: Candidate,
    cases: Sequence[Case],
    repeats: int,
    *,
    stop_if_steady: bool = False,
) -> list[Pair]:
    """Interleaved, each arm going first by turns, so that a drifting server favours neither."""

    def paired(chosen: Sequence[Case], times: int) -> list[Pair]:
        trials = [
            (arm, case, repeat)
            for repeat in range(times)
            for turn, start in enumerate(range(0, len(chosen), _CASES_A_TURN))
            for arm in ((before, after) if (turn + repeat) % 2 else (after, before))
            for case in chosen[start : start + _CASES_A_TURN]
        ]
        found: dict[tuple[str, str], dict[int, Rollout]] = defaultdict(dict)
        for rollout in evaluator.run(trials):
            found[rollout.candidate_id, rollout.case_key][rollout.repeat] = rollout
        return [
            Pair(case, *(tuple(found[arm.id, case.key].values()) for arm in (before, after)))
            for case in chosen
        ]

    if stop_if_steady and repeats > 1 and len(cases) > _STEADINESS_CASES:
        sample = paired(cases[:_STEADINESS_CASES], 2)
        if all(_is_steady(pair.before) and _is_steady(pair.after) for pair in sample):
            repeats = 1
    pairs = paired(cases, repeats)
    failed, total = _failed(pairs), 2 * repeats * len(cases)
    if len(failed) > max(1, MOST_FAILED_SHARE * total) or not any(p.is_scored for p in pairs):
        raise RunError(
            f"{len(failed)} of {total} rollouts failed, too many for a proof. "
            f"The last error: {failed[-1].feedback}"
        )
    return pairs


def _is_steady(rollouts: Sequence[Rollout]) -> bool:
    return len({(r.reply.text, r.score) for r in rollouts}) == 1 and rollouts[0].score is not None


def _failed(pairs: Sequence[Pair]) -> list[Rollout]:
    return [r for pair in pairs for r in pair.before + pair.after if r.score is None]


def _by_group(pairs: Sequence[Pair], value: Callable[[Pair], float]) -> list[float]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.case.group or pair.case.question].append(value(pair))
    return [fmean(values) for values in groups.values()]


def _arm(scores: Sequence[float], rollouts: Sequence[Rollout]) -> Arm:
    scored = [rollout for rollout in rollouts if rollout.score is not None]
    usage = sum((rollout.reply.usage for rollout in scored), NO_USAGE)
    tokens, cost_usd = _each([usage.tokens, usage.cost_usd], len(scored))
    return Arm(fmean(scores), tokens, cost_usd, median(rollout.seconds for rollout in scored))


def _each(totals: Sequence[float | None], rollouts: int) -> Iterator[float | None]:
    return (None if total is None else total / rollouts for total in totals)
