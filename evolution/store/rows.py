"""Typed access to one kind of journal row."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from pydantic import TypeAdapter

from evolution.store.journal import Journal, explained

T = TypeVar("T")


class Row(Generic[T]):
    """Declared beside the code that owns it, as `CHOSEN = Row[Chosen]("chosen")`.

    The kind and the fields' names are a stored format: a new field needs a default.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind

    @cached_property
    def _codec(self) -> TypeAdapter[T]:
        declared: Any = vars(self)["__orig_class__"]
        return TypeAdapter(get_args(declared)[0])

    def add(self, journal: Journal, value: T, key: str = "") -> T:
        journal.add(self.kind, self.dump(value), key)
        return value

    def all(self, journal: Journal) -> list[T]:
        return [self.load(row, journal.path) for row in journal.rows(self.kind)]

    def get(self, journal: Journal, key: str = "") -> T | None:
        """The newest under this key."""
        row = journal.get(self.kind, key)
        return None if row is None else self.load(row, journal.path)

    def once(self, journal: Journal, work: Callable[[], T], key: str = "") -> T:
        """The stored result of `work`, which is done only if there is none."""
        return self.load(journal.once(self.kind, key, lambda: self.dump(work())), journal.path)

    def dump(self, value: T) -> Any:
        return self._codec.dump_python(value, warnings=False)

    def load(self, row: object, source: Path | None) -> T:
        with explained(source):
            return self._codec.validate_python(row)
