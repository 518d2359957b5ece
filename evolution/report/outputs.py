"""The files that a run leaves."""

import json
import shutil
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from evolution.core.proof.verdict import points
from evolution.report import formats
from evolution.report.findings import Findings
from evolution.report.page import page_values
from evolution.report.result import Result
from evolution.system import checkout
from evolution.system.folders import write_atomically, write_candidate
from evolution.text.controls import printable
from evolution.text.secrets import scrub

_VERBS = {"improved": "Improve", "shorter": "Shorten"}
MAX_DIFF_CHARS = 35_000
"""GitHub refuses a pull request whose text is over 65,536 characters."""


def write(findings: Findings, result: Result) -> None:
    out, target = Path(result.out), findings.target
    patch = checkout.patch(target.origin.prefix, target.base, findings.best)
    shutil.rmtree(out / "candidate", ignore_errors=True)
    write_candidate(findings.best, out / "candidate")
    write_atomically(out / "change.patch", patch)
    diff = scrub(patch.decode(errors="replace")).replace("\r\n", "\n")
    shown = diff if len(diff) <= MAX_DIFF_CHARS else diff[:MAX_DIFF_CHARS].rpartition("\n")[0]
    kept = [variant.id for variant in findings.ancestry()]
    body = _render("pull_request.md", result, diff=shown, diff_is_cut=shown != diff, kept=kept)
    write_atomically(out / "pull_request.md", body)
    write_atomically(
        out / "report.html", _render("report.html", result, **page_values(findings, diff))
    )
    # Last, because its presence says that the run has ended.
    write_atomically(out / "result.json", (json.dumps(result.to_json(), indent=2) + "\n").encode())


def title(result: Result) -> str:
    kind, _, name = result.target.partition(":")
    verb = _VERBS.get(result.verdict, "Unproven suggestion for" if result.suggestion else None)
    if result.optimizer is None or verb is None:
        verb = "Comparison of" if result.optimizer is None else "No change to"
        return formats.defused(" ".join(f"{verb} {kind} {name}".split()))
    change = f": {result.explanation.title}" if result.explanation else ""
    return formats.defused(" ".join(f"{verb} {kind} {name}{change}".split()))


def commit_message(result: Result) -> str:
    said = [result.explanation.wrong, result.explanation.why] if result.explanation else []
    body = "\n\n".join(filter(None, [*said, result.summary]))
    return f"{title(result)}\n\n{formats.defused(body)}\n"


def _render(name: str, result: Result, **more: Any) -> bytes:
    refusals = list(Counter((one.guardrail, one.detail) for one in result.rejected).items())
    return render(name, **result.to_json(), **more, title=title(result), refusals=refusals)


def render(name: str, **values: Any) -> bytes:
    return printable(_environment().get_template(name).render(**values)).encode(errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evolution.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    shown = formats.percent, formats.dollars, formats.number, formats.inline, formats.block, points
    environment.filters |= {show.__name__: show for show in shown}
    return environment
