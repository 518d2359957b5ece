"""Run the agent on a Dask cluster. Budget, grading and the journal stay on this machine.

The agent is pickled without its session: a worker makes its own, with the keys of its own
environment. A case's answer is never sent.
"""

import io
import logging
import pickle
import threading
import time
import uuid
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evolution.agents.world import InWorld, Scene
from evolution.domain.candidate import Candidate
from evolution.domain.errors import CallError, EvolveError, InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Agent, Reply
from evolution.domain.settings import Settings
from evolution.models.budget import Paid
from evolution.models.llm import Model
from evolution.models.local_model import LOCAL
from evolution.session import Session
from evolution.system import copies
from evolution.system.folders import scratch_folder

_CONNECT_SECONDS = 10
_GRACE_SECONDS = 30
_LOCK = type(threading.Lock())


@dataclass(frozen=True)
class _Errand:
    name: str
    settings: Settings
    agent: bytes
    scene: Scene
    candidate: Candidate
    folder: bytes


@dataclass(frozen=True)
class _Report:
    outcome: Reply | EvolveError
    folder: bytes
    """The rollout's files afterwards, for a case's `check`."""
    bills: list[Paid]


class ClusterAgent:
    def __init__(self, session: Session, agent: Agent, address: str) -> None:
        self.name, self._session, self._address = agent.name, session, address
        _refuse_what_cannot_be_kept(session)
        self._agent = _packed(session, agent)
        self._client = _connected(address, session.cleanup)

    def __call__(self, scene: Scene, candidate: Candidate, folder: Path) -> Reply:
        session = self._session
        name = f"rollout-{uuid.uuid4().hex}"
        sent = copies.packed(folder)
        report = self._sent(_Errand(name, session.settings, self._agent, scene, candidate, sent))
        for row in report.bills:
            with session.budget.call(row.role) as bill:
                bill.usage = row.usage
        if isinstance(report.outcome, EvolveError):
            raise report.outcome
        copies.unpack(report.folder, folder)
        return report.outcome

    def _sent(self, errand: _Errand) -> _Report:
        import distributed

        client, started = self._client, distributed.Event(errand.name, self._client)
        # With no worker a task waits for ever, and a frozen one holds its tasks for minutes.
        steps = 1 + len(errand.scene.follow_ups) + bool(errand.scene.setup)
        patience = steps * self._session.settings.timeout + _GRACE_SECONDS
        try:
            future = client.submit(_carry_out, errand, key=errand.name, pure=False)
            deadline = time.monotonic() + patience
            while True:
                with suppress(TimeoutError):
                    report: _Report = future.result(timeout=patience)
                    started.clear()
                    return report
                if time.monotonic() > deadline + patience or not client.nthreads():
                    future.cancel()
                    raise CallError(f"no worker of {self._address} answered in time")
        except distributed.KilledWorker:
            raise CallError("the workers that took the rollout were lost") from None
        except (CancelledError, OSError, distributed.client.ClosedClientError):
            raise RunError(f"The scheduler at {self._address} is gone. Start it again.") from None


def _carry_out(errand: _Errand) -> _Report:
    """On a worker."""
    import distributed

    # Dask runs a lost task again by itself, and that attempt would be in nobody's budget.
    started = distributed.Event(errand.name)
    if started.is_set():
        return _Report(CallError("the worker that ran it was lost"), b"", [])
    started.set()
    with ExitStack() as cleanup, scratch_folder() as folder:
        session = Session(replace(errand.settings, cluster=None), Progress(), None, cleanup)
        copies.unpack(errand.folder, folder)
        outcome: Reply | EvolveError
        try:
            agent = InWorld(session, _Unpacker(errand.agent, session).load())
            outcome, files = agent(errand.scene, errand.candidate, folder), copies.packed(folder)
        except EvolveError as error:
            outcome, files = error, b""
        return _Report(outcome, files, session.budget.paid)


def _refuse_what_cannot_be_kept(session: Session) -> None:
    if session.settings.max_cost is not None:
        raise InputError(
            "--max-cost cannot be kept with --cluster: a lost worker takes its bill with it. "
            "Use --max-rollouts."
        )
    if "agent" in session.models.in_use and session.models.name("agent") == LOCAL:
        raise InputError(
            "The `local` model is served on this machine only. With --cluster, name a model that "
            "the workers can reach."
        )


def _connected(address: str, cleanup: ExitStack) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'evolution[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        cleanup.callback(client.close)
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use the cluster at {address}: {error}\n"
            "Start `dask scheduler` and at least one `dask worker`."
        ) from None
    return client


def _packed(session: Session, agent: Agent) -> bytes:
    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            if isinstance(value, Model):
                return f"model:{value.role}"
            if isinstance(value, _LOCK):
                return "lock"
            shared = ("budget", "journal", "models", "retry")
            names = (name for name in shared if value is getattr(session, name))
            return "session" if value is session else next(names, None)

    packed = io.BytesIO()
    try:
        Packer(packed).dump(agent)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"The agent ({agent.name}) cannot be sent to a cluster: {error}. "
            "Use --agent-cmd or --agent dspy, or leave out --cluster."
        ) from None
    return packed.getvalue()


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, session: Session) -> None:
        super().__init__(io.BytesIO(packed))
        self._session = session

    def persistent_load(self, name: Any) -> object:
        if name.startswith("model:"):
            return self._session.models[name.removeprefix("model:")]
        if name == "lock":
            return threading.Lock()
        return self._session if name == "session" else getattr(self._session, name)
