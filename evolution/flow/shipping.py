"""What a run does with its verdict: the branch, the files, the ledger and the pull request."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from evolution.core import pr_builder
from evolution.core.changes import versions
from evolution.core.pr_builder import Publisher
from evolution.report import outputs
from evolution.report.findings import Findings
from evolution.report.result import Result, result_of
from evolution.session import Session
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.system.git import git_text

_LEDGER_FIELDS = "verdict suggestion summary branch optimizer proposer out origin base candidate"


@dataclass(frozen=True, slots=True)
class _Opened:
    pull_request: str
    pull_number: int


_OPENED = Row[_Opened]("pull_request")


def ship(session: Session, findings: Findings, publisher: Publisher | None) -> Result:
    result = result_of(session, findings)
    if findings.verdict.ships and result.optimizer:
        message = outputs.commit_message(result)
        branch = pr_builder.make_branch(
            session.journal, session.started_at, findings.target, findings.best, message
        )
        result = replace(result, branch=branch, apply=None if branch else _apply_command(result))
    outputs.write(findings, result)
    _record(findings, result, session.settings.benchmark_gate)
    if publisher and result.branch:
        result = _published(session, publisher, result)
        outputs.write(findings, result)
    return result


def _apply_command(result: Result) -> str:
    # Inside some other repository, plain `git apply` would skip the file without a word.
    patch = f"{result.out}/change.patch"
    return shlex.join(["git", "-C", str(result.origin.root), "--git-dir=/dev/null", "apply", patch])


def _record(findings: Findings, result: Result, benchmarks: tuple[str, ...]) -> None:
    base, root, branch = findings.target.base, result.origin.root, result.branch
    stored = result.to_json()
    Ledger(result.target).record_run(
        result.run,
        **{name: getattr(result, name) for name in _LEDGER_FIELDS.split()},
        proof=stored["proof"],
        scores=stored["scores"],
        cases_needed=result.proof.cases_needed,
        commit=branch and git_text(root, "rev-parse", f"refs/heads/{branch}"),
        files=versions.digests(base, findings.best),
        change=versions.change_of(base, findings.best),
        benchmarks=tuple(Path(gate).stem for gate in benchmarks),
        checks=tuple(replace(check, table=()) for check in result.checks),
    )


def _published(session: Session, publisher: Publisher, result: Result) -> Result:
    assert result.branch
    if not (opened := _OPENED.get(session.journal)):
        session.progress.stage("Opening the pull request")
        body = Path(result.out, "pull_request.md").read_text(encoding="utf-8")
        pull = publisher.publish(result.branch, list(result.changed), outputs.title(result), body)
        if isinstance(pull, str):
            session.progress.note(pull)
            return replace(result, notes=(*result.notes, pull))
        Ledger(result.target).record_run(result.run, pull_request=pull.url, pull_number=pull.number)
        opened = _OPENED.add(session.journal, _Opened(pull.url, pull.number))
    return replace(result, pull_request=opened.pull_request)
