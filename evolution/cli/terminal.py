"""All that a run prints: progress on standard error, and the last screen on standard output."""

import json
import shlex
import time
from collections.abc import Iterator
from typing import Any

from rich.table import Table
from rich.text import Text

from evolution.cli.streams import console
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings, flag_name
from evolution.report.formats import dollars, number, percent
from evolution.report.quote import Quote
from evolution.report.result import Result
from evolution.text.lines import count

_SECONDS_BETWEEN_LINES = 15
_ROLLOUTS_FOR_A_PACE = 20
_COLOURS = {"improved": "green", "shorter": "green", "unproven": "yellow"}


class TerminalProgress(Progress):
    """Live on a terminal. Elsewhere, a plain line for each stage and every so often."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live = self._console.status(Text("Starting")) if self._console.is_terminal else None
        self._stage, self._figures = "Starting", dict[str, Any]()
        self._last_line = time.monotonic()
        self._first_rollout: tuple[float, int] | None = None

    def __enter__(self) -> "TerminalProgress":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def note(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(text)

    def stage(self, name: str) -> None:
        self._stage = name
        self._figures.pop("estimate", None)
        self._show(now=True)

    def update(self, **figures: Any) -> None:
        self._figures.update(figures)
        if self._first_rollout is None and "rollouts" in figures:
            self._first_rollout = time.monotonic(), figures["rollouts"]
        self._show(now=False)

    def _show(self, *, now: bool) -> None:
        if self._live:  # On two lines, since one would be cut off at 80 columns.
            self._live.update(Text(f"{self._stage}\n  {' | '.join(self._totals())}".rstrip()))
        elif now or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print(" | ".join([self._stage, *self._totals()]))

    def _totals(self) -> Iterator[str]:
        figures = self._figures
        if "best" in figures:
            yield f"best on val {percent(figures['best'])}"
        elif "estimate" in figures:
            yield f"about {percent(figures['estimate'])} on train"
        if figures.get("spent_usd"):
            yield dollars(figures["spent_usd"])
        if (left := self._seconds_left()) >= 1:
            yield f"up to {left:.0f} s left" if left < 90 else f"up to {left / 60:.0f} min left"
        for name in ("rollout", "proposal", "error"):
            if figures.get(f"{name}s"):
                yield count(figures[f"{name}s"], name)

    def _seconds_left(self) -> float:
        """At the pace so far, if the run takes all that was planned. 0 until there is a pace."""
        if self._first_rollout is None:
            return 0
        (began, first), now = self._first_rollout, self._figures["rollouts"]
        if now - first < _ROLLOUTS_FOR_A_PACE:
            return 0
        each = (time.monotonic() - began) / (now - first)
        left = self._figures.get("planned", 0) - now
        return float(each * max(left, self._figures.get("for_the_proof", 0)))


def show_result(result: Result, settings: Settings) -> None:
    out = console()
    verdict = result.verdict + (f" ({result.reason})" if result.reason else "")
    colour = _COLOURS.get(result.verdict, "red")
    out.print()
    out.print(
        Text.assemble((f"{result.target}: {verdict}", f"bold {colour}"), "\n", result.summary)
    )
    table = _table("", "cases", "before", "after")
    for name, score in result.scores.items():
        if score.before is not None or score.after is not None:
            taken = result.scored_on.get(name)
            table.add_row(
                result.rows.get(name, name),
                f"{taken} of {score.cases}" if taken else str(score.cases),
                percent(score.before),
                percent(score.after),
            )
    out.print(*(["", table] if table.rows else []), "", sep="\n")
    for broken in result.broken_cases:
        passes = f"{broken.passes_before} of {broken.runs} runs before, {broken.passes_after} after"
        doubt = "" if broken.is_sure else " That may be luck."
        out.print(f"Now failing: {broken.case}. It passed {passes}.{doubt}")
    for warning in result.warnings:
        out.print(warning, style="bold")
    if result.without_skill:
        out.print(result.without_skill)
    usage = result.usage
    failed = f", {count(usage.errors, 'failed call')}" if usage.errors else ""
    out.print(
        f"Spent: {count(usage.rollouts, 'rollout')}, {count(usage.proposals, 'proposal')}{failed}, "
        f"{usage.seconds:,.0f} s. Cost: {dollars(usage.cost_usd)}."
    )
    if usage.cost_note:
        out.print(usage.cost_note)
    out.print(f"Report: {result.out}/report.html")
    out.print(f"\nNext: {result.next_step}")
    for line in _next_commands(result, settings):
        out.print(f"  {line}")


def _next_commands(result: Result, settings: Settings) -> list[str]:
    out = shlex.quote(result.out)
    if result.reason == "budget":
        raised = [
            f"{flag_name(name)} {round(2 * max(limit, least), 4) or 1}"
            for name, least in result.least.items()
            if (limit := getattr(settings, name)) is not None
        ]
        return [" ".join(["evolve resume", out, *raised])]
    if result.suggestion:
        install = f"evolve apply {out} --unproven  # the best edit, as an unproven suggestion"
        return [f"cat {out}/change.patch", install]
    if result.apply:
        return [f"cat {out}/change.patch", f"evolve apply {out}", f"# or: {result.apply}"]
    if result.branch:
        show = shlex.join(["git", "-C", str(result.origin.root), "show", result.branch])
        return [show, *filter(None, [result.pull_request])]
    return [f"cat {out}/pull_request.md"]


def show_plan_as_json(quote: Quote) -> None:
    plan = {
        "rollouts": sum(quote.rollouts.values()),
        "proposals": quote.proposals,
        "cost_usd": quote.cost_usd,
        "cost_note": quote.cost_note,
        "least_rollouts": quote.least_rollouts,
        "smallest_gain": quote.provable_gain,
    }
    print(json.dumps(plan, indent=2))


def show_quote(quote: Quote) -> None:
    out, rollouts = console(), quote.rollouts
    out.print(f"\nDry run for {quote.target}: the set-up is sound, and no model was called.")
    out.print(f"Agent: {quote.agent}")
    if not rollouts:
        # How cases split is not known until they are written.
        fate = "may stop before its search" if "writer" in quote.by_role else "would not start"
        out.print(f"{quote.cost_note} So the run {fate}.")
        out.print("\nNext: raise the limit, and quote again.")
        return
    shares = ", ".join(f"{share:,} for the {use}" for use, share in rollouts.items() if share)
    out.print(f"About {sum(rollouts.values()):,} rollouts: {shares}.")
    if quote.proposals:
        out.print(f"The search has room for about {count(quote.proposals, 'proposal')}.")
    out.print(f"The lowest --max-rollouts that can reach a proof is {quote.least_rollouts:,}.")
    table = _table("", "calls", "tokens", "cost")
    for role, spent in quote.by_role.items():
        table.add_row(role, number(spent.calls), number(spent.tokens), dollars(spent.cost_usd))
    out.print("", table, "", sep="\n")
    out.print(f"Cost: {dollars(quote.cost_usd)}. Tokens are estimated from the texts' sizes.")
    if quote.cost_note:
        out.print(quote.cost_note)
    out.print("\nNext: the same command without --dry-run.")


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=None, header_style="dim")
    for name in others:
        table.add_column(name, justify="right")
    return table
