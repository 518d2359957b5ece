"""What every kind of job sets up in the same way."""

from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator, Grades
from evolution.core.pr_builder import Publisher
from evolution.core.soundness import require_working_setups
from evolution.domain.candidate import Candidate, Target
from evolution.domain.rollout import Agent
from evolution.search.methods import chosen_method
from evolution.session import Session


def require_proposer(session: Session) -> None:
    """Raises InputError unless a search can start. Call it before cases are paid for."""
    settings = session.settings
    chosen_method(settings)
    can_cut = settings.objective == "shorter" and not settings.optimizer_model
    if settings.proposer == "model" and not (settings.proposer_cmd or can_cut):
        session.models["proposer"]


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


def publisher_for(session: Session, target: Target) -> Publisher | None:
    """Whatever would stop a pull request shows here, before anything is spent."""
    if not session.settings.open_pr:
        return None
    publisher = Publisher(target.origin, target.name)
    if not session.has_spent and (other := publisher.rival()):
        session.progress.note(f"{other.url} is still open, so a result will stay a local branch.")
    return publisher
