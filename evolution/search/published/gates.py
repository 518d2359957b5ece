"""Rules that accept an edit, and the finalists of methods that validate only at the end."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search import seams
from evolution.search.finalists import Finalist, finalists
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.seams import measured_gain


def own_cases(lab: Lab, node: Node) -> list[Case]:
    return [case for case in lab.train if case.key in node.evidence]


def always(lab: Lab, node: Node) -> Outcome:
    if len(lab.val) == 1:  # A run for one score, such as a bug's, has no validation at its end.
        lab.measure(lab.history.arms(node)[1], lab.val)
    return Outcome(True, "every edit is kept")


def no_loss_on_val(lab: Lab, node: Node) -> Outcome:
    outcome = seams.gain_on_val(lab, node)
    return replace(outcome, accepted=outcome.notes["gain"] >= 0)


def helps_own_cases(lab: Lab, node: Node) -> Outcome:
    gain = measured_gain(lab, *lab.history.arms(node), own_cases(lab, node))
    return Outcome(gain > 0, f"{100 * gain:+.1f} points on its own cases", {"gain": gain})


def passes_own_cases(lab: Lab, node: Node) -> Outcome:
    rollouts = lab.measure(lab.history.arms(node)[1], own_cases(lab, node))
    passed = all(rollout.passed for rollout in rollouts)
    return Outcome(passed, f"its own case {'passed' if passed else 'did not pass'} when rerun")


def one_validation(lab: Lab) -> int:
    return len(lab.val)


def validated_heads(lab: Lab) -> Iterator[Finalist]:
    """The newest version. The middle and first ones are paid for only if it falls."""
    versions, offered = lab.history.heads[1:], set()
    for version in [versions[n] for n in (-1, len(versions) // 2, 0) if versions]:
        with contextlib.suppress(BudgetSpent):
            measured_gain(lab, lab.base, version, lab.val)
        lab.show_best(version)
        for finalist in finalists(lab):
            if finalist.candidate.id not in offered:
                offered.add(finalist.candidate.id)
                yield finalist


def gaining(lab: Lab, versions: Sequence[Candidate]) -> list[Finalist]:
    """In the order given, for a method that has its own rule for what may ship."""
    distinct = {version.id: version for version in versions}.values()
    return [
        Finalist(version)
        for version in distinct
        if (lab.gain(version, lab.val)[0], lab.gain(version, lab.train)[0]) > (0, 0)
    ]
