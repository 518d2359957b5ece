"""The cases that no change may break."""

from collections.abc import Sequence

from evolution.domain.check import Check
from evolution.domain.rollout import Pair, mostly
from evolution.text.lines import count


def must_pass_check(pairs: Sequence[Pair]) -> Check:
    """A case is broken if the baseline mostly passes it and the candidate mostly does not.

    As in the proof, a failed rollout is taken at its least favourable to the candidate.
    """
    marked = [pair for pair in pairs if pair.case.must_pass]
    broken = [
        pair.case
        for pair in marked
        if mostly([r.passed or r.score is None for r in pair.before])
        and not mostly([r.passed for r in pair.after])
    ]
    if broken:
        names = ", ".join(case.id or case.where for case in broken[:5])
        return Check(
            "must_pass", "failed", f"it breaks {count(len(broken), 'must-pass case')}: {names}"
        )
    return Check("must_pass", "passed", f"it breaks none of {count(len(marked), 'must-pass case')}")
