"""Where a skill's cases come from: those for its body, and those for its description."""

from collections.abc import Sequence
from functools import partial

from evolution.cases import golden, sessiondb
from evolution.cases.auto.built_in import built_in_cases
from evolution.cases.sources import Sources
from evolution.cases.spec import CaseSpec
from evolution.core.soundness import why_unsound
from evolution.domain.candidate import Target
from evolution.domain.case import SCORING_FIELDS, Case
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.session import Session
from evolution.skills.find import MergedSkill
from evolution.text.frontmatter import BOM
from evolution.text.lines import shorten

OF_A_REPLY = tuple(name for name in SCORING_FIELDS if name != "should_trigger")
_MAX_BACKGROUND_CHARS = 30_000
_TRIGGER_ANGLES = (
    "everyday wording",
    "requests that never use the skill's name or its own words",
    "near misses that share the skill's words but need something else",
    "terse or informal requests",
    "long requests, in which the need comes up in passing",
    "neighbouring tasks in the same field",
)


def for_body(session: Session, target: Target, merged: MergedSkill | None = None) -> Sources:
    """A skill that was `merged` into the target keeps its own topic, history and built-in cases."""
    subject, settings = _text_of(target), session.settings
    name = merged.former_name if merged else target.name
    if merged and merged.file in target.base.files:
        page = target.base.files[merged.file].decode(errors="replace")
        subject += f"\n\n===== {merged.file}. Every request must need this file.\n{page}"
    spec = CaseSpec(
        subject=subject,
        goal="The agent is given this skill. Write requests that it is meant for, including some "
        "that it covers poorly. The agent has no network and no accounts. A rubric says what the "
        "person needs from the reply, and never refers to the skill.",
        with_worlds=True,
        has_tools=bool(settings.agent_cmd) or "none" not in settings.toolsets,
        background=_other_files(target),
    )
    return Sources(
        spec=spec,
        why_unsound=partial(why_unsound, session),
        own=partial(_own, target, OF_A_REPLY, session.note),
        from_history=partial(sessiondb.judged_cases, session, target, name, target.name),
        built_in=partial(built_in_cases, name),
    )


def for_description(target: Target, note: Note) -> Sources:
    spec = CaseSpec(
        subject=_text_of(target),
        goal="The agent has many skills, and must choose whether to load this one. Half of the "
        "requests need it. The others are near misses, which sound related but do not.",
        scored_by="should_trigger",
        angles=_TRIGGER_ANGLES,
    )
    return Sources(
        spec=spec,
        own=partial(_own, target, ["should_trigger"], note),
        from_history=partial(sessiondb.trigger_cases, target.name, note),
        built_in=_none_built_in,
    )


def _own(target: Target, scored_by: Sequence[str], note: Note) -> list[Case]:
    """One folder may hold cases for the description beside those for the body."""
    folder = target.origin.root / target.origin.prefix
    cases = golden.saved_cases(target, note) or golden.bundled_cases(folder, note)
    return [case for case in cases if any(getattr(case, name) is not None for name in scored_by)]


def _none_built_in() -> list[Case]:
    raise InputError(
        "The built-in cases test a skill's body, not when it is loaded. Use --eval-source "
        "synthetic or sessiondb."
    )


def _text_of(target: Target) -> str:
    # Against `none` the base is empty, and the skill is the one on disk.
    on_disk = target.origin.root / target.origin.prefix / "SKILL.md"
    data = target.base.files.get("SKILL.md") or on_disk.read_bytes()
    return data.decode(errors="replace").removeprefix(BOM)


def _other_files(target: Target) -> str:
    """Their names, and the Markdown: a skill may keep its commands in `references/`."""
    names = sorted(n for n in target.base.files if n != "SKILL.md" and not n.startswith("evals/"))
    pages = {n: target.base.files[n].decode(errors="replace") for n in names if n.endswith(".md")}
    each = _MAX_BACKGROUND_CHARS // max(1, len(pages))
    listed = [f"\n\n===== The skill's other files: {', '.join(names[:50])}"] if names else []
    return "".join([*listed, *(f"\n\n===== {n}\n{shorten(t, each)}" for n, t in pages.items())])
