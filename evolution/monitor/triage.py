"""Which target most needs a run, why, and what stands in the way of starting one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from evolution.check.finding import Finding, errors
from evolution.core.changes.versions import Version, targets, versions_of
from evolution.domain.case import fingerprint
from evolution.domain.errors import InputError
from evolution.domain.settings import MonitorSettings, Settings
from evolution.monitor.labels import WEEKLY_KINDS, request_for
from evolution.monitor.metrics import Use, failures
from evolution.monitor.spending import outlays
from evolution.skills.find import find_skill
from evolution.text.lines import count

# As if every target began with five uses, one in ten failing: one bad use is not a crisis.
_PRIOR_USES, _PRIOR_FAILURES = 5, 0.5
NEW_FAILURES = 2
"""This many since the last run count as new evidence."""
_FAILING_COMMAND = "failing_command"
# What a finding adds to a priority, as if so many uses had failed.
_FOR_AN_ERROR, _FOR_A_COMMAND, _FOR_A_WARNING = 1.0, 1.0, 0.25
_HAMPER_A_USE = ("dead_link", "missing_program", "oversize")


@dataclass(frozen=True, slots=True)
class Signs:
    """All that is known of one target without a run."""

    uses: Sequence[Use]
    findings: Sequence[Finding]
    is_listed: bool
    has_unsettled_change: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Ranked:
    target: str
    uses: int
    failures: int
    room: float
    priority: float
    why: str
    held_back: str | None
    """Why no run would start for it."""


def rank(label: str, signs: Signs, settings: Settings, monitor: MonitorSettings) -> Ranked:
    """Priority is room to improve times uses. One that the settings list is always worth a look."""
    versions = versions_of(label)
    # What failed before a merge was another text's failure.
    merged_at = max((v.since for v in versions if v.state in ("merged", "rolled back")), default=0)
    uses = [use for use in signs.uses if use.at >= merged_at]
    room = (failures(uses) + _PRIOR_FAILURES) / (len(uses) + _PRIOR_USES)
    weighed = [f for f in signs.findings if is_urgent(f) or f.finding in _HAMPER_A_USE]
    may_still_fail = bool(failures(uses)) or not merged_at
    for_a_run = max(
        room * len(uses)
        + _FOR_A_COMMAND * any(f.finding == _FAILING_COMMAND for f in weighed if may_still_fail),
        monitor.threshold if signs.is_listed else 0,
    )
    # A search mends none of these, so they raise a target in the list but start no run.
    by_hand = [f for f in weighed if f.finding != _FAILING_COMMAND]
    priority = for_a_run + (_FOR_AN_ERROR if errors(by_hand) else _FOR_A_WARNING * bool(by_hand))
    too_low = (
        "`evolve check` says how to mend it"
        if priority >= monitor.threshold
        else "its priority is under the threshold"
    )
    obstacles: list[Callable[[], str | None]] = [
        lambda: too_low if for_a_run < monitor.threshold else None,
        lambda: (
            "its last change is to be accepted or undone" if signs.has_unsettled_change else None
        ),
        lambda: awaiting_review(versions),
        lambda: _nothing_new(label, uses, settings),
        lambda: None if monitor.all_phases else _untrusted(label),
        lambda: _missing(label, settings),
    ]
    return Ranked(
        target=label,
        uses=len(uses),
        failures=failures(uses),
        room=round(room, 3),
        priority=round(priority, 2),
        why="; ".join([_of_uses(uses, signs), *_of_findings(weighed)]),
        held_back=next(filter(None, (obstacle() for obstacle in obstacles)), None),
    )


def evidence_mark(settings: Settings) -> str:
    """Changes when the user's cases, the agent or the objective do."""
    path = Path(settings.dataset_path or "").expanduser()
    files = [] if not settings.dataset_path else sorted(path.iterdir()) if path.is_dir() else [path]
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    return fingerprint(digests, settings.eval_model, settings.agent_cmd, settings.objective)


def is_urgent(finding: Finding) -> bool:
    return finding.level == "error" or finding.finding == _FAILING_COMMAND


def _of_findings(findings: Sequence[Finding]) -> list[str]:
    return list(
        dict.fromkeys(
            f"`{min(f.marks)}` keeps failing"
            if f.finding == _FAILING_COMMAND
            else f.finding.replace("_", " ")
            for f in findings
        )
    )


def _of_uses(uses: Sequence[Use], signs: Signs) -> str:
    if not uses:
        unused = "not used since its merge" if signs.uses else "not used"
        return "listed in the settings" if signs.is_listed else unused
    causes = {
        "corrected": sum(use.corrected for use in uses),
        "with a tool fault": sum(use.tool_fault for use in uses),
        "judged poor": sum(use.judged is not None and use.judged < 0.5 for use in uses),
    }
    found = ", ".join(f"{number} {cause}" for cause, number in causes.items() if number)
    return f"{count(len(uses), 'use')}, {found or 'none failed'}"


def awaiting_review(versions: Sequence[Version]) -> str | None:
    for version in versions:
        if version.is_awaiting_review:
            place = version.run.pull_request or version.run.branch or version.run.out
            return f"version {version.number} is waiting for review: {place}"
    return None


def _nothing_new(label: str, uses: Sequence[Use], settings: Settings) -> str | None:
    ended = [row for row in outlays(label) if row.verdict]
    if not ended or ended[-1].evidence != evidence_mark(settings):
        return None
    last = ended[-1]
    if failures([use for use in uses if use.at > last.seen_until]) >= NEW_FAILURES:
        return None
    has_answer = any(
        v.state == "refused" and v.run.comments and v.since > last.at for v in versions_of(label)
    )
    return None if has_answer else "there is no new evidence since its last run"


def _untrusted(label: str) -> str | None:
    proven = {
        target.partition(":")[0]
        for target in targets()
        for version in versions_of(target)
        if version.is_proven and not version.is_demo
    }
    earlier = WEEKLY_KINDS[: WEEKLY_KINDS.index(request_for(label).kind)]
    if waiting := [kind for kind in earlier if kind not in proven]:
        return (
            f"no `evolve {waiting[0]}` run has passed its gates here yet (--all-phases overrides)"
        )
    return None


def _missing(label: str, settings: Settings) -> str | None:
    request = request_for(label)
    try:
        if request.kind == "skill":
            find_skill(request.name, settings.repo)
    except InputError as error:
        return str(error)
    return None
