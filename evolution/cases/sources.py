"""Collect a run's cases from the sources that the settings name."""

import math
from collections.abc import Callable

from evolution.cases import golden, sessiondb
from evolution.cases.auto.built_in import built_in_cases
from evolution.cases.writer import Commission, written_cases
from evolution.domain.candidate import Target, label_of
from evolution.domain.case import HOLDOUT_SHARE, SCORING_FIELDS, Case, fingerprint
from evolution.domain.errors import InputError
from evolution.session import Session
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.text.frontmatter import BOM
from evolution.text.lines import count

WRITTEN_CASES, MOST_WRITTEN_CASES = 120, 600
"""The first gives a holdout of 40 or more, all but about once in 250 times."""
_FEW_CASES = 40
_CASES = Row[list[Case]]("cases")
_EXAMPLE = '{"task_input": "Dock for glass?", "expected": "south"}'
_TRIGGER_ANGLES = (
    "everyday wording",
    "requests that never use the skill's name or its own words",
    "near misses that share the skill's words but need something else",
    "terse or informal requests",
    "long requests, in which the need comes up in passing",
    "neighbouring tasks in the same field",
)


def gather(
    session: Session,
    target: Target,
    *,
    commission: Commission | None = None,
    from_history: Callable[[Session, Target], list[Case]] | None = None,
    wanted: int | None = None,
    built_in: Callable[[], list[Case]] | None = None,
) -> list[Case]:
    """A phase may say what is to be written, how many, and what its other sources give."""
    settings = session.settings
    sources = {*settings.eval_source, *(["golden"] if settings.dataset_path else [])}
    own = _own_cases(session, target) if not sources or "golden" in sources else []
    if not sources and not own and (session.models.name("writer") or session.models.default):
        sources = {"synthetic"}
    found = {"golden": own} if "golden" in sources or not sources else {}
    if found and not own:
        raise InputError(
            f"There are no cases for {target.name}. Give a file of them with --dataset-path, or "
            f"save it as {golden.default_place(target)}.jsonl, one a line, such as: {_EXAMPLE}\n"
            "Or have them written: --eval-source synthetic --optimizer-model MODEL"
        )
    if "auto" in sources:
        found["auto"] = built_in() if built_in else _built_in(target)
    if "synthetic" in sources:
        session.models["writer"]  # A missing model or key shows before history is judged.
    if "sessiondb" in sources:
        usual = sessiondb.trigger_cases if _tunes_loading(target) else sessiondb.judged_cases
        mine = from_history or usual
        found["sessiondb"] = _once(session, target, "sessiondb", lambda: mine(session, target))
    if "synthetic" in sources:
        order, number = commission or _commission_for(target), wanted or _wanted(target)
        found["synthetic"] = _once(
            session, target, "synthetic", lambda: written_cases(session, target, order, number)
        )
    return _combined(session, target, found)


def _own_cases(session: Session, target: Target) -> list[Case]:
    if session.settings.dataset_path:
        return golden.named_cases(session.settings.dataset_path, session.note)
    # One folder may hold cases for the description beside those for the body.
    cases = golden.default_cases(target, session.note)
    is_about_loading = _tunes_loading(target)
    fields = [name for name in SCORING_FIELDS if (name == "should_trigger") == is_about_loading]
    return [case for case in cases if any(getattr(case, name) is not None for name in fields)]


def _built_in(target: Target) -> list[Case]:
    if _tunes_loading(target):
        raise InputError(
            "The built-in cases test a skill's body, not when it is loaded. Use --eval-source "
            "synthetic or sessiondb."
        )
    return built_in_cases(target.name)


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


def _wanted(target: Target) -> int:
    """Enough for the largest holdout that a proof has asked for, so that no case is ever lost."""
    needed = max(
        (run.get("cases_needed") or 0 for run in Ledger(label_of(target)).runs()), default=0
    )
    with_room = math.ceil((needed + 2 * math.sqrt(needed)) / HOLDOUT_SHARE)
    return min(MOST_WRITTEN_CASES, max(WRITTEN_CASES, with_room))


def _tunes_loading(target: Target) -> bool:
    return target.kind == "skill" and list(target.parts(target.base)) == ["description"]


def _commission_for(target: Target) -> Commission:
    if target.kind != "skill":
        parts = target.parts(target.base).items()
        return Commission(
            subject="\n\n".join(f"{name}:\n{text}" for name, text in parts),
            goal="The agent is given this text. Write requests whose replies depend on it.",
        )
    # Against `none` the base is empty, and the skill is the one on disk.
    on_disk = target.origin.root / target.origin.prefix / "SKILL.md"
    data = target.base.files.get("SKILL.md") or on_disk.read_bytes()
    skill = data.decode(errors="replace").removeprefix(BOM)
    if _tunes_loading(target):
        return Commission(
            subject=skill,
            goal="The agent has many skills, and must choose whether to load this one. Half of the "
            "requests need it. The others are near misses, which sound related but do not.",
            scored_by="should_trigger",
            angles=_TRIGGER_ANGLES,
        )
    return Commission(
        subject=skill,
        goal="The agent is given this skill. Write requests that it is meant for, including some "
        "that it covers poorly. The agent has no network and no accounts. A rubric says what the "
        "person needs from the reply, and never refers to the skill.",
    )
