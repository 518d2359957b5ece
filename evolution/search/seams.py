"""The plainest choice for each seam. A method names only those in which it differs."""

import random
from collections.abc import Iterator, Sequence

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.search import edits
from evolution.search.brief import Evidence
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Seams, Turn

MERGE = "merge"
"""The author of a node whose parents are the head and an edit of an older head."""


def head(turn: Turn) -> list[Candidate]:
    return [turn.lab.history.head]


def round_robin(turn: Turn, parent: Candidate) -> list[Evidence] | None:
    """The next batch of training cases that holds a failure."""
    lab = turn.lab
    cases = random.Random(lab.settings.seed).sample(list(lab.train), len(lab.train))
    size = min(lab.proposer.batch_size, len(cases))
    for start in range(turn.number * size, turn.number * size + len(cases), size):
        batch = [cases[(start + n) % len(cases)] for n in range(size)]
        rollouts = lab.measure(parent, batch)
        failed = any(rollout.score is not None and not rollout.passed for rollout in rollouts)
        if failed or lab.settings.objective == "shorter":
            return list(map(Evidence, batch, rollouts))
    return None


def reflect(turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]) -> Node:
    return turn.lab.propose(parents[0], evidence).result()


def rebase(lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
    """Each edit in turn, on top of whatever the head is by then."""
    history = lab.history
    for node in waiting:
        assert node.candidate
        ancestor, newest = history.candidate(node.parents[0]), history.head
        if ancestor.id == newest.id:
            yield node
            continue
        both, clashed = edits.merged(lab.target, ancestor, newest, node.candidate)
        if both.id == newest.id:
            history.settle(node, Outcome(False, "the same edit had been made meanwhile"))
            continue
        notes = {"edit": node.number, "clashed": clashed}
        yield lab.derive(both, [newest, node.candidate], MERGE, notes=notes)


def measured_gain(lab: Lab, old: Candidate, new: Candidate, cases: Sequence[Case]) -> float:
    lab.evaluator.run((arm, case, 0) for arm in (old, new) for case in cases)
    return lab.gain(new, cases, over=old)[0]


def gain_on_val(lab: Lab, node: Node) -> Outcome:
    """A strict gain over its first parent, on all of the validation cases."""
    gain = measured_gain(lab, *lab.history.arms(node), lab.val)
    wanted = gain >= 0 if lab.settings.objective == "shorter" else gain > 0
    return Outcome(wanted, f"{100 * gain:+.1f} points on validation", {"gain": gain})


PLAIN = Seams(select=head, sample=round_robin, propose=reflect, combine=rebase, accept=gain_on_val)
"""Hill climbing. Make a method from it with `dataclasses.replace`."""
