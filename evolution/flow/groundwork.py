"""What every kind of job sets up in the same way."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from evolution.agents.coding.driver import Driver
from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.fitness import Grader
from evolution.core.guardrails import Guardrails
from evolution.core.pr_builder import Publisher
from evolution.core.soundness import require_working_setups
from evolution.domain.candidate import Candidate, Target
from evolution.domain.case import Case
from evolution.domain.rollout import Agent
from evolution.domain.settings import CODING_AGENTS
from evolution.search.adviser import Adviser
from evolution.search.brief import Proposer
from evolution.search.history import History
from evolution.search.lab import Lab
from evolution.search.methods import chosen_method
from evolution.search.proposals import Proposals
from evolution.session import Session

_PUBLISHERS: WeakKeyDictionary[Session, Publisher] = WeakKeyDictionary()


def require_proposer(session: Session) -> None:
    """Raises InputError unless a search can start. Call it before cases are paid for."""
    settings = session.settings
    chosen_method(settings)
    can_cut = settings.objective == "shorter" and not settings.optimizer_model
    if settings.proposer == "model" and not (settings.proposer_cmd or can_cut):
        session.models["proposer"]
    if settings.proposer in CODING_AGENTS:
        Driver(session, settings.proposer, "proposer")


def evaluator_for(
    session: Session,
    base: Candidate,
    dataset: Dataset,
    agent: Agent,
    grader: Grades,
    *,
    given: Candidate | None = None,
) -> Evaluator:
    """Refuses to go on with a run that paid for rollouts of other texts or cases."""
    session.pin("text to start from", [base.id, given and given.id])
    session.pin("cases", dataset.fingerprint)
    require_working_setups(session, dataset.cases)
    return Evaluator(session, agent, grader)


def open_lab(
    session: Session,
    guardrails: Guardrails,
    evaluator: Evaluator,
    proposer: Proposer,
    train: Sequence[Case],
    val: Sequence[Case],
    *,
    repairs: int = 0,
    goal: str | None = None,
) -> Lab:
    """`repairs` is the method's own number, which the settings may overrule."""
    settings, target, journal = session.settings, guardrails.target, session.journal
    cheap = guardrails.only("candidate")  # The others may know the holdout.
    history = History(journal, target.base, cheap.first_refusal, session.budget, session.progress)
    workers, retry = session.workers, session.retry
    proposals = Proposals(
        proposer,
        history,
        target,
        train,
        settings=settings,
        workers=workers,
        retry=retry,
        repairs=repairs if settings.repairs is None else settings.repairs,
        goal=goal,
    )
    return Lab(
        settings=settings,
        target=target,
        train=train,
        val=val,
        evaluator=evaluator,
        proposals=proposals,
        adviser=Adviser(
            session.models, retry, workers, journal, lambda c: Grader(session, [c]), session.note
        ),
        history=history,
        budget=session.budget,
        progress=session.progress,
    )


def publisher_for(session: Session, target: Target) -> Publisher | None:
    """Whatever would stop a pull request shows here. Call it before cases are paid for, too."""
    if not session.settings.open_pr:
        return None
    if session in _PUBLISHERS:
        return _PUBLISHERS[session]
    publisher = _PUBLISHERS[session] = Publisher(target.origin, target.name)
    publisher.require_access(may_fork=not session.settings.dry_run)
    if not session.has_spent and (other := publisher.rival()):
        session.progress.note(f"{other.url} is still open, so a result will stay a local branch.")
    return publisher
