"""The services that one run shares: its folder, journal, budget, models and workers."""

import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from evolution.domain.errors import InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.models.budget import Budget
from evolution.models.retry import Retrier
from evolution.models.roles import Models
from evolution.store.journal import JOURNAL_NAME, Journal
from evolution.store.rows import Row
from evolution.system import process
from evolution.system.folders import state_home
from evolution.text import secrets


@dataclass(frozen=True, slots=True)
class _Start:
    id: str
    at: str


_START = Row[_Start]("start")
PIN = Row[object]("pin")


class Session:
    def __init__(
        self, settings: Settings, progress: Progress, out: Path | None, cleanup: ExitStack
    ) -> None:
        """With no `out`, the run leaves nothing behind. `cleanup` is closed when the run ends."""
        secrets.remember_environment()
        self.settings, self.progress, self.out, self.cleanup = settings, progress, out, cleanup
        self.notes: list[str] = []
        self.journal = cleanup.enter_context(closing(Journal(out / JOURNAL_NAME if out else None)))
        self.budget = Budget(self.journal, settings.max_rollouts, settings.max_cost)
        self.models = Models(settings, self.budget, progress, self.note, cleanup)
        self.retry = Retrier(settings.workers)
        self.workers = ThreadPoolExecutor(settings.workers, "worker")
        """Each task is one rollout or one proposal, and never waits for another task."""
        cleanup.enter_context(process.one_run())
        cleanup.callback(self._stop)
        start = _START.once(self.journal, lambda: _Start(uuid.uuid4().hex, _now()))
        self.id, self.started_at = start.id, start.at

    @property
    def has_spent(self) -> bool:
        return bool(self.budget.rollouts or self.budget.calls)

    def note(self, text: str) -> None:
        """Tell the user now, and the reviewer later."""
        text = secrets.scrub(text)
        if text not in self.notes:
            self.notes.append(text)
            self.progress.note(text)

    def pin(self, what: str, value: object) -> None:
        """Refuse to go on with a run whose paid-for results rest on another value."""
        stored = PIN.get(self.journal, what)
        if stored is not None and stored != value and self.has_spent:
            raise InputError(
                f"{self.out} holds a run with other {what}, and the two cannot be mixed. "
                "Give another --out to start a new run."
            )
        if stored != value:
            PIN.add(self.journal, value, what)

    def _stop(self) -> None:
        self.retry.stop()
        self.workers.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_session(settings: Settings, progress: Progress, name: str) -> Iterator[Session]:
    """A run in the folder that the settings name, else in a new one. Holds the folder's lock."""
    with ExitStack() as cleanup:
        if settings.dry_run:
            yield Session(settings, progress, None, cleanup)
            return
        out = (settings.out or new_run_folder(name)).expanduser().resolve()
        is_new = not out.exists()
        _claim(out, cleanup)
        session = Session(settings, progress, out, cleanup)
        try:
            yield session
        except InputError:
            if is_new and not session.has_spent:
                cleanup.close()
                shutil.rmtree(out)
            raise


def new_run_folder(name: str) -> Path:
    return state_home() / "runs" / f"{_now()}-{name}-{uuid.uuid4().hex[:4]}"


def _claim(out: Path, cleanup: ExitStack) -> None:
    ours = ("result.json", "candidate", "pull_request.md", "change.patch", "report.html")
    taken = [name for name in ours if (out / name).exists()]
    if taken and not (out / JOURNAL_NAME).exists():
        raise InputError(
            f"{out} already holds {taken[0]}, which a run would replace. Give another --out."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
        cleanup.enter_context(FileLock(out / "run.lock", timeout=0))
    except Timeout:
        raise InputError(
            f"Another run is using {out}. Wait for it, or give another --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Give another --out.") from None


def _now() -> str:
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
