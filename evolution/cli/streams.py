"""Whatever a command prints passes through here, so no case or reply can steer the terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

from evolution.text.controls import printable

if TYPE_CHECKING:
    from rich.console import Console


class _Guarded:
    def __init__(self, stream: TextIO) -> None:
        self.unguarded = stream
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        self.unguarded.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


@contextmanager
def guarded_streams() -> Iterator[None]:
    with redirect_stdout(_Guarded(sys.stdout)), redirect_stderr(_Guarded(sys.stderr)):
        yield


def console(*, stderr: bool = False) -> "Console":
    """The only way to print in colour. Holds on to the stream, which an engine may swap."""
    from rich.console import Console
    from rich.segment import Segment

    class PlainConsole(Console):
        def render(self, *arguments: Any, **options: Any) -> Iterable[Segment]:
            for part in super().render(*arguments, **options):
                yield part if part.control else Segment(printable(part.text), part.style)

    stream = sys.stderr if stderr else sys.stdout
    raw = getattr(stream, "unguarded", stream)
    return PlainConsole(file=raw, markup=False, emoji=False, highlight=False, soft_wrap=True)
