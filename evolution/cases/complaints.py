"""What a person says goes wrong, typed or in their corrections, and the cases it calls for."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from evolution.cases import store
from evolution.cases.spec import CaseSpec
from evolution.domain.case import CORRECTION_MARK, Case, fingerprint
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.models.llm import Model
from evolution.models.retry import Retrier
from evolution.programs.asking import UnusableAnswer, ask
from evolution.store.rows import Row
from evolution.text.lines import shorten
from evolution.text.personal import redactor

MOST_TYPED, MAX_TYPED_CHARS = 8, 4000
MOST_THEMES = 4
KEEP = "keep"
"""Starts the id of a case about what must keep working."""
_KEEP_SHARE, _FEWEST_EACH = 1 / 3, 10
_MOST_GROUPED, _MOST_UNGROUPED = 40, 12
_NAME_REMOVED = "[name removed]"
_CAPITALISED = re.compile(r"(?<=[\w,;] )[A-Z][a-z]{2,}\b")

_GOES_WRONG = """\
The agent is given this text. The person who uses it complains:
{complaint}
Write requests in which an agent that follows the text as it stands would do just that. No request \
hints at the complaint or asks for the right behaviour: the person expects it unasked. Score each \
case so that an agent fails if it does what is complained of, and passes if it does the job \
without that. Make up all names and details."""
_MARK_IT = """ Add "complaint": true to each assert that fails just when the agent does what is \
complained of, and to no other."""
_KEEPS_WORKING = """\
The agent is given this text. It is about to be edited, because the person who uses it complains:
{complaints}
Write requests for what must keep working after that edit, and which the text as it stands should \
pass. In half, a fix that went too far would be wrong: the person plainly asks for the very thing, \
say, or it does not apply. The rest are the text's other everyday jobs. Make up all names and \
details."""
_WAYS_IN = (
    "the everyday situations in which it comes up",
    "terse or informal requests",
    "requests in which it comes up in passing, among other work",
    "hurried or vague requests, which make the mistake most tempting",
    "long requests with details that do not matter",
    "less usual situations in which the same thing would go wrong",
)


@dataclass(frozen=True, slots=True)
class Complaint:
    text: str
    corrections: int = 0
    """How many corrections in the history it stands for. None does, if it was typed."""

    @property
    def label(self) -> str:
        return f"complaint-{fingerprint(self.text)[:4]}"

    def covers(self, case: Case) -> bool:
        return is_labelled(case, self.label)


@dataclass(frozen=True, slots=True)
class Complaints:
    each: tuple[Complaint, ...] = ()
    private_names: tuple[str, ...] = ()
    """Those in the corrections, which no edit may hold."""

    @property
    def typed(self) -> list[Complaint]:
        return [complaint for complaint in self.each if not complaint.corrections]

    def specs(self, usual: CaseSpec, wanted: int) -> dict[CaseSpec, int]:
        """Two thirds for the complaints, and the rest for what must keep working."""
        share = max(_FEWEST_EACH, math.ceil(wanted * (1 - _KEEP_SHARE) / len(self.each) - 1e-9))
        specs = {}
        for complaint in self.each:
            goal = _GOES_WRONG.format(complaint=as_list([complaint])) + _MARK_IT * usual.with_worlds
            specs[replace(usual, goal=goal, angles=_WAYS_IN, label=complaint.label)] = share
        keep = replace(usual, goal=_KEEPS_WORKING.format(complaints=as_list(self.each)), label=KEEP)
        return specs | {keep: max(_FEWEST_EACH, round(wanted * _KEEP_SHARE))}


_THEMES = Row[store.Answer[Complaints | None]]("themes")


def is_labelled(case: Case, label: str) -> bool:
    return case.source == "synthetic" and (case.id or "").startswith(f"{label}-")


def as_list(complaints: Iterable[Complaint]) -> str:
    return "\n".join(f"- {complaint.text}" for complaint in complaints)


def typed_complaints(texts: Sequence[str]) -> tuple[Complaint, ...]:
    """Each once, on one line, and without secrets and personal details."""
    if len(texts) > MOST_TYPED or any(len(text) > MAX_TYPED_CHARS for text in texts):
        raise InputError(
            f"A run takes up to {MOST_TYPED} complaints of {MAX_TYPED_CHARS:,} characters each. "
            "Give the ones that matter most, in a sentence or two."
        )
    if not all(text.strip() for text in texts):
        raise InputError('--complaint is empty. Say what goes wrong: "it merges without asking".')
    redact = redactor(texts) if texts else str
    return tuple(dict.fromkeys(Complaint(" ".join(redact(text).split())) for text in texts))


def correction_in(case: Case) -> str:
    """What the person said to a reply, in a case from history."""
    return (case.expected_behavior or "").partition(CORRECTION_MARK)[2].strip()


def by_theme(
    stored: store.Store,
    retry: Retrier,
    model: Model,
    corrected: Sequence[Case],
    public: str,
    note: Note,
) -> Complaints:
    """The commonest themes, in a model's words. A name that `public` holds is not private."""
    cases = corrected[:_MOST_GROUPED]
    sections = {
        f"Correction {number}": f"Request: {shorten(case.task_input, 300)}\n"
        f"Correction: {shorten(correction_in(case), 600)}"
        for number, case in enumerate(cases, 1)
    }

    def group() -> Complaints | None:
        from evolution.programs.history_reading import GroupCorrections

        try:
            answer = retry(lambda: ask(model, GroupCorrections, corrections=sections))
        except UnusableAnswer:
            return None
        names = _private(answer.private, "\n".join(sections.values()), public)
        themes = [
            Complaint(without_names(names, " ".join(theme.complaint.split())), len(numbers))
            for theme in answer.themes
            if (numbers := set(theme.corrections) & set(range(1, len(cases) + 1)))
        ]
        themes.sort(key=lambda theme: -theme.corrections)
        return Complaints(tuple(themes[:MOST_THEMES]), names)

    key = fingerprint(model.endpoint.model, sections)
    found = stored.answers(_THEMES, {key: group})
    if key in found and not found[key]:
        note("The judge could not group the corrections by theme, so they make one complaint.")
    return found.get(key) or _ungrouped(cases, public)


def _ungrouped(cases: Sequence[Case], public: str) -> Complaints:
    """With no model to tell a name, any capitalised word is hidden from the writer."""
    said = "\n".join(map(correction_in, cases))
    hidden = _private(_CAPITALISED.findall(said), said, public)
    lines = dict.fromkeys(without_names(hidden, " ".join(correction_in(c).split())) for c in cases)
    quoted = "; ".join(f'"{shorten(line, 300)}"' for line in list(lines)[:_MOST_UNGROUPED])
    # One that the request has too is about that task, and no part of a rule.
    names = _private(hidden, "\n".join(case.task_input for case in cases), public)
    return Complaints(
        (Complaint(f"It keeps needing corrections like these: {quoted}", len(cases)),), names
    )


def holds(text: str, name: str) -> bool:
    return bool(_pattern(name).search(text))


def _private(names: Iterable[str], source: str, public: str) -> tuple[str, ...]:
    found = {name for name in map(str.strip, names) if len(name) > 2 and holds(source, name)}
    return tuple(sorted((n for n in found if not holds(public, n)), key=lambda n: (-len(n), n)))


def without_names(names: Collection[str], text: str) -> str:
    for name in names:
        text = _pattern(name).sub(_NAME_REMOVED, text)
    return text


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)
