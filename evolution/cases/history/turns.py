"""Build exchanges from a conversation's steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from evolution.cases.history.corrections import changes_subject, is_correction
from evolution.cases.history.exchange import Exchange, Ran
from evolution.cases.history.steps import (
    Asked,
    Called,
    Edited,
    Failed,
    Loaded,
    Printed,
    Read,
    Returned,
    Said,
    Step,
    as_mapping,
)
from evolution.domain.case import fingerprint
from evolution.domain.rollout import ToolCall
from evolution.domain.world import Recorded

_MAX_CALLS, _MAX_ARGUMENTS = 200, 10
# A longer result is left out, not cut: half a key is no longer recognised.
_MAX_RESULT_CHARS, _MAX_CHARS_A_TURN = 30_000, 100_000
_MAX_LATER_TURNS = 8
_A_LONG_PAUSE_SECONDS = 6 * 3600


def exchanges_in(agent: str, conversation: str, steps: Iterable[Step]) -> Iterator[Exchange]:
    """The text is as it was stored, secrets included."""
    use: list[Exchange] = []
    for exchange in _exchanges(agent, fingerprint(agent, conversation), steps):
        if use and not _goes_on(use, exchange):
            yield from _closed(use)
            use = []
        if use or exchange.skills:
            use.append(exchange)
        else:
            yield exchange
    yield from _closed(use)


def _goes_on(use: list[Exchange], exchange: Exchange) -> bool:
    if exchange.skills or len(use) > _MAX_LATER_TURNS:
        return False
    earlier = " ".join(f"{turn.request[:2000]} {turn.reply[:4000]}" for turn in use)
    return use[-1].corrected or not changes_subject(exchange.request, earlier)


def _closed(use: list[Exchange]) -> list[Exchange]:
    return [replace(use[0], later=tuple(use[1:])), *use[1:]] if use else []


def _exchanges(agent: str, conversation: str, steps: Iterable[Step]) -> Iterator[Exchange]:
    last, in_use = None, list[str]()
    for number, turn in enumerate(turn for turn in _turns(steps) if turn.is_new):
        skills = [skill for skill in dict.fromkeys(turn.loaded) if skill not in turn.edited]
        if last:
            is_apart = bool(skills) or turn.asked.at - last.at > _A_LONG_PAUSE_SECONDS
            answer = turn.said[0] if turn.said else ""
            corrected = is_correction(turn.asked.text, last.reply, answer, starts_afresh=is_apart)
            yield replace(last, follow_up=turn.asked.text, corrected=corrected)
            if corrected:  # A second look is no new use.
                skills = [skill for skill in skills if skill not in in_use]
        in_use = skills or in_use
        last = Exchange(
            agent=agent,
            conversation=conversation,
            turn=number,
            at=turn.asked.at,
            request=turn.asked.text,
            reply="\n\n".join(turn.said),
            skills=tuple(skills),
            tool_calls=tuple(turn.calls),
            ran=tuple(turn.ran),
            read=turn.read,
            recorded=tuple(turn.recorded),
        )
    if last:
        yield last


@dataclass(slots=True)
class _Turn:
    asked: Asked
    is_new: bool = False
    said: list[str] = field(default_factory=list)
    loaded: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    ran: list[Ran] = field(default_factory=list)
    read: dict[str, str] = field(default_factory=dict)
    recorded: list[Recorded] = field(default_factory=list)
    room: int = _MAX_CHARS_A_TURN
    positions: dict[str, int] = field(default_factory=dict)

    def take(self, step: Step) -> None:
        self.is_new = True
        match step:
            case Said(text):
                self.said.append(text)
            case Called(call_id, name, arguments):
                self.said.clear()  # The reply is what follows the last call.
                if len(self.calls) < _MAX_CALLS:
                    kept = dict(list(as_mapping(arguments).items())[:_MAX_ARGUMENTS])
                    self.positions[call_id] = len(self.calls)
                    self.calls.append(ToolCall(name, kept))
            case Failed(call_id, error) if call_id in self.positions:
                position = self.positions[call_id]
                self.calls[position] = replace(self.calls[position], error=error)
            case Printed(call_id, output, status) if call := self._with_room(call_id, output):
                self.ran += [Ran(call.command, output, status)] if call.command else []
            case Read(call_id, text) if call := self._with_room(call_id, text):
                if path := call.arguments.get("path") or call.arguments.get("file_path"):
                    self.read.setdefault(str(path), text)
            case Returned(call_id, result) if call := self._with_room(call_id, result):
                self.recorded.append(Recorded(call.name, call.arguments, result))
            case Loaded(skill):
                self.loaded.append(skill)
            case Edited(skill):
                self.edited.append(skill)

    def _with_room(self, call_id: str, result: str) -> ToolCall | None:
        """The call, if its result is to be kept."""
        if call_id not in self.positions or len(result) > min(self.room, _MAX_RESULT_CHARS):
            return None
        self.room -= len(result)
        return self.calls[self.positions[call_id]]


def _turns(steps: Iterable[Step]) -> Iterator[_Turn]:
    """Compression and branching store turns again, so a step counts once for each request."""
    seen: set[int] = set()
    turn = None
    for step in steps:
        if isinstance(step, Asked):
            if turn:
                yield turn
            turn = _Turn(step)
        if turn and (mark := hash((turn.asked, step))) not in seen:
            seen.add(mark)
            turn.take(step)
    if turn:
        yield turn
