"""A reply's score, with the reason for it. Word overlap is never a score."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evolution.core.assertions import COMPLAINED_OF, failure
from evolution.domain.case import SCORING_FIELDS, Case
from evolution.domain.errors import CallError, InputError
from evolution.domain.rollout import PASS_MARK, SKILL_READER, Grade, Reply
from evolution.domain.world import Assertion
from evolution.programs import judging
from evolution.session import Session
from evolution.system import process
from evolution.system.left_behind import text_at
from evolution.system.sandbox import (
    PATH_WITH_PYTHON,
    Sandbox,
    is_confined,
    own_python,
)
from evolution.text.lines import shorten

LENGTH_PENALTY = 0.005
"""What the search gives up, from a score of 1, for each 1,000 bytes that a candidate adds."""

_WRAPPERS = ('""', "''", "``", "**", "__", "“”", "‘’", "«»")
# Full-width letters only. NFKC would also make x² equal to x2.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_MAX_CHECK_MEMORY_BYTES = 2 * 2**30


class Grader:
    def __init__(self, session: Session, cases: Sequence[Case]) -> None:
        self._session = session
        if any(case.rubrics for case in cases):
            session.models["judge"]  # A missing model or key shows before anything is spent.
        self._sandbox = Sandbox(max_memory_bytes=_MAX_CHECK_MEMORY_BYTES)
        if any(case.check and case.source == "auto" for case in cases):
            confined = is_confined(session, "The check of a built-in case")
            readable = own_python()
            self._sandbox = (
                replace(self._sandbox, readable=readable) if confined else Sandbox(confined=False)
            )

    def __call__(self, case: Case, reply: Reply, folder: Path) -> Grade:
        """The lowest of the case's scores. Raises CallError if one of them cannot be had."""
        grades = list(self._grades(case, reply, folder))
        feedback = " ".join(g.feedback for g in grades)
        if case.past_failure:
            feedback += f"\nWhen a person asked this: {case.past_failure}"
        if case.source == "sessiondb":
            feedback += "\nThis case is private: an edit that copies its wording is refused."
        return Grade(min(g.score for g in grades), feedback)

    def _grades(self, case: Case, reply: Reply, folder: Path) -> Iterator[Grade]:
        if case.expected is not None:
            right = matches(reply.text, case.expected)
            yield Grade(right, f"{'Right' if right else 'Wrong'}. Expected reply: {case.expected}")
        if case.expected_tool is not None:
            yield _tool_grade(case, reply)
        has_more = any(
            getattr(case, n) is not None for n in SCORING_FIELDS if n != "should_trigger"
        )
        if case.should_trigger is not None and reply.triggered is None and has_more:
            self._session.note(
                "`should_trigger` was not checked: the agent does not say if it loaded the skill."
            )
        elif case.should_trigger is not None:
            yield _trigger_grade(case, reply)
        if case.check is not None:
            yield self._check_grade(case, case.check, reply, folder)
        if case.asserts:
            yield from self._asserted(case, case.asserts, reply, folder)
        if case.expected_behavior is not None:
            grade = self._judged(case, case.expected_behavior, reply.text, reply.account)
            yield Grade(grade.score, f"Rubric: {case.expected_behavior}\nJudge: {grade.feedback}")

    def _asserted(
        self, case: Case, asserts: Sequence[Assertion], reply: Reply, folder: Path
    ) -> Iterator[Grade]:
        found = (failure(a, reply, folder) for a in asserts if a.kind != "rubric")
        if failures := list(filter(None, found)):  # No judge is paid for a score that is known.
            yield Grade(0, " ".join(["Wrong.", *failures]))
            return
        for rubric in (a for a in asserts if a.kind == "rubric"):
            shown = text_at(folder, rubric.path) if rubric.path else reply.text
            grade = Grade(0, f"There is no file {rubric.path}.")
            if shown is not None:
                grade = self._judged(
                    case, rubric.value, shown, "" if rubric.path else reply.account
                )
            score = 1 - grade.score if rubric.is_negated else grade.score
            label = "This should not hold" if rubric.is_negated else "Rubric"
            mark = COMPLAINED_OF * (rubric.complaint and score < PASS_MARK)
            yield Grade(score, f"{label}: {rubric.value}\nJudge: {grade.feedback}{mark}")
        if all(a.kind != "rubric" for a in asserts):
            yield Grade(1, "Every assertion holds.")

    def _judged(self, case: Case, rubric: str, shown: str, trace: str) -> Grade:
        if case.source == "synthetic" and not (shown.strip() or trace):
            return Grade(0, "The agent did nothing.")  # A model's rubric may only forbid things.
        request = "\n\nThen, after a reply: ".join([case.task_input, *case.follow_ups])
        session = self._session
        return judging.grade(session.retry, session.models["judge"], request, rubric, shown, trace)

    def _check_grade(self, case: Case, check: str, reply: Reply, folder: Path) -> Grade:
        timeout = self._session.settings.timeout
        try:
            if case.source == "auto":  # It runs code that the agent wrote.
                env = {"PATH": PATH_WITH_PYTHON}
                done = self._sandbox.run(
                    check, cwd=folder, stdin=reply.text, timeout=timeout, env=env
                )
            else:
                done = process.run(check, cwd=folder, stdin=reply.text, timeout=timeout)
        except CallError as error:
            raise CallError(f"the check of {case.where} failed to finish: {error}") from None
        program = check.split()[0]
        # A missing ./script may be the agent's failure to write it. A missing program is not.
        missing = done.could_not_start and "/" not in program and program in done.stderr
        if missing or (
            done.status == 2 and done.stderr.startswith("/bin/sh") and "yntax" in done.stderr
        ):
            raise InputError(
                f"{case.where}: the `check` cannot run: {done.tail()}\nMend the command."
            )
        if done.status == 0:
            return Grade(1, "The check passed.")
        shown = "" if case.source == "auto" else f" `{shorten(check, 300)}`"
        return Grade(0, f"The check{shown} failed. {done.tail(1500)}".strip())


def matches(reply: str, expected: str) -> bool:
    """Ignores letter case, outer space, quotes, emphasis and a closing full stop, but no sign."""
    return _bare(reply) == _bare(expected)


def length_penalty(grown_bytes: int) -> float:
    return LENGTH_PENALTY * max(0, grown_bytes) / 1000


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_NARROW).casefold().split())
    while True:
        if len(text) > 2 and text[0] + text[-1] in _WRAPPERS:
            text = text[1:-1].strip()
        elif len(text) > 1 and text[-1] in ".。" and text[-2] != ".":
            text = text[:-1].strip()
        else:
            return text


def _tool_grade(case: Case, reply: Reply) -> Grade:
    first = next((call for call in reply.tool_calls if call.name != SKILL_READER), None)
    called, wanted = first.name if first else "none", case.expected_tool or "none"
    if called != ("none" if wanted.lower() == "none" else wanted):
        return Grade(0, f"Wrong tool: the first call was {called}. Expected tool: {wanted}.")
    given = first.arguments if first else {}
    for name, value in (case.expected_arguments or {}).items():
        if name not in given or _as_text(given[name]) != _as_text(value):
            return Grade(0, f"{called} got {name}={given.get(name)!r}. Expected: {value!r}.")
    return Grade(1, f"Right. Expected tool: {wanted}.")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _trigger_grade(case: Case, reply: Reply) -> Grade:
    if reply.triggered is None:
        raise InputError(
            f"{case.where}: `should_trigger` needs an agent that chooses whether to load the "
            'skill. Use --part description, or have --agent-cmd write {"triggered": true} or '
            "false to the file that EVOLVE_TRACE names."
        )
    did = "loaded" if reply.triggered else "did not load"
    should = "should" if case.should_trigger else "should not"
    return Grade(
        reply.triggered == case.should_trigger, f"The agent {did} the skill. It {should} load it."
    )
