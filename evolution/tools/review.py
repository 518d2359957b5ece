"""What a finalist's new descriptions claim, and what they cost in every call."""

from functools import partial

from evolution.domain.candidate import Candidate
from evolution.domain.case import fingerprint
from evolution.domain.check import Check
from evolution.domain.errors import CallError
from evolution.domain.footprint import BYTES_PER_TOKEN
from evolution.domain.progress import Note
from evolution.domain.rollout import Grade
from evolution.models.local_model import LOCAL
from evolution.models.roles import Role
from evolution.programs.judging import review
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import count, shorten
from evolution.tools.target import ToolsTarget

_CLAIMS = Row[Grade]("claims")


def size_check(note: Note, target: ToolsTarget, candidate: Candidate) -> Check:
    """The limits were checked before the first rollout. This is the reviewer's summary."""
    before, after = target.parts(target.base), target.parts(candidate)
    edited = [name for name in before if before[name] != after[name]]
    saved_bytes = sum(len(before[name].encode()) - len(after[name].encode()) for name in edited)
    tokens = count(round(abs(saved_bytes) / BYTES_PER_TOKEN), "token")
    detail = (
        f"about {tokens} {'saved' if saved_bytes >= 0 else 'added'} per call, "
        f"at {BYTES_PER_TOKEN} bytes a token"
    )
    note(f"It changes {count(len(edited), 'description')}: {detail}.")
    rows = ((name, f"{len(before[name]):,}", f"{len(after[name]):,}") for name in edited)
    return Check("size", "passed", detail, (("Description", "Characters before", "After"), *rows))


class ClaimsCheck:
    """A model's opinion on whether each edited tool can do what its new text says."""

    def __init__(self, session: Session, target: ToolsTarget) -> None:
        self._session, self._target, settings = session, target, session.settings
        self._role: Role | None = "judge" if settings.judge_model else "reviewer"
        has_model = settings.proposer == "model" and not settings.proposer_cmd
        is_named = settings.judge_model or settings.optimizer_model or has_model
        if not is_named or session.models.name(self._role) == LOCAL:
            self._role = None
        elif session.models.name(self._role):
            session.models[self._role]  # A missing key shows before anything is spent.

    def __call__(self, candidate: Candidate) -> Check:
        if self._role is None:
            advice = "name a --judge-model to have the new text checked against the old"
            return Check("claims", "not run", advice)
        target = self._target
        for old, new in zip(target.tools(target.base), target.tools(candidate), strict=True):
            if old.definition == new.definition:
                continue
            try:
                grade = self._grade(self._role, old.definition, new.definition)
            except CallError as error:
                return Check("claims", "not run", str(error))
            if grade.score < 0.5:
                return Check("claims", "failed", f"{new.name}: {shorten(grade.feedback, 300)}")
        model = self._session.models[self._role].endpoint.model
        return Check("claims", "passed", f"{model} finds no claim that the original lacks")

    def _grade(self, role: Role, old: str, new: str) -> Grade:
        from evolution.programs.judges import KeepsClaims

        session, model = self._session, self._session.models[role]
        ask = partial(review, session.retry, model, KeepsClaims, original=old, revision=new)
        return _CLAIMS.once(session.journal, ask, fingerprint(old, new))
