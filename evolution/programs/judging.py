"""Ask a judge, during a run or while its cases are being made."""

from typing import TYPE_CHECKING, Any

from evolution.domain.rollout import Grade
from evolution.models.llm import Model
from evolution.models.retry import Retrier
from evolution.models.roles import Models
from evolution.programs.asking import ask

if TYPE_CHECKING:
    from evolution.programs.judges import Review


def grade(
    retry: Retrier,
    model: Model,
    request: str,
    rubric: str,
    reply: str,
    trace: str = "",
) -> Grade:
    """`trace` is the tool calls, their results and the changed files, with none of the skill."""
    from evolution.programs.judges import Judge

    marked = retry(
        lambda: ask(model, Judge, request=request, rubric=rubric, what_it_did=trace, reply=reply)
    )
    missed = (f"Missed: {p.point} ({p.evidence})" for p in marked.points if not p.met)
    return Grade(marked.score, "\n".join([marked.feedback, *missed]).strip())


def review(retry: Retrier, model: Model, question: "type[Review]", **inputs: Any) -> Grade:
    answer = retry(lambda: ask(model, question, **inputs))
    return Grade(answer.score, answer.feedback)


def case_judge(models: Models) -> Model:
    """The judge, billed apart: the budget takes the judge's own bill for the cost of rollouts."""
    return models["judge"].billed_as("case judge")
