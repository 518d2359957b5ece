"""From a proof to one of five words, with a plain sentence and the next step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from evolution.core.proof import interval
from evolution.core.proof.paired import Proof
from evolution.domain.candidate import Refusal
from evolution.domain.errors import BudgetSpent
from evolution.text.lines import count

Name = Literal["improved", "shorter", "unproven", "regressed", "blocked"]
Reason = Literal["no_headroom", "no_candidate", "no_gain", "too_few_cases", "budget"]

_DEARER = 1.5
_NEXT_STEPS: dict[Reason, str] = {
    "no_headroom": "Add cases that it fails, or try --objective shorter.",
    "no_candidate": "Try more --iterations, more training cases or a stronger proposer.",
    "no_gain": "Keep the text as it is, or try a stronger proposer and more varied cases.",
    "too_few_cases": "Add cases and run again. A little under half of them go to the holdout.",
    "budget": "Raise --max-rollouts or --max-cost. --dry-run quotes what a run needs.",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    name: Name
    summary: str
    next_step: str
    reason: Reason | None = None
    cases_needed: int | None = None

    @property
    def ships(self) -> bool:
        return self.name in ("improved", "shorter")


def unproven(reason: Reason, why: str, cases_needed: int | None = None) -> Verdict:
    return Verdict(
        "unproven", f"Nothing is proven: {why}.", _NEXT_STEPS[reason], reason, cases_needed
    )


def cut_short(limit: BudgetSpent) -> Verdict:
    return unproven("budget", f"{limit}, and the proof is not finished")


def blocked(refusal: Refusal) -> Verdict:
    return Verdict(
        "blocked",
        f"The {refusal.guardrail} guardrail refused the change: {refusal.detail}.",
        "Mend what the guardrail names. The report lists all that was refused.",
    )


def collapse(broken: int, passed: int) -> Verdict:
    summary = f"The change is a collapse: {broken} of the {passed} cases that passed now fail."
    return Verdict("regressed", f"{summary} Repeats rule out luck.", "Do not use it.")


def of_a_comparison(decided: Verdict, proof: Proof, broken: int) -> Verdict:
    """There is no proposer to improve, and few cases usually, so it says what those can show."""
    if decided.name != "unproven":
        return decided
    cases, said = count(len(proof.differences), "case"), [decided.summary]
    if broken:
        said.append(f"It breaks {count(broken, 'case')} that passed before.")
    if proof.low < 0:
        said.append(f"With {cases}, a loss of up to {-100 * proof.low:.0f} points cannot be seen.")
    next_step = "Read the broken cases." if broken else "Add cases, to show a smaller change."
    return replace(decided, summary=" ".join(said), next_step=next_step)


def from_proof(proof: Proof, *, margin: float | None, saved_bytes: int) -> Verdict:
    """`margin` is the loss that is tolerated for a smaller text, or None if only a gain will do."""
    decided = _by_the_interval(proof, margin, saved_bytes)
    return replace(decided, summary=" ".join([decided.summary, *_caveats(proof)]))


def _caveats(proof: Proof) -> Iterator[str]:
    before, after = proof.before, proof.after
    for old, new, what in (
        (before.cost_usd, after.cost_usd, "costs {:.1f} times as much"),
        (before.tokens, after.tokens, "takes {:.1f} times the tokens"),
    ):
        if old and new and new >= _DEARER * old:
            yield f"A rollout now {what.format(new / old)}."
            break
    if proof.losses > proof.wins and proof.high >= 0:
        yield f"It did worse on {count(proof.losses, 'case')}, and better on {proof.wins}."


def _by_the_interval(proof: Proof, margin: float | None, saved_bytes: int) -> Verdict:
    measured = f"{points(proof.gain)} points ({points(proof.low)} to {points(proof.high)})"
    cases = count(len(proof.differences), "held-out case")
    review = "Read the diff, and merge it if it makes sense."
    if margin is not None and saved_bytes > 0 and proof.low >= -margin:
        summary = (
            f"The text is {count(saved_bytes, 'byte')} shorter and no more than {100 * margin:g} "
            f"points worse: the change on {cases} is {measured}."
        )
        return Verdict("shorter", summary, review)
    if margin is None and proof.low > 0:
        return Verdict("improved", f"The change is a proven gain of {measured} on {cases}.", review)
    if proof.high < 0:
        return Verdict(
            "regressed", f"The change is a proven loss of {measured} on {cases}.", "Do not use it."
        )
    if margin is not None and saved_bytes <= 0:
        return unproven(
            "no_gain", f"the text is no shorter, and the change on {cases} is {measured}"
        )
    if needed := interval.cases_needed(proof.differences, -(margin or 0), proof.alpha):
        why = f"the change on {cases} is {measured}, and about {needed:,} would settle it"
        return unproven("too_few_cases", why, needed)
    return unproven("no_gain", f"the change on {cases} is {measured}")


def points(share: float) -> str:
    return f"{round(100 * share, 1) + 0.0:+.1f}"
