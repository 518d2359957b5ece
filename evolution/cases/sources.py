"""Collect a run's cases from the sources that the settings name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.cases import golden, sessiondb, store
from evolution.cases.auto.built_in import built_in_cases
from evolution.cases.complaints import Complaint, Complaints, by_theme, correction_in
from evolution.cases.spec import CaseSpec, WhyUnsound
from evolution.cases.store import NothingUsable
from evolution.cases.writer import written_cases
from evolution.domain.candidate import Target, label_of
from evolution.domain.case import HOLDOUT_SHARE, Case, fingerprint
from evolution.domain.errors import InputError
from evolution.models.roles import Models
from evolution.programs import judging
from evolution.session import PIN, Session
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.text.lines import count

WRITTEN_CASES, MOST_WRITTEN_CASES = 120, 600
"""The first gives a holdout of 40 or more, all but about once in 250 times."""
FOR_COMPLAINTS = 60
"""Fewer will do, since most of these fail before the edit."""
_FEW_CASES = 40
_CASES = Row[list[Case]]("cases")
_EXAMPLE = '{"task_input": "Dock for glass?", "expected": "south"}'
_ENOUGH_CORRECTED = 25
"""With fewer corrected conversations, a holdout has too few of them to prove anything."""
_COMPLAINTS = Row[Complaints]("complaints")


@dataclass(frozen=True, slots=True, kw_only=True)
class Sources:
    """What each source gives for one target. A phase sets those that differ from the usual."""

    spec: CaseSpec | None = None
    why_unsound: WhyUnsound = lambda _: None
    """Needed where the spec asks for worlds."""
    own: Callable[[], list[Case]] | None = None
    """The user's cases, where --dataset-path names none."""
    from_history: Callable[[], list[Case]] | None = None
    built_in: Callable[[], list[Case]] | None = None
    complaints: tuple[Complaint, ...] = ()
    hears_corrections: bool = False
    """Whether those in a short history become complaints."""


@dataclass(frozen=True, slots=True)
class Gathered:
    cases: list[Case]
    complaints: Complaints
    """Those that the written cases come from."""
    fragments: list[Case]
    """Corrected requests that make no sense alone. They are private, though no run asks them."""


def gather(
    session: Session,
    target: Target,
    sources: Sources | None = None,
    wanted: int | None = None,
    *,
    most: Callable[[bool], int | None] = lambda _: None,
) -> Gathered:
    """`wanted` is how many cases to have written, if any are, and `most` what the limits allow."""
    sources = sources or Sources()
    spec, (named, found) = sources.spec or _usual_spec(target), _named(session, target, sources)
    if "auto" in named:
        found["auto"] = sources.built_in() if sources.built_in else built_in_cases(target.name)
    if "synthetic" in named:
        session.models["writer"]  # A missing model or key shows before history is judged.
    history = []
    if "sessiondb" in named:
        mine = sources.from_history or partial(sessiondb.judged_cases, session, target)
        history = _once(session, target, "sessiondb", mine)
        found["sessiondb"] = [case for case in history if not sessiondb.is_fragment(case)]
    complaints = _complaints(session, target, sources, spec, history)
    if complaints.each or "synthetic" in named:
        number = wanted or _wanted(target, FOR_COMPLAINTS if complaints.each else WRITTEN_CASES)
        # The proof of a complaint runs its whole holdout, which must leave room for the search.
        has_limit = session.settings.max_rollouts or session.settings.max_cost
        share = 2 / 3 if complaints.each and has_limit else 1
        number = min(number, int(share * (most(spec.has_worlds) or 0)) or number)
        specs = complaints.specs(spec, number) if complaints.each else {spec: number}
        try:
            write = partial(written_cases, session, target, specs, sources.why_unsound)
            found["synthetic"] = _once(session, target, "synthetic", write)
        except NothingUsable:
            if "synthetic" in named:
                raise
            session.note("The writer gave no usable case for the corrections, so none is added.")
            complaints = _COMPLAINTS.add(session.journal, replace(complaints, each=()))
    if len(complaints.each) > len(complaints.typed):
        # The proposer hears of these corrections, so they can prove nothing.
        heard = {case.group for case in history if correction_in(case)}
        found["sessiondb"] = [
            replace(c, split="train") if c.group in heard else c for c in found["sessiondb"]
        ]
    fragments = list(filter(sessiondb.is_fragment, history))
    return Gathered(_combined(session, target, found), complaints, fragments)


def _named(
    session: Session, target: Target, sources: Sources
) -> tuple[set[str], dict[str, list[Case]]]:
    """The sources to use, and the user's own cases if they are among them."""
    settings, own = session.settings, []
    named = {*settings.eval_source, *(["golden"] if settings.dataset_path else [])}
    if settings.dataset_path:
        own = golden.named_cases(settings.dataset_path, session.note)
    elif not named or "golden" in named:
        own = sources.own() if sources.own else golden.saved_cases(target, session.note)
    if sources.complaints and not _has_writer(session.models):
        raise InputError("--complaint needs a model to write the cases. Name an --optimizer-model.")
    if sources.complaints or (not named and not own and _has_writer(session.models)):
        named.add("synthetic")
    if not own and ("golden" in named or not named):
        raise InputError(
            f"There are no cases for {target.name}. Give a file of them with --dataset-path, or "
            f"save it as {golden.default_place(target)}.jsonl, one a line, such as: {_EXAMPLE}\n"
            "Or have them written: --eval-source synthetic --optimizer-model MODEL"
        )
    return named, {"golden": own} if own else {}


def _has_writer(models: Models) -> bool:
    return bool(models.name("writer") or models.default or models.stand_by)


def _complaints(
    session: Session, target: Target, sources: Sources, spec: CaseSpec, history: Sequence[Case]
) -> Complaints:
    if session.has_spent and PIN.get(session.journal, "cases"):  # Resumed, with its cases.
        return _COMPLAINTS.get(session.journal) or Complaints()
    corrected, heard = [case for case in history if correction_in(case)], Complaints()
    if (
        sources.hears_corrections
        and 0 < len({case.group for case in corrected}) < _ENOUGH_CORRECTED
    ):
        with store.opened(target, session.workers, session.settings.dry_run) as stored:
            judge, public = judging.case_judge(session.models), spec.subject + spec.background
            heard = by_theme(stored, session.retry, judge, corrected, public, session.note)
    for theme in heard.each:  # For the user alone, as it comes from their history.
        session.progress.note(f"From {count(theme.corrections, 'correction')}: {theme.text}")
    return _COMPLAINTS.add(session.journal, replace(heard, each=sources.complaints + heard.each))


def _once(
    session: Session, target: Target, source: str, make: Callable[[], list[Case]]
) -> list[Case]:
    """A resumed run keeps its cases, though history has grown or the proof has asked for more."""
    key = fingerprint(source, label_of(target), target.base.id, list(target.parts(target.base)))
    kept = _CASES.get(session.journal, key) if session.has_spent else None
    return _CASES.add(session.journal, make(), key) if kept is None else kept


def _combined(session: Session, target: Target, found: dict[str, list[Case]]) -> list[Case]:
    cases: list[Case] = []
    shares = []
    for source, given in found.items():
        asked = {case.question for case in cases}
        fresh = [case for case in given if case.question not in asked]
        cases += fresh
        shares.append(f"{len(fresh):,} {source}")
    if not cases:
        raise InputError(
            f"The history holds no usable request for {target.name}. Check HERMES_HOME, "
            "CLAUDE_CONFIG_DIR and CODEX_HOME, or use --eval-source synthetic. A skill that "
            "Hermes preloads with -s leaves no trace."
        )
    if not session.settings.dataset_path or len(found) > 1:
        session.note(f"Cases by source: {', '.join(shares)}.")
    if len(cases) < _FEW_CASES and not session.settings.dataset_path and "synthetic" not in found:
        session.note(
            f"{count(len(cases), 'case')} can prove little. For more, give --eval-source "
            f"{','.join(found)},synthetic."
        )
    return cases


def _wanted(target: Target, least: int) -> int:
    """Enough for the largest holdout that a proof has asked for, so that no case is ever lost."""
    needed = max((run.cases_needed or 0 for run in Ledger(label_of(target)).runs()), default=0)
    with_room = math.ceil((needed + 2 * math.sqrt(needed)) / HOLDOUT_SHARE)
    return min(MOST_WRITTEN_CASES, max(least, with_room))


def _usual_spec(target: Target) -> CaseSpec:
    parts = target.parts(target.base).items()
    return CaseSpec(
        subject="\n\n".join(f"{name}:\n{text}" for name, text in parts),
        goal="The agent is given this text. Write requests whose replies depend on it.",
    )
