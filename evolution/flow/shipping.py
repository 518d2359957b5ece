"""What a run does with its verdict: the branch, the files, the ledger and the pull request."""

from pathlib import Path
from typing import Any

from evolution.core import pr_builder
from evolution.core.changes import versions
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Target, label_of
from evolution.report import outputs
from evolution.report.result import Findings, record_of
from evolution.session import Session
from evolution.store.ledger import Ledger
from evolution.system import checkout

_LEDGER_FIELDS = (
    "verdict reason summary branch optimizer proposer out origin base candidate proof scores"
)


class Shipper:
    def __init__(self, session: Session, target: Target) -> None:
        """Whatever would stop a pull request shows here, before anything is spent."""
        self._session, self._ledger = session, Ledger(label_of(target))
        self._publisher = None
        if session.settings.open_pr:
            self._publisher = pr_builder.Publisher(target.origin, target.name)
            if not session.has_spent and (rival := self._publisher.rival()):
                session.progress.note(
                    f"{rival.url} is still open, so a result will stay a local branch."
                )

    def ship(self, findings: Findings, decided: Verdict) -> dict[str, Any]:
        session, target = self._session, findings.target
        result = record_of(session, findings, decided)
        if decided.ships and findings.optimizer:
            message = outputs.commit_message(result)
            result["branch"] = pr_builder.make_branch(session, target, findings.best, message)
        outputs.write(session, findings, result)
        self._record(findings, result)
        if self._publisher and result["branch"]:
            self._publish(self._publisher, result)
            outputs.write(session, findings, result)
        return result

    def _record(self, findings: Findings, result: dict[str, Any]) -> None:
        base, root, branch = findings.target.base, findings.target.origin.root, result["branch"]
        self._ledger.record_run(
            self._session.id,
            **{name: result[name] for name in _LEDGER_FIELDS.split()},
            cases_needed=result["proof"]["cases_needed"],
            commit=branch and checkout.git_text(root, "rev-parse", f"refs/heads/{branch}"),
            files=versions.digests(base, findings.best),
            change=versions.change_of(base, findings.best),
            benchmarks=[Path(gate).stem for gate in self._session.settings.benchmark_gate],
            checks=[check | {"table": []} for check in result["checks"]],
        )

    def _publish(self, publisher: pr_builder.Publisher, result: dict[str, Any]) -> None:
        session = self._session
        assert session.out
        if not (opened := session.journal.get("pull_request")):
            session.progress.stage("Opening the pull request")
            body = (session.out / "pull_request.md").read_text(encoding="utf-8")
            pull = publisher.publish(
                result["branch"], result["changed"], outputs.title(result), body
            )
            if isinstance(pull, str):
                session.progress.note(pull)
                result["notes"].append(pull)
                return
            opened = {"pull_request": pull.url, "pull_number": pull.number}
            self._ledger.record_run(session.id, **opened)
            session.journal.add("pull_request", opened)
        result["pull_request"] = opened["pull_request"]
