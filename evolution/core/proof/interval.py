"""The statistics of a proof: bounds on the mean of paired differences that lie from -1 to 1."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, pvariance

ALPHA = 0.05
_MOST_VALUES = 200
_POWER = 0.8
_TYPICAL_VARIANCE = {1: 0.46, 3: 0.2}
"""By repeats. With these the formula gives the power that benchmarks/proof_worlds.py measures."""


def lower_bound(differences: Sequence[float], alpha: float = ALPHA) -> float:
    """The true mean is above this, with confidence 1 - alpha.

    It passes zero only if the one-sided sign-flip test finds a gain. That test says nothing about
    losses that the sample happened to miss, so "no worse" rests on Gaffke's bound instead, which
    equals the exact binomial one for pass-or-fail scores. Neither closes up when all cases agree.
    """
    if not differences:
        return -1.0
    unseen = _unseen_share(len(differences))
    allowing_for_unseen = (1 - unseen) * fmean(differences) - unseen
    values, counts = _tally(differences)
    if allowing_for_unseen > 0 and (flipped := _sign_flip_bound(values, counts, alpha)) > 1e-9:
        return min(flipped, allowing_for_unseen)
    return min(0.0, _gaffke_bound(values, counts, alpha))


def upper_bound(differences: Sequence[float], alpha: float = ALPHA) -> float:
    return 0.0 - lower_bound([-difference for difference in differences], alpha)


def fewest_cases(alpha: float = ALPHA) -> int:
    """Below this, even a win on every case proves nothing."""
    return math.floor(math.log2(1 / alpha)) + 1


def fewest_cases_for_margin(margin: float, alpha: float = ALPHA) -> int | None:
    """Below this, even a tie on every case does not prove "no worse"."""
    return math.ceil(math.log(alpha) / math.log(1 - margin)) if 0 < margin < 1 else None


def provable_gain(cases: int, repeats: int, alpha: float = ALPHA) -> float | None:
    """About the smallest true gain that is proved four times in five. None if there is none."""
    if cases < fewest_cases(alpha):
        return None
    once, thrice = _TYPICAL_VARIANCE[1], _TYPICAL_VARIANCE[3]
    within = 1.5 * (once - thrice)
    variance = once - within + within / repeats
    unseen = _unseen_share(cases)
    return min(1.0, max(_z_needed(alpha) * math.sqrt(variance / cases), unseen / (1 - unseen)))


def cases_needed(
    differences: Sequence[float], bar: float = 0.0, alpha: float = ALPHA
) -> int | None:
    """About how many cases would show such a mean to be above `bar`, four times in five."""
    if not differences or (room := fmean(differences) - bar) <= 1e-9:
        return None
    by_noise = _z_needed(alpha) ** 2 * pvariance(differences) / room**2
    by_unseen = math.log(ALPHA) / math.log(1 - room / (1 + fmean(differences)) + 1e-12)
    return math.ceil(max(by_noise, by_unseen, fewest_cases(alpha), len(differences) + 1))


def _unseen_share(cases: int) -> float:
    """A kind of case this common is missed by one sample in twenty."""
    return float(1 - ALPHA ** (1 / cases))


def _draws(alpha: float) -> int:
    """Enough that a hundred of them lie beyond the quantile."""
    return min(200_000, max(20_000, round(100 / alpha)))


def _z_needed(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(_POWER)


def _tally(differences: Sequence[float]) -> tuple[tuple[float, ...], tuple[int, ...]]:
    tally = Counter(round(difference, 9) for difference in differences)
    if len(tally) > _MOST_VALUES:  # Rounding down keeps the work bounded and the bound safe.
        tally = Counter(math.floor(difference * 100 + 1e-9) / 100 for difference in differences)
    values = sorted(tally)
    return tuple(values), tuple(tally[value] for value in values)


@lru_cache(4096)
def _sign_flip_bound(values: Sequence[float], counts: Sequence[int], alpha: float) -> float:
    # Inverting the sign-flip test gives a quantile of the means of random subsets (Hartigan).
    import numpy as np

    taken = np.random.default_rng(0).binomial(counts, 0.5, (_draws(alpha), len(counts)))
    sizes = taken.sum(axis=1)
    means = np.where(sizes > 0, (taken * values).sum(axis=1) / np.maximum(sizes, 1), -1.0)
    return float(np.quantile(means, alpha, method="lower"))


@lru_cache(4096)
def _gaffke_bound(values: Sequence[float], counts: Sequence[int], alpha: float) -> float:
    # A Bayesian bootstrap with one more case, at the worst value there could be.
    import numpy as np

    weights = np.random.default_rng(0).dirichlet([*counts, 1], _draws(alpha))
    return float(np.quantile(np.einsum("ij,j", weights, [*values, -1.0]), alpha, method="lower"))
