"""What models have written and judged for a target, kept so that nothing is paid for twice."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from evolution.domain.candidate import Target
from evolution.domain.errors import CallError, RunError
from evolution.models.llm import Model
from evolution.programs.judging import UnusableAnswer
from evolution.session import Session
from evolution.store.journal import Journal
from evolution.system.folders import state_home
from evolution.text.lines import count


class Store:
    def __init__(self, session: Session, journal: Journal) -> None:
        self._session, self._journal = session, journal

    def answers(self, kind: str, calls: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """Each call's stored answer, else its new one. A dry run leaves the new ones out.

        An answer is None if the model kept giving unusable ones, while other calls went well.
        """
        missing = [key for key in calls if self._journal.get(kind, key) is None]
        if missing and not self._session.settings.dry_run:
            self._fetch(kind, {key: calls[key] for key in missing}, len(missing) < len(calls))
        rows = {key: self._journal.get(kind, key) for key in calls}
        return {key: row["answer"] for key, row in rows.items() if row}

    def _fetch(self, kind: str, calls: Mapping[str, Callable[[], Any]], has_worked: bool) -> None:
        unusable: dict[str, UnusableAnswer] = {}

        def fetch(key: str) -> None:
            try:
                self._journal.add(kind, {"answer": calls[key]()}, key)
            except UnusableAnswer as error:
                unusable[key] = error

        futures = [self._session.workers.submit(fetch, key) for key in calls]
        wait(futures, return_when="FIRST_EXCEPTION")
        started = [future for future in futures if not future.cancel()]
        wait(started)  # What is under way is paid for, so it is kept.
        try:
            for future in started:
                future.result()
            if len(unusable) == len(calls) and not has_worked:
                raise next(iter(unusable.values()))
        except CallError as error:
            raise RunError(
                f"The cases could not be made: {error}. Try again, or name a stronger model."
            ) from None
        for key in unusable:
            self._journal.add(kind, {"answer": None}, key)


@contextmanager
def opened(session: Session, target: Target) -> Iterator[Store]:
    path = path_of(target)
    if session.settings.dry_run:
        with closing(Journal(path if path.exists() else None)) as journal:
            yield Store(session, journal)
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), closing(Journal(path)) as journal:
        yield Store(session, journal)


def path_of(target: Target) -> Path:
    return state_home() / "generated" / f"{target.kind}-{file_name(target)}.sqlite"


def file_name(target: Target) -> str:
    return re.sub(r"[^\w.-]+", "-", target.name).strip(".")[:100]


def quote(
    session: Session, model: Model, calls: int, read_bytes: float, written_tokens: int
) -> None:
    """For a dry run: what making the cases would cost."""
    cost = ""
    if model.price:
        cost = f", about ${calls * model.price.of(read_bytes / 4, written_tokens):.2f}"
    session.note(
        f"Making the cases takes {count(calls, 'call')} of the {model.role}{cost}, once, on top of "
        "the quote."
    )
