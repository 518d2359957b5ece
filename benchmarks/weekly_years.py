"""A year of weekly proofs, many times over: false pull requests, and how soon a true gain shows.

    python benchmarks/weekly_years.py [--years 200]

A simulation of the monitor's rule (`core.allowance`) with the product's own test (`core.interval`).
It is the hard case: every week brings a finalist to the holdout. Each case has its own pass rate,
from Beta(1.2, 1). From week 27, in the second world, the finalist adds 20 points on average.
"""

import argparse
from statistics import NormalDist

import numpy as np

from evolution.core.proof.allowance import RETRY_REPEATS, alpha_for
from evolution.core.proof.interval import ALPHA, lower_bound
from evolution.core.proof.looks import DEFAULT_REPEATS, Look, level, looks_up_to

WEEKS, GAIN_FROM, GAIN, FIRST_CASES = 52, 26, 0.2, 40
LIFTED_RATE, MEAN_RATE = 0.95, 1.2 / 2.2


def is_proved(changes: np.ndarray, alpha: float, *, is_fixed: bool) -> bool:
    """At any look. Giving up early is left out, since it can only lower the rate."""
    most = Look(*changes.shape)
    looks = looks_up_to(most, repeats_are_fixed=is_fixed, meets_every_case=False)
    for number, look in enumerate(looks, 1):
        differences = changes[: look.units, : look.repeats].mean(axis=1)
        own = level(looks[:number], most, alpha, is_last=look == most)
        # A sum this far short of the normal test's bar cannot pass, and skipping saves minutes.
        bar = 0.75 * NormalDist().inv_cdf(1 - own) * np.sqrt((differences**2).sum())
        if differences.sum() > bar and lower_bound(list(differences), own) > 0:
            return True
    return False


def weeks_with_a_win(seed: int, new_a_week: int, gain: float, by_allowance: bool) -> list[int]:
    rng = np.random.default_rng([seed, new_a_week, round(100 * gain)])
    before = rng.beta(1.2, 1, FIRST_CASES + WEEKS * new_a_week)
    lifted = np.where(
        rng.random(before.size) < gain / (LIFTED_RATE - MEAN_RATE), LIFTED_RATE, before
    )
    wins = []
    for week in range(GAIN_FROM, GAIN_FROM + 4) if gain else range(WEEKS):
        held = FIRST_CASES + week * new_a_week
        alpha = alpha_for(week > 0, 0, 1) if by_allowance else ALPHA
        repeats = RETRY_REPEATS if by_allowance and week else DEFAULT_REPEATS
        old, new = (rng.random((held, repeats)) < r[:held, None] for r in (before, lifted))
        if is_proved(new.astype(int) - old, alpha, is_fixed=repeats == RETRY_REPEATS):
            wins.append(week)
            break
    return wins


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=200)
    years = range(parser.parse_args().years)
    print("| Rule | Holdout | Years with a false pull request | True gain seen within four weeks |")
    print("|---|---|--:|--:|")
    for rule, new_a_week in (("5% every week", 0), ("The monitor's", 0), ("The monitor's", 1)):
        rates = [
            np.mean(
                [bool(weeks_with_a_win(year, new_a_week, gain, "5%" not in rule)) for year in years]
            )
            for gain in (0.0, GAIN)
        ]
        holdout = f"{FIRST_CASES} cases" + (f", and {new_a_week} more a week" if new_a_week else "")
        print(f"| {rule} | {holdout} | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main()
