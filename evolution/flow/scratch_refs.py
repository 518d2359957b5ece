"""Every candidate as a commit on its parent's, so that git can trace the lineage."""

from dataclasses import replace
from functools import partial

from evolution.search.lab import Lab
from evolution.system import checkout


def keep_lineage(lab: Lab) -> None:
    """The refs are no branches: git neither lists nor pushes them unasked. Safe to repeat."""
    origin, session, history = lab.target.origin, lab.session, lab.history
    if origin.commit is None or not history.candidates():
        return
    folder = f"refs/evolution/{session.started_at}-{session.id[:4]}"
    commits = {lab.base.id: origin.commit}
    for node in history.nodes:
        if node.candidate is None or node.candidate.id in commits:
            continue
        parent, outcome = history.candidate(node.parents[0]), history.outcomes.get(node.number)
        message = f"Candidate {node.number}{f': {outcome.reason}' if outcome else ''}\n"
        on_parent = replace(origin, commit=commits[parent.id])
        commit = partial(checkout.commit, on_parent, parent, node.candidate, message)
        commits[node.candidate.id] = made = session.journal.once(
            "scratch_commit", node.candidate.id, commit
        )
        checkout.git(origin.root, "update-ref", f"{folder}/{node.number}", made)
    session.note(f"Every candidate is a commit: git log --graph --oneline --glob={folder}")
