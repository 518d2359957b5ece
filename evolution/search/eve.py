"""`eve`: agents race from the same references. Their guidance evolves too, rated by Elo."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, permutations
from typing import TypeVar

from evolution.domain.candidate import Candidate
from evolution.domain.errors import CallError
from evolution.search import population
from evolution.search.brief import Brief, Evidence, Proposal
from evolution.search.history import Node
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.method import Method
from evolution.search.population import Member
from evolution.search.templating import render
from evolution.store.rows import Row
from evolution.text.secrets import scrub

T = TypeVar("T")

WORKSPACE = ".evolve/"
"""In a racer's folder. Nothing in it is part of an edit."""
GUIDANCE_FILE = f"{WORKSPACE}guidance.md"
FIRST_GUIDANCE = (
    "Read the evidence and the references. Then make one change that you can explain.\n"
)
FIRST_RATING, K = 1500.0, 32.0
_REFERENCE_SOLUTIONS, _REFERENCE_AGENTS = 4, 3
_MAX_GUIDANCE_CHARS = 4000
_FEWEST_RACES = 8


@dataclass(frozen=True, slots=True)
class Agent:
    """Guidance, with its record. The coding agent underneath never changes."""

    guidance: str
    rating: float = FIRST_RATING
    log: str = "It has not raced yet."


@dataclass(frozen=True, slots=True)
class _Entry:
    turn: int
    race: int
    agent: int
    node: int


_ENTRY = Row[_Entry]("racer")


def rated(ratings: Mapping[int, float], scores: Sequence[tuple[int, float]]) -> dict[int, float]:
    """After one race. Every pair counts, from the ratings before it."""
    after = dict(ratings)
    for (a, score), (b, other) in permutations(scores, 2):
        expected = 1 / (1 + 10 ** ((ratings[b] - ratings[a]) / 400))
        won = 0.5 if score == other else float(score > other)
        after[a] += K * (won - expected) if a != b else 0
    return after


def agents(lab: Lab, before: float = math.inf) -> list[Agent]:
    """A fold over the races that began before that turn."""
    found = [Agent(FIRST_GUIDANCE)]
    entries = {row.turn: row for row in _ENTRY.all(lab.history.journal)}
    ordered = [entries[turn] for turn in sorted(entries) if entries[turn].race < before]
    for _, group in groupby(ordered, key=lambda row: row.race):
        race = [(row, *_result(lab, row)) for row in group]
        scores = [(row.agent, score) for row, score, _ in race]
        ratings = rated({n: found[n].rating for n, _ in scores}, scores)
        for row, _, log in race:
            agent = replace(found[row.agent], rating=ratings[row.agent], log=log)
            found[row.agent] = agent
            revised = lab.history.node(row.node).notes.get("guidance")
            if revised and all(revised != other.guidance for other in found):
                found.append(replace(agent, guidance=revised))
    return found


def by_rank(best_first: Sequence[T], most: int, rng: random.Random) -> list[T]:
    """Distinct ones, each rank e times less likely than the one above it."""
    left, drawn = list(enumerate(best_first)), list[T]()
    while left and len(drawn) < most:
        (place,) = rng.choices(range(len(left)), [math.exp(left[0][0] - rank) for rank, _ in left])
        drawn.append(left.pop(place)[1])
    return drawn


def select(turn: Turn) -> list[Candidate]:
    """The race's references. A racer starts from any one of them."""
    references = [member.candidate for member in _references(turn)]
    return turn.rng.sample(references, len(references))


def propose(turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]) -> Node:
    lab, known = turn.lab, agents(turn.lab, turn.first_of_round)
    # Of equals the newest comes first, or new guidance would seldom be tried.
    ranked = sorted(range(len(known)), key=lambda n: (-known[n].rating, -n))
    drawn = by_rank(ranked, turn.lanes + _REFERENCE_AGENTS, _shared(turn, "agents"))
    racing = drawn[: turn.lanes]
    own = racing[(turn.number - turn.first_of_round) % len(racing)]
    references = _references(turn)
    racer = Racer(lab, known[own], references)
    guidance = render(
        "eve.md",
        number=turn.number + 1,
        own=known[own],
        others=[known[n] for n in drawn[turn.lanes :]],
        references=[
            (
                m.score,
                m.candidate != parents[0] and population.shown_change(lab, parents[0], m.candidate),
            )
            for m in references
        ],
        workspace=WORKSPACE if racer.has_a_folder else None,
    )
    node = lab.propose(parents[0], evidence, guidance=guidance, proposer=racer).result()
    _ENTRY.add(lab.history.journal, _Entry(turn.number, turn.first_of_round, own, node.number))
    return node


class Racer:
    """Around the run's proposer: lays out a racer's workspace, and takes its guidance back out."""

    def __init__(self, lab: Lab, agent: Agent, references: Sequence[Member]) -> None:
        self._lab, self._proposer = lab, lab.proposer
        self._agent, self._references = agent, references
        self.name, self.batch_size = lab.proposer.name, lab.proposer.batch_size
        self.has_a_folder = not lab.adviser.has_model

    def __call__(self, brief: Brief) -> Proposal:
        agent, references = self._agent, self._references
        if not self.has_a_folder:
            proposal = self._proposer(brief)
            return self._with_guidance(proposal, self._revised(agent, brief))
        laid_out = {GUIDANCE_FILE: agent.guidance.encode()}
        for number, other in enumerate((member.candidate for member in references), 1):
            differing = (path for path in other.changed_from(brief.parent) if path in other.files)
            laid_out |= {f"{WORKSPACE}{number}/{path}.txt": other.files[path] for path in differing}
        proposal = self._proposer(replace(brief, parent=brief.parent.with_files(laid_out)))
        edited = proposal.candidate
        files = {
            path: data
            for path, data in edited.files.items()
            if path in brief.parent.files or not path.startswith(WORKSPACE)
        }
        edit = replace(proposal, candidate=Candidate(files, edited.executable.intersection(files)))
        guidance = edited.files.get(GUIDANCE_FILE, b"").decode(errors="replace")
        return self._with_guidance(edit, guidance)

    def _revised(self, agent: Agent, brief: Brief) -> str:
        """A model has no file to edit, so it is asked."""
        from evolution.programs.revising import ReviseGuidance

        adviser, inputs = self._lab.adviser, {"its_guidance": agent.guidance}
        try:
            return str(adviser.ask(ReviseGuidance, its_brief=brief.context, **inputs).guidance)
        except CallError as error:  # The edit is paid for, and stands without it.
            adviser.note(f"Some guidance was not revised: {error}")
            return ""

    def _with_guidance(self, proposal: Proposal, guidance: str) -> Proposal:
        kept = scrub(guidance)[:_MAX_GUIDANCE_CHARS] if guidance.strip() else None
        return replace(proposal, notes={**proposal.notes, "guidance": kept})


def _shared(turn: Turn, what: str) -> random.Random:
    return random.Random(f"{turn.lab.settings.seed}-race-{turn.first_of_round}-{what}")


def _references(turn: Turn) -> list[Member]:
    pool = population.parents_among(turn.lab, population.members(turn.lab))
    ranked = sorted(pool, key=lambda member: -member.score)
    return by_rank(ranked, _REFERENCE_SOLUTIONS, _shared(turn, "solutions"))


def _result(lab: Lab, entry: _Entry) -> tuple[float, str]:
    """An edit that was refused loses to any that was scored."""
    node = lab.history.node(entry.node)
    outcome = lab.history.outcomes.get(node.number)
    if not outcome or (score := outcome.notes.get("score")) is None:
        return (
            -1.0,
            f"Its last edit had no score{f': {node.refusal.detail}' if node.refusal else ''}.",
        )
    start = population.val_score(lab, lab.history.candidate(node.parents[0])) or 0.0
    return score, f"Its last edit took the score from {start:.4g} to {score:.4g}."


EVE = replace(
    population.ARCHIVE,
    select=select,
    propose=propose,
    schedules=("rounds",),
    lanes=lambda lab: max(2, min(lab.settings.workers, lab.settings.iterations // _FEWEST_RACES)),
)


METHOD = Method(
    name="eve",
    summary="EvE: agents race from the same references, and their guidance evolves by Elo.",
    search=EVE,
    extra_calls=1,
    rollouts=population.rollouts,
    repairs=population.REPAIRS,
)
