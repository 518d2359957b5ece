"""The ladder that a finalist climbs before the holdout: the tests, then the benchmarks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evolution.core.gates.benchmark import Benchmark
from evolution.core.gates.gate_file import TERMINAL, GateFile
from evolution.core.gates.repository_tests import RepositoryTests
from evolution.core.gates.terminal import TerminalTasks
from evolution.domain.candidate import Target
from evolution.domain.check import CandidateCheck, Check
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.session import Session

NONE, TESTS = "none", "tests"


def gates(session: Session, target: Target) -> list[CandidateCheck]:
    """Cheapest first. One that the user asked for and that cannot run is an InputError.

    One of the target's default gates that cannot run is reported as not run, with the reason.
    """
    settings = session.settings
    asked = settings.benchmark_gate
    defaults: Sequence[str] = () if NONE in asked else target.traits.default_gates
    names = [n for n in asked if n != NONE] if asked else [n for n in defaults if n != TESTS]
    # Every quick check comes before the first baseline, which may take hours.
    ladder = [
        (name, _gate(session.progress.note, name, make, required=bool(asked)))
        for name, make in _benchmarks(session, target, names, required=bool(asked))
    ]
    wants_tests = bool(settings.run_tests or settings.all_tests or settings.test_cmd)
    if wants_tests or TESTS in defaults:
        tests = _gate(
            session.progress.note,
            TESTS,
            partial(RepositoryTests, session, target),
            required=wants_tests,
        )
    else:
        tests = _not_run(TESTS, "give --run-tests or --test-cmd to run them")
    ready = [(n, gate) for n, gate in ladder if isinstance(gate, Benchmark | TerminalTasks)]
    if ready and not asked:
        session.progress.note(
            f"By default a finalist must also pass {', '.join(dict(ready))}, whose model calls "
            "are in no quote. To choose, give --benchmark-gate NAME, or none."
        )
    for _, gate in ready if asked and not settings.dry_run else ():
        gate.require_baseline()
    unasked = _not_run("benchmarks", "give --benchmark-gate to run one")
    return [tests, *([gate for _, gate in ladder] or [unasked])]


def _benchmarks(
    session: Session, target: Target, names: Sequence[str], *, required: bool
) -> Iterator[tuple[str, Callable[[], CandidateCheck]]]:
    """Each one's name, and what sets it up."""

    def in_hermes(make: Callable[[], CandidateCheck]) -> CandidateCheck:
        if not required and (session.settings.agent_cmd or session.settings.agent == "dspy"):
            raise InputError("it runs Hermes, and this run has another agent")
        return make()

    files = [GateFile.named(name) for name in dict.fromkeys(names) if name != TERMINAL]
    if TERMINAL in names:
        yield (
            TERMINAL,
            partial(in_hermes, partial(TerminalTasks, session, target, required=required)),
        )
    for file in sorted(files, key=lambda file: file.minutes):
        make = partial(Benchmark, session, target, file)
        yield file.name, partial(in_hermes, make) if file.runs_hermes else make


def _gate(
    note: Note, name: str, make: Callable[[], CandidateCheck], *, required: bool
) -> CandidateCheck:
    try:
        return make()
    except InputError as error:
        if required:
            raise
        said = str(error).removeprefix(f"The {name} benchmark gate cannot run: ")
        why = ". ".join(line.rstrip(".") for line in said.splitlines() if line.strip())
        note(f"The {name} gate will not run: {why}")
        return _not_run(name, why)


def _not_run(name: str, why: str) -> CandidateCheck:
    return lambda _: Check(name, "not run", why)
