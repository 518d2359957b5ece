"""A check's report for a terminal, a CI server and GitHub. In each, users' text stays text."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from evolution.check.finding import Finding, errors, listed
from evolution.check.gate import NOT_COMPARED
from evolution.check.survey import Report
from evolution.report.formats import inline
from evolution.text.lines import count
from evolution.text.secrets import scrub

_WARNINGS_OF_A_KIND = 5
_SUMMARY_ROWS = 300
"""GitHub drops a summary of more than 1 MB."""


def as_text(report: Report) -> str:
    """Errors come last, where the eye lands. Many warnings of one kind are cut short."""
    kinds = defaultdict(list)
    for finding in report.findings:
        if finding.level == "warning":
            kinds[finding.finding].append(finding)
    lines = [f"Changed: {_plain(listed(report.changes, 20))}.\n"] if report.changes else []
    for kind, found in kinds.items():
        lines += map(_entry, found[:_WARNINGS_OF_A_KIND])
        if rest := found[_WARNINGS_OF_A_KIND:]:
            names = listed(dict.fromkeys(_plain(finding.skill) for finding in rest), 8)
            lines.append(f"{len(rest):,} more of {kind}, which --json lists: {names}\n")
    lines += (f"compared: {_plain(line)}\n" for line in report.comparisons)
    return "\n".join([*lines, *map(_entry, errors(report.findings)), tally(report)])


def tally(report: Report) -> str:
    failed = len(errors(report.findings))
    return (
        f"{count(len(report.skills), 'skill')} checked: {count(failed, 'error')}, "
        f"{count(len(report.findings) - failed, 'warning')}."
        + ("" if report.is_finished else " A comparison did not finish, so this is no pass.")
    )


def as_junit(report: Report) -> bytes:
    """One test for each skill, which its errors fail. Its warnings are its output."""
    names = {skill.folder: skill.name for skill in report.skills}
    found = defaultdict(list)
    for finding in report.findings:
        names.setdefault(finding.folder, finding.skill)
        found[finding.folder].append(finding)
    failures = sum(bool(errors(findings)) for findings in found.values())
    totals = {"name": "evolve check", "tests": str(len(names)), "failures": str(failures)}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
    for folder, name in names.items():
        test = ElementTree.SubElement(
            suite, "testcase", name=_plain(name), classname=_plain(_near(folder))
        )
        if failed := errors(found[folder]):
            kinds = ", ".join(dict.fromkeys(finding.finding for finding in failed))
            failure = ElementTree.SubElement(
                test, "failure", type=kinds, message=_plain(failed[0].detail)
            )
            failure.text = "\n".join(map(_entry, failed))
        elif not report.is_finished and (
            stopped := [f for f in found[folder] if f.finding == NOT_COMPARED]
        ):
            ElementTree.SubElement(test, "error", message=_plain(stopped[0].detail))
        if warned := [finding for finding in found[folder] if finding.level == "warning"]:
            ElementTree.SubElement(test, "system-out").text = "\n".join(map(_entry, warned))
    suite.set("errors", str(len(suite.findall("testcase/error"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def as_annotations(report: Report) -> list[str]:
    """GitHub's workflow commands, with paths from the top of its workspace."""

    def escaped(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in _plain(text))

    top = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    return [
        f"::{f.level} file={escaped(_near(f.path, top), '%:,')},line={f.line},"
        f"title={escaped(f'{f.skill}: {f.finding}', '%:,')}::{escaped(f.detail)}"
        for f in _errors_first(report.findings)
    ]


def as_summary(report: Report) -> str:
    def cell(text: str) -> str:
        """In pieces, because `inline` would leave out the middle of a long text."""
        return " ".join(map(inline, re.findall(r"\S.{0,400}(?!\S)|\S{1,400}", _plain(text))))

    rows = [
        f"| {f.level} | {cell(f.skill)} | `{f.finding}` | {cell(f.detail)} |"
        for f in _errors_first(report.findings)[:_SUMMARY_ROWS]
    ]
    compared = [f"- Compared {cell(line)}" for line in report.comparisons]
    head = ["| Level | Skill | Finding | Detail |", "|---|---|---|---|"] if rows else []
    return "\n".join(["## evolve check", "", tally(report), "", *head, *rows, "", *compared, ""])


def _errors_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.level)


def _entry(finding: Finding) -> str:
    place = f"{_near(finding.path)}:{finding.line}"
    title = f"{finding.level}: {finding.skill}: {finding.finding} ({place})"
    # No line starts with a user's text, which a CI runner could take for a command.
    return f"{_plain(title)}\n  - {_plain(finding.detail)}\n"


def _near(path: Path, top: Path | None = None) -> str:
    top = top or Path.cwd()
    return str(path.relative_to(top) if path.is_relative_to(top) else path)


def _plain(text: str) -> str:
    """One line, with nothing in it that a terminal, a runner or an XML parser would act on."""
    shown = "".join(char if char.isprintable() else " " for char in scrub(text))
    return shown.replace("##[", "## [")
