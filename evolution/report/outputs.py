"""The files that a run leaves."""

import json
import shlex
import shutil
from collections import Counter
from functools import cache
from typing import Any

import jinja2

from evolution.core.proof.verdict import points
from evolution.report import formats
from evolution.report.page import page_values
from evolution.report.result import Findings
from evolution.session import Session
from evolution.system import checkout
from evolution.system.folders import write_atomically, write_candidate
from evolution.text.secrets import scrub

MAX_DIFF_CHARS = 35_000
"""GitHub refuses a pull request whose text is over 65,536 characters."""


def write(session: Session, findings: Findings, result: dict[str, Any]) -> None:
    out, target = session.out, findings.target
    assert out
    patch = checkout.patch(target.origin.prefix, target.base, findings.best)
    result["apply"] = _apply_command(result)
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
    write_atomically(out / "result.json", (json.dumps(result, indent=2) + "\n").encode())


def title(result: dict[str, Any]) -> str:
    kind, _, name = result["target"].partition(":")
    verbs = {"improved": "Improve", "shorter": "Shorten"}
    what = formats.defused(" ".join(f"{kind} {name}".split()))
    return (
        f"{verbs[result['verdict']]} {what}"
        if result["verdict"] in verbs
        else f"No change to {what}"
    )


def commit_message(result: dict[str, Any]) -> str:
    return f"{title(result)}\n\n{formats.defused(result['summary'])}\n"


def _apply_command(result: dict[str, Any]) -> str | None:
    if (
        result["branch"]
        or not result["optimizer"]
        or result["verdict"] not in ("improved", "shorter")
    ):
        return None
    # Inside some other repository, plain `git apply` would skip the file without a word.
    root, patch = (
        shlex.quote(result["origin"]["root"]),
        shlex.quote(f"{result['out']}/change.patch"),
    )
    return f"git -C {root} --git-dir=/dev/null apply {patch}"


def _render(name: str, result: dict[str, Any], **more: Any) -> bytes:
    refusals = Counter((refusal["guardrail"], refusal["detail"]) for refusal in result["rejected"])
    return render(name, **result, **more, title=title(result), refusals=list(refusals.items()))


def render(name: str, **values: Any) -> bytes:
    return _environment().get_template(name).render(**values).encode(errors="replace")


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
