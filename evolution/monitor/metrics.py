"""How each target has fared in real use. The ledger keeps outcomes and times, never text."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from evolution.cases.history.exchange import Exchange
from evolution.cases.history.stream import exchanges
from evolution.domain.case import fingerprint
from evolution.domain.progress import Note
from evolution.monitor.labels import TOOLS
from evolution.store.ledger import Ledger
from evolution.store.rows import Row

DAY = 86_400
WINDOW_DAYS = 90
WORSE_ALPHA = 0.02
"""Stricter than a proof's, because it is asked again each week."""

# A request is read again for a while, because its correction may come later.
_OVERLAP_DAYS = 2
_SKILL_TOOLS = {"skill_view", "skills_list"}
_SECTION_OF = {
    "memory": "MEMORY_GUIDANCE",
    "session_search": "SESSION_SEARCH_GUIDANCE",
    "skill_manage": "SKILLS_GUIDANCE",
}
# Hermes's own descriptions send these jobs to read_file and search_files.
_HAS_OWN_TOOL = re.compile(r"\s*(?:grep|rg|find|cat|head|tail)\s[^|;&<>]*")


@dataclass(frozen=True, slots=True)
class Use:
    key: str
    at: float
    corrected: bool
    tool_fault: bool
    judged: float | None = None

    @property
    def failed(self) -> bool:
        return self.corrected or self.tool_fault or (self.judged is not None and self.judged < 0.5)


@dataclass(frozen=True, slots=True)
class _Seen:
    target: str
    uses: list[tuple[str, float, bool, bool, float | None]]


_SEEN = Row[_Seen]("uses")
Uses = dict[str, list[Use]]
"""By target, oldest first."""


def all_uses(
    note: Note,
    *,
    store: bool,
    judge: Callable[[Exchange], float | None] | None = None,
) -> Uses:
    """What the ledger holds, and what is new in the history since."""
    known: dict[str, dict[str, Use]] = defaultdict(dict)
    for row in Ledger().rows(_SEEN):
        known[row.target] |= {fields[0]: Use(*fields) for fields in row.uses}
    newest = max((use.at for uses in known.values() for use in uses.values()), default=0)
    new: Uses = defaultdict(list)
    since = max(0, newest - _OVERLAP_DAYS * DAY)
    for exchange in exchanges(note, since=since, keep=lambda e: bool(e.skills or e.tool_calls)):
        for label, use in _uses_in(exchange):
            if earlier := known[label].get(use.key):
                use = replace(use, judged=earlier.judged)
            elif judge and label.startswith("skill:") and not use.failed:
                use = replace(use, judged=judge(exchange))
            if use != earlier:
                known[label][use.key] = use
                new[label].append(use)
    for label, uses in new.items() if store else ():
        Ledger(label).add(_SEEN, _Seen(label, [astuple(use) for use in uses]))
    return {label: sorted(uses.values(), key=lambda use: use.at) for label, uses in known.items()}


def recent(uses: Mapping[str, Sequence[Use]]) -> Uses:
    """The window ends at the latest use, so a holiday does not empty it."""
    start = max((found[-1].at for found in uses.values() if found), default=0) - WINDOW_DAYS * DAY
    return {label: [use for use in found if use.at >= start] for label, found in uses.items()}


def got_worse(before: Sequence[Use], after: Sequence[Use]) -> bool:
    """Fisher's exact test, one-sided."""
    total, failed_after = len(before) + len(after), failures(after)
    failed = failures(before) + failed_after
    as_bad = sum(
        math.comb(failed, k) * math.comb(total - failed, len(after) - k)
        for k in range(failed_after, min(failed, len(after)) + 1)
    )
    return as_bad / math.comb(total, len(after)) <= WORSE_ALPHA


def failures(uses: Sequence[Use]) -> int:
    return sum(use.failed for use in uses)


def _uses_in(exchange: Exchange) -> Iterator[tuple[str, Use]]:
    key = fingerprint(exchange.conversation, exchange.turn)
    calls = [call for call in exchange.tool_calls if call.name not in _SKILL_TOOLS]
    for skill in exchange.skills:
        # An error that the agent recovered from is ordinary work.
        ended_in_error = bool(calls and calls[-1].error)
        yield f"skill:{skill}", Use(key, exchange.at, bool(exchange.correction), ended_in_error)
    if exchange.agent != "hermes" or not calls:
        return
    first, corrected = calls[0], exchange.corrected and not exchange.skills
    switched = bool(first.error) and len(calls) > 1 and calls[1].name != first.name
    by_shell = first.name == "terminal" and _HAS_OWN_TOOL.fullmatch(
        str(first.arguments.get("command"))
    )
    yield TOOLS, Use(key, exchange.at, corrected, switched or bool(by_shell))
    for tool, section in _SECTION_OF.items():
        if governed := [call for call in calls if call.name == tool]:
            yield f"prompt:{section}", Use(key, exchange.at, corrected, bool(governed[-1].error))
