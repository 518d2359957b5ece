"""How a run tells of its work without printing."""

from collections.abc import Callable

Note = Callable[[str], None]
"""Takes something that the user should read."""


class Progress:
    """Says nothing. The command layer overrides it."""

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def stage(self, name: str) -> None:
        """The run has moved on to other work."""

    def update(self, **figures: object) -> None:
        """New running totals, by name. Called from several threads."""
