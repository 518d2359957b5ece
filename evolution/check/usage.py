"""What the history shows: skills that are never loaded, and commands that keep failing."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evolution.cases.history.exchange import Exchange
from evolution.cases.history.stream import exchanges
from evolution.check.edition import Edition
from evolution.check.finding import Finding
from evolution.check.programs import programs_in
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.domain.rollout import ToolCall
from evolution.system.folders import hermes_home
from evolution.text.lines import count, shorten

_WINDOW_SECONDS = 90 * 86_400
FEWEST_REQUESTS, FEWEST_FAILURES = 10, 3


@dataclass
class Usage:
    requests: int = 0
    loads: Counter[str] = field(default_factory=Counter)
    tried: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By skill and command: in how many requests it was run."""
    failed: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """By skill, then command: an error from each request in which it failed."""


def read_usage(note: Note) -> Usage:
    """The last 90 days, or everything if they are empty."""
    try:
        usage = _since(time.time() - _WINDOW_SECONDS)
        return usage if usage.requests else _since(0)
    except InputError as error:
        note(f"The history was left out. {error}")
        return Usage()


def usage_findings(skills: Sequence[Edition], usage: Usage) -> Iterator[Finding]:
    # A history that loaded none of these skills is some other agent's.
    is_telling = usage.requests >= FEWEST_REQUESTS and any(
        _loads(skill, usage) or hermes_home() in skill.folder.parents for skill in skills
    )
    bundled = _bundled()
    for skill in skills:
        if is_telling and not _loads(skill, usage) and skill.name not in bundled:
            yield skill.found(
                "never_loaded",
                "warning",
                f"It was not loaded in the last {count(usage.requests, 'request')}. If it should "
                f"have been, run: evolve skill {skill.as_argument} --part description",
            )
        for command, failures in usage.failed.get(skill.name, {}).items():
            tried = usage.tried[skill.name, command]
            if len(failures) >= max(FEWEST_FAILURES, tried / 2):
                yield skill.found(
                    "failing_command",
                    "warning",
                    f"`{command}` failed in {len(failures)} of the {tried} uses that ran it, last "
                    f'with "{shorten(" ".join(failures[-1].split()), 160)}". Correct it, or run: '
                    f"evolve skill {skill.as_argument} --eval-source sessiondb",
                    at=command,
                    marks=[command],
                )


def _since(start: float) -> Usage:
    usage = Usage()

    def has_failure(exchange: Exchange) -> bool:
        """Counts them all, so that only those with an error to quote need be redacted."""
        usage.requests += 1
        usage.loads.update(exchange.skills)
        if not exchange.skills:
            return False
        commands = set(map(_command, exchange.tool_calls))
        usage.tried.update((skill, name) for skill in exchange.skills for name in commands)
        return any(call.error for call in exchange.tool_calls)

    for exchange in exchanges(lambda _: None, since=start, keep=has_failure):
        failures = {_command(call): call.error for call in exchange.tool_calls if call.error}
        for skill in exchange.skills:
            for command in filter(None, failures):
                usage.failed[skill].setdefault(command, []).append(failures[command])
    return usage


def _command(call: ToolCall) -> str:
    """The program and the words that choose what it does, as `gh pr merge`."""
    line = str(call.arguments.get("command") or call.arguments.get("cmd") or "")[:300]
    program = next(iter(programs_in(line)), None)
    if not program:
        return next((word for word in line.split()[:1] if "/" in word), "")
    found = re.search(
        rf"\b{re.escape(program)}(?: \S+\.(?:py|sh|js)\b|(?: [a-z-]+(?!\S)){{0,2}})", line
    )
    return found[0].partition(" -")[0] if found else program


def _loads(skill: Edition, usage: Usage) -> int:
    return usage.loads[skill.name] or usage.loads[skill.folder.name]


def _bundled() -> set[str]:
    """Nobody chose the skills that came with Hermes, so it is no news that most lie unused."""
    manifest = hermes_home() / "skills" / ".bundled_manifest"
    lines = manifest.read_text(errors="replace").splitlines() if manifest.is_file() else []
    return {line.partition(":")[0] for line in lines}
