"""The statistics, against SciPy and against their own promises."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evolution.core.proof.interval import cases_needed, lower_bound, upper_bound


@pytest.mark.parametrize(
    ("wins", "losses"), [(4, 0), (5, 0), (6, 1), (7, 1), (12, 5), (13, 4), (30, 10)]
)
def test_for_pass_or_fail_a_gain_is_the_exact_sign_test(wins, losses):
    exact = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert (lower_bound([1] * wins + [-1] * losses + [0] * 20) > 0) == (exact <= 0.05)


def test_for_graded_scores_a_gain_is_the_sign_flip_test():
    rng, agreed = random.Random(0), []
    for _ in range(25):
        sample = [rng.choice([-2, -1, 0, 1, 1, 2, 3, 3]) / 3 for _ in range(12)]
        exact = stats.permutation_test(
            (sample,), np.mean, permutation_type="samples", alternative="greater"
        )
        if lower_bound(sample) > 0:
            assert exact.pvalue <= 0.053
        agreed.append((lower_bound(sample) > 0) == (exact.pvalue <= 0.05))
    assert sum(agreed) >= 23


@pytest.mark.parametrize(("losses", "cases"), [(0, 3), (0, 60), (1, 80), (5, 200)])
def test_no_worse_is_the_exact_binomial_bound(losses, cases):
    exact = stats.beta.ppf(0.95, losses + 1, cases - losses)
    assert lower_bound([-1] * losses + [0] * (cases - losses)) == pytest.approx(-exact, rel=0.03)


@settings(max_examples=40)
@given(st.lists(st.integers(-3, 3).map(lambda thirds: thirds / 3), min_size=1, max_size=30))
def test_the_interval_holds_the_mean_and_never_closes(sample):
    low, high = lower_bound(sample), upper_bound(sample)
    assert -1.0001 <= low <= np.mean(sample) + 1e-6 <= high + 2e-6 <= 1.0001
    assert high - low > 0.05


def test_noise_is_seldom_taken_for_a_gain():
    rng = np.random.default_rng(0)
    rates = rng.beta(1.2, 1, (300, 40))
    samples = (rng.binomial(3, rates) - rng.binomial(3, rates)) / 3
    assert sum(lower_bound(list(sample)) > 0 for sample in samples) <= 15


def test_the_cases_said_to_be_needed_would_settle_it():
    seen = [1, 1, 1, -1] + [0] * 6
    assert lower_bound(seen) <= 0 < lower_bound(seen * (cases_needed(seen) // 10 + 1))
    assert cases_needed([1, -1, 0]) is None
