"""Run a DSPy signature or module on one of the run's models.

Defining a signature imports the heavy part of DSPy, so import its module where it is used.
"""

from typing import TYPE_CHECKING, Any

from evolution.domain.errors import CallError
from evolution.models.llm import Model
from evolution.text.replies import Unreadable

if TYPE_CHECKING:
    import dspy


class UnusableAnswer(CallError):
    """The model answered, but not with what was asked for."""


def ask(
    model: Model,
    program: "type[dspy.Signature] | dspy.Module",
    /,
    *,
    max_tokens: int = 4096,
    **inputs: Any,
) -> "dspy.Prediction":
    """One metered attempt, whose outputs have the signature's types. The caller retries.

    Raises UnusableAnswer for a reply that cannot be read, and CallError for none.
    `programs.adapter` says what is sent, and what a signature can change about that.
    """
    import dspy

    from evolution.programs.adapter import FencedAdapter, MeteredLM

    module = dspy.Predict(program) if isinstance(program, type) else program
    try:
        with dspy.context(lm=MeteredLM(model, max_tokens), adapter=FencedAdapter(), trace=None):
            return module(**inputs)
    except Unreadable as error:
        raise UnusableAnswer(f"the {model.role}'s answer is unusable: {error}") from None
