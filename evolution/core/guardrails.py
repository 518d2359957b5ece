"""The guardrails that every searched edit meets, and those of one job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from evolution.core import constraints, intact
from evolution.core.must_pass import must_pass_check
from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.case import Case
from evolution.domain.check import Change, Check, Guardrail, Stage
from evolution.domain.rollout import Pair
from evolution.text.secrets import scrub


def _must_pass(change: Change) -> Iterator[Check]:
    if any(pair.case.must_pass for pair in change.pairs):
        yield must_pass_check(change.pairs)


SECRETS = Guardrail("candidate", lambda c: constraints.secret_refusals(c.target.base, c.candidate))
LIMITS = Guardrail("candidate", lambda c: c.target.refusals(c.candidate))
MUST_PASS = Guardrail("holdout", _must_pass)

GUARDRAILS = (
    SECRETS,
    LIMITS,
    Guardrail("candidate", lambda c: constraints.protection_refusals(c.target, c.candidate)),
    Guardrail("candidate", lambda c: constraints.elision_refusals(c.target, c.candidate)),
    Guardrail("candidate", lambda c: intact.damage(c.target, c.candidate)),
    Guardrail("candidate", lambda c: intact.uncommittable(c.target, c.candidate)),
    MUST_PASS,
)
"""Cheapest first. A job adds those that need its cases, its agent or its phase."""


@dataclass(frozen=True, slots=True)
class Guardrails:
    """Those of one job."""

    target: Target
    members: Sequence[Guardrail]

    @classmethod
    def for_search(
        cls, target: Target, practice: Sequence[Case], own: Sequence[Guardrail] = ()
    ) -> "Guardrails":
        """Only practice cases are known here, since a proposer is told why an edit was refused."""
        pasted = constraints.PastedCases(target, practice)
        copying = Guardrail("candidate", lambda change: pasted.refusals(change.candidate))
        files = Guardrail(
            "candidate", lambda c: intact.invented_files(target, practice, c.candidate)
        )
        return cls(target, (*GUARDRAILS, files, copying, *own))

    def only(self, stage: Stage) -> "Guardrails":
        return replace(self, members=[one for one in self.members if one.stage == stage])

    def checks(
        self,
        stage: Stage,
        candidate: Candidate,
        *,
        unpruned: Candidate | None = None,
        pairs: Sequence[Pair] = (),
    ) -> Iterator[Check]:
        """One at a time, so that a caller who stops at a failure pays for no more."""
        change = Change(self.target, candidate, unpruned, pairs)
        for guardrail in self.only(stage).members:
            for said in guardrail.check(change):
                check = said if isinstance(said, Check) else Check(said.guardrail, "failed", "")
                # A check is journalled, and may quote a command that holds a key.
                yield replace(check, detail=scrub(said.detail))

    def first_refusal(self, candidate: Candidate) -> Refusal | None:
        return next(refusals_in(self.checks("candidate", candidate)), None)


def refusals_in(checks: Iterable[Check]) -> Iterator[Refusal]:
    return (Refusal(c.guardrail, scrub(c.detail)) for c in checks if c.status == "failed")
