"""What a phase hands to the engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evolution.core.evaluator import Grades
from evolution.core.proof.paired import Guard
from evolution.domain.candidate import Candidate, Target
from evolution.domain.case import Case
from evolution.domain.check import Gate
from evolution.domain.rollout import Agent
from evolution.search.brief import Proposer
from evolution.search.method import Method
from evolution.search.methods import chosen_method
from evolution.session import Session


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    target: Target
    cases: Sequence[Case]
    agent: Agent
    grader: Grades | None = None
    """Default: each case's own answer, check or rubric."""
    proposer: Proposer | None = None
    """Default: the one that the settings name."""
    is_proposer_named: bool = False
    """The user gave `proposer`, so it is asked even where cuts would need none."""
    method: Method | None = None
    """Default: the one that the settings name."""
    absent: Candidate | None = None
    """The target taken away, to show how the agent does without it."""
    gates: Sequence[Gate] = ()
    """The phase's own guardrails for finalists."""
    guards: Sequence[Guard] = ()
    """The phase's own guardrails over the proof's rollouts."""
    rival: Candidate | None = None
    """A version that a person wrote. It is proved on all the cases, with no search or branch."""
    flow: "Callable[[Session, Job], Any] | None" = None
    """Makes the Run, where the proof is not a paired test on held-out cases."""
    resources: Sequence[str] = ()
    """The files and folders that may change. Of several, each is credited with its own gain."""
    agent_for: Callable[[Session], Agent] | None = None
    """The same agent over another session's model, for --transfer-model."""
    weekly_runs: int | None = None
    """For an unattended run: how many there may be in a week, to share the error allowance."""


@dataclass(frozen=True, slots=True)
class Order:
    """How to set a job up. The journal keeps `kind` and `arguments`, so that it can be resumed."""

    kind: str
    name: str
    arguments: Mapping[str, Any]
    prepare: Callable[..., Job]
    """Called with the session and the arguments."""
    weekly_runs: int | None = None


def require_proposer(session: Session) -> None:
    """Raises InputError unless a search can start. Call it before cases are paid for."""
    settings = session.settings
    chosen_method(settings)
    can_cut = settings.objective == "shorter" and not settings.optimizer_model
    if settings.proposer == "model" and not (settings.proposer_cmd or can_cut):
        session.models["proposer"]
