"""Calls to the proposer's model that write no edit: a critique, say, or a teacher's attempt."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evolution.core.evaluator import Grades
from evolution.domain.case import Case
from evolution.domain.errors import CallError, RunError, TooLongError
from evolution.domain.progress import Note
from evolution.domain.rollout import PASS_MARK, Reply
from evolution.models.retry import Retrier
from evolution.models.roles import Models
from evolution.programs.asking import ask
from evolution.search.brief import MAX_FIELD_CHARS
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.system.folders import scratch_folder
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

if TYPE_CHECKING:
    import dspy

_THOUGHT, _TAUGHT = Row[str]("thought"), Row[bool]("taught")


@dataclass(frozen=True, slots=True)
class Adviser:
    """Each answer is kept under its key, so that a resumed run does not pay for it again."""

    models: Models
    retry: Retrier
    workers: Executor
    journal: Journal
    grader_for: Callable[[Case], Grades]
    note: Note

    @property
    def has_model(self) -> bool:
        return "proposer" in self.models.in_use

    def ask(self, signature: "type[dspy.Signature]", **inputs: Any) -> "dspy.Prediction":
        model, longest = self.models["proposer"], self.models.longest_proposal()
        return self.retry(lambda: ask(model, signature, max_tokens=longest, **inputs))

    def thought(
        self, key: str, signature: "type[dspy.Signature]", inputs: Callable[[int], dict[str, str]]
    ) -> str:
        """`inputs` is given a limit for each field, and a lower one if the model has no room."""

        def think(max_chars: int) -> str:
            try:
                answer = self.ask(signature, **inputs(max_chars))
            except CallError as error:
                if isinstance(error, TooLongError) and max_chars >= 200:
                    return think(max_chars // 4)
                why = f"The proposer's model keeps failing. The last error: {error}"
                raise RunError(why) from None
            return shorten(scrub(answer.thought), MAX_FIELD_CHARS)

        return _THOUGHT.once(
            self.journal, lambda: self.workers.submit(think, MAX_FIELD_CHARS).result(), key
        )

    def is_right(self, key: str, case: Case, reply: str) -> bool:
        def passes() -> bool:
            try:
                with scratch_folder() as folder:
                    return self.grader_for(case)(case, Reply(reply), folder).score >= PASS_MARK
            except CallError as error:
                raise RunError(f"The teacher's reply could not be judged: {error}") from None

        return _TAUGHT.once(self.journal, lambda: self.workers.submit(passes).result(), key)
