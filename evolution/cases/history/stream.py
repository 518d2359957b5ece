"""Every agent's history as one stream, with secrets and personal details already removed."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from evolution.cases.history import claude, codex, hermes, transcripts
from evolution.cases.history.exchange import Exchange
from evolution.cases.history.steps import Step
from evolution.cases.history.turns import exchanges_in
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system.folders import hermes_home
from evolution.text.lines import count

T = TypeVar("T")
_Conversations = Iterator[Iterable[Exchange]]


def exchanges(
    note: Note,
    *,
    since: float = 0.0,
    keep: Callable[[Exchange], bool] = lambda _: True,
    with_results: bool = False,
) -> Iterator[Exchange]:
    """People's requests made after `since`, a conversation at a time.

    `keep` sees the text as it was stored, so that only what it keeps need be redacted. At the end
    `note` is told how much each agent gave, in words that are fit for a pull request.
    """
    histories = {
        "Hermes": _from_hermes(since),
        "Claude Code": _from_files("claude", claude.files, claude.steps, since, note),
        "Codex": _from_files("codex", codex.files, codex.steps, since, note),
    }
    shares = []
    for name, conversations in histories.items():
        talks = read = kept = 0
        for conversation in conversations:
            read_before = read
            for exchange in conversation:
                if since and exchange.at <= since:
                    continue
                read += 1
                if keep(exchange):
                    kept += 1
                    yield (exchange if with_results else exchange.without_results()).redacted()
            talks += read > read_before
        gave = f"{kept:,} of {count(read, 'request')} in {count(talks, 'conversation')}"
        shares.append(f"{name} gave {gave}" if read else f"{name} has none")
    note(f"History: {'; '.join(shares)}.")


def _from_hermes(since: float) -> _Conversations:
    path = hermes_home() / "state.db"

    def explained(found: Iterable[T]) -> Iterator[T]:
        try:
            yield from found
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot read Hermes's history in {path}: {error}. Check the file, or point "
                "HERMES_HOME at the right folder."
            ) from None

    if path.exists() and path.stat().st_size:
        for root, steps in explained(hermes.conversations(path, since or -1)):
            yield explained(exchanges_in("hermes", root, steps))


def _from_files(
    agent: str,
    files: Callable[[], list[Path]],
    steps: Callable[[Iterable[transcripts.Record]], Iterable[Step]],
    since: float,
    note: Note,
) -> _Conversations:
    # A resumed or forked conversation starts its new file with a copy of the old one.
    first_in: dict[int, str] = {}
    unreadable = []

    def read(path: Path) -> Iterator[Exchange]:
        try:
            if since and path.stat().st_mtime <= since:
                return
            name, copied_from = path.name.partition(".")[0], None
            for exchange in exchanges_in(agent, name, steps(transcripts.records(path))):
                mark = hash((exchange.at, exchange.request))
                if exchange.at and mark in first_in:
                    copied_from = first_in[mark]
                    continue
                first_in[mark] = copied_from or exchange.conversation
                yield replace(exchange, conversation=first_in[mark])
        except OSError as error:
            unreadable.append(error.strerror or str(error))

    yield from map(read, files())
    if unreadable:
        note(
            f"{count(len(unreadable), f'{agent} history file')} could not be read: {unreadable[0]}."
        )
