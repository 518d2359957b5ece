"""Ask a judge, during a run or while its cases are being made."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from evolution.domain.rollout import Grade
from evolution.models.llm import Model
from evolution.models.retry import Retrier
from evolution.programs.asking import UnusableAnswer, ask
from evolution.session import Session
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.replies import Unreadable
from evolution.text.secrets import scrub

if TYPE_CHECKING:
    from evolution.programs.judges import Review

T = TypeVar("T")

_MAX_JUDGED_CHARS = 60_000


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


def consult(
    session: Session,
    model: Model,
    system: str,
    sections: Mapping[str, str],
    read: Callable[[str], T],
) -> T:
    """What `read` makes of the model's answer. Raises CallError once the retries are spent."""
    prompt = "\n\n".join(
        f"{name}:\n{fenced(shorten(scrub(text), _MAX_JUDGED_CHARS))}"
        for name, text in sections.items()
    )

    def attempt() -> T:
        answer = model.ask(prompt, system=system)
        try:
            if answer.cut_off:
                raise Unreadable("it was cut off at the token limit")
            return read(answer.text)
        except Unreadable as error:
            raise UnusableAnswer(f"the {model.role}'s answer is unusable: {error}") from None

    return session.retry(attempt)


def case_judge(session: Session) -> Model:
    """The judge, billed apart: the budget takes the judge's own bill for the cost of rollouts."""
    return session.models["judge"].billed_as("case judge")
