"""Every candidate as a commit on its parent's, so that git can trace the lineage."""

from dataclasses import replace
from functools import partial

from evolution.report.findings import Findings
from evolution.search.history import History
from evolution.session import Session
from evolution.store.rows import Row
from evolution.system import checkout
from evolution.system.git import git

_COMMIT = Row[str]("scratch_commit")


def keep_lineage(session: Session, findings: Findings) -> Findings:
    """The refs are no branches: git neither lists nor pushes them unasked. Safe to repeat."""
    origin, base = findings.target.origin, findings.target.base
    history = History(session.journal, base, lambda _: None, session.budget, session.progress)
    if origin.commit is None or not history.candidates():
        return findings
    folder = f"refs/evolution/{session.started_at}-{session.id[:4]}"
    commits = {base.id: origin.commit}
    for node in history.nodes:
        if node.candidate is None or node.candidate.id in commits:
            continue
        parent, outcome = history.candidate(node.parents[0]), history.outcomes.get(node.number)
        message = f"Candidate {node.number}{f': {outcome.reason}' if outcome else ''}\n"
        on_parent = replace(origin, commit=commits[parent.id])
        commit = partial(checkout.commit, on_parent, parent, node.candidate, message)
        commits[node.candidate.id] = made = _COMMIT.once(session.journal, commit, node.candidate.id)
        git(origin.root, "update-ref", f"{folder}/{node.number}", made)
    session.note(f"Every candidate is a commit: git log --graph --oneline --glob={folder}")
    return findings
