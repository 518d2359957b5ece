"""What models have written and judged for a target, kept so that nothing is paid for twice."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock

from evolution.domain.candidate import Target
from evolution.domain.errors import CallError, RunError
from evolution.programs.asking import UnusableAnswer
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.system.folders import state_home

T = TypeVar("T")


class NothingUsable(RunError):
    """The model answered, but never with what was asked for."""


@dataclass(frozen=True, slots=True)
class Answer(Generic[T]):
    answer: T | None
    """None if the model kept giving unusable ones, while other calls went well."""


class Store:
    def __init__(self, journal: Journal, workers: Executor | None) -> None:
        """Without workers, as in a dry run, nothing new is asked."""
        self._journal, self._workers = journal, workers

    def answers(
        self, row: Row[Answer[T]], calls: Mapping[str, Callable[[], T]]
    ) -> dict[str, T | None]:
        """Each call's stored answer, else its new one. A dry run leaves the new ones out."""
        missing = {key: calls[key] for key in calls if row.get(self._journal, key) is None}
        if missing and self._workers:
            self._fetch(self._workers, row, missing, len(missing) < len(calls))
        return {key: found.answer for key in calls if (found := row.get(self._journal, key))}

    def _fetch(
        self,
        workers: Executor,
        row: Row[Answer[T]],
        calls: Mapping[str, Callable[[], T]],
        has_worked: bool,
    ) -> None:
        unusable: dict[str, UnusableAnswer] = {}

        def fetch(key: str) -> None:
            try:
                row.add(self._journal, Answer(calls[key]()), key)
            except UnusableAnswer as error:
                unusable[key] = error

        futures = [workers.submit(fetch, key) for key in calls]
        wait(futures, return_when="FIRST_EXCEPTION")
        started = [future for future in futures if not future.cancel()]
        wait(started)  # What is under way is paid for, so it is kept.
        try:
            for future in started:
                future.result()
            if len(unusable) == len(calls) and not has_worked:
                raise next(iter(unusable.values()))
        except CallError as error:
            raise (NothingUsable if isinstance(error, UnusableAnswer) else RunError)(
                f"The cases could not be made: {error}. Try again, or name a stronger model."
            ) from None
        for key in unusable:
            row.add(self._journal, Answer(None), key)


@contextmanager
def opened(target: Target, workers: Executor, dry_run: bool) -> Iterator[Store]:
    path = path_of(target)
    if dry_run:
        with closing(Journal(path if path.exists() else None)) as journal:
            yield Store(journal, None)
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), closing(Journal(path)) as journal:
        yield Store(journal, workers)


def path_of(target: Target) -> Path:
    return state_home() / "generated" / f"{target.kind}-{file_name(target.name)}.sqlite"


def file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".")[:100]
