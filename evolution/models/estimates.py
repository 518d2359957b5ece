"""What one rollout, one proposal and one written case should cost, known before any call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from evolution.domain.candidate import Target, text_bytes
from evolution.domain.case import Case
from evolution.domain.footprint import BYTES_PER_TOKEN, Footprint, footprint_of
from evolution.domain.price import Work
from evolution.domain.settings import CODING_AGENTS, Settings
from evolution.models.budget import Budget
from evolution.models.llm import Model
from evolution.models.roles import Models
from evolution.models.terms import Terms

# All in tokens. Pairs are what a call reads of its own instructions, and what it writes.
_FRAMING = 10, 2
_JUDGE = 160, 120
_PROPOSER = 450, 500
_WRITER = 800, 120
_WRITER_OF_WORLDS = 800, 400
"""These two write that much for each case."""
_TOOL_CALL, _TOOL_RESULT = 60, 300
_CHOICE = 20
_REASONING = {"none": 0, "minimal": 30, "low": 150, "medium": 500, "high": 1500}
_MOST_REASONING = 3000
_CASES_A_BATCH = 10
_CASES_AS_EVIDENCE = 6


@dataclass(frozen=True, slots=True, kw_only=True)
class UnitCosts:
    """The `_usd` figures are None where a price is not known."""

    agent: Work
    judge: Work
    """These two make one rollout, once the provider has cached its text."""
    new_text: Work
    """What the first rollout of each text costs more, to put it in that cache."""
    proposer: Work
    writer: Work
    case_judge: Work
    """These two make one written case."""

    @property
    def rollout_usd(self) -> float | None:
        return (self.agent + self.judge).cost_usd

    @property
    def proposal_usd(self) -> float | None:
        return (self.proposer + self.new_text).cost_usd

    @property
    def written_case_usd(self) -> float | None:
        return (self.writer + self.case_judge).cost_usd

    def by_role(self, rollouts: float, proposals: float) -> dict[str, Work]:
        """The roles that have any work in such a run, which starts from two texts."""
        texts = proposals + 2 if rollouts else 0
        roles = {
            "agent": self.agent * rollouts + self.new_text * texts,
            "judge": self.judge * rollouts,
            "proposer": self.proposer * proposals,
        }
        return {role: work for role, work in roles.items() if work.calls}


@dataclass(frozen=True, slots=True)
class _Typical:
    """A case's mean size in tokens. The defaults are those of a written one."""

    request: float = 60
    reply: float = 300
    rubric: float = 60
    judged_share: float = 1


def unit_costs(
    models: Models,
    settings: Settings,
    target: Target,
    agent: object = None,
    cases: Sequence[Case] = (),
    *,
    extra_calls: float = 0,
    has_worlds: bool = False,
) -> UnitCosts:
    """Without `cases`, they are taken to be written ones, with rubrics. Without an `agent`, it is
    taken to send the text alone. `extra_calls` go to the proposer's model for each proposal.
    `has_worlds` is of the cases that are to be written."""
    text, case = text_bytes(target, target.base) / BYTES_PER_TOKEN, _typical(cases)
    size = footprint_of(agent)
    if size.ends_at_tool_call:
        case = replace(case, reply=_CHOICE, judged_share=0)
    prompt = text if size.prompt_bytes is None else size.prompt_bytes / BYTES_PER_TOKEN
    prompt += size.tool_bytes / BYTES_PER_TOKEN
    is_ours = "agent" in models.in_use or not (agent or settings.agent_cmd)
    is_ours |= settings.agent in CODING_AGENTS and bool(settings.eval_model)
    own = models.terms("agent") if is_ours else None
    judge, steps = models.terms("judge"), (size.calls - 1) * (_TOOL_CALL + _TOOL_RESULT)
    to_judge = _JUDGE[0] + case.request + case.rubric
    evidence = _CASES_AS_EVIDENCE * (case.request + case.reply + _JUDGE[1] + 20 + steps / 4)
    edit = _call(
        models.terms("proposer"), _PROPOSER[0] + text + evidence, min(text + 60, _PROPOSER[1])
    )
    if settings.proposer_cmd or settings.proposer in CODING_AGENTS:
        edit, extra_calls = Work(1, None, None), 0
    elif settings.proposer != "model" or (agent and "proposer" not in models.in_use):
        edit = Work()
    to_writer, each_case = _WRITER_OF_WORLDS if has_worlds else _WRITER
    batch = _call(models.terms("writer"), to_writer + text, each_case * _CASES_A_BATCH)
    return UnitCosts(
        agent=_conversation(own, size, prompt, case) * size.conversations,
        judge=_call(judge, to_judge + case.reply + steps / 2, _JUDGE[1]) * case.judged_share
        + _call(judge, to_judge + text, _JUDGE[1]) * size.judgements,
        new_text=_first_time(own, prompt),
        proposer=edit * (1 + extra_calls),
        writer=batch * (1 / _CASES_A_BATCH),
        case_judge=_call(judge, to_judge, _JUDGE[1]) * case.judged_share,
    )


def foresee(budget: Budget, model: Model, calls: int, read_bytes: float, written: int) -> None:
    """For a dry run: count the calls that a real one would make here, as to write its cases."""
    budget.foresee(model.role, _call(model.terms, read_bytes / BYTES_PER_TOKEN, written) * calls)


def _typical(cases: Sequence[Case]) -> _Typical:
    if not cases:
        return _Typical()
    rubrics = [_tokens(rubric) for case in cases for rubric in case.rubrics]
    return _Typical(
        fmean(_tokens(case.task_input + "".join(case.files.values())) for case in cases),
        fmean(_tokens(case.expected) if case.expected else _Typical().reply for case in cases),
        fmean(rubrics or [0]),
        len(rubrics) / len(cases),
    )


def _conversation(terms: Terms | None, size: Footprint, prompt: float, case: _Typical) -> Work:
    """Each call reads all that came before it, which by then is in the cache."""
    work, seen, read = Work(), prompt, prompt + case.request + _FRAMING[0]
    if size.conversations > 1:
        read += case.reply  # Of the step before.
    calls = max(1, round(size.calls))
    for turn in range(1, calls + 1):
        written = case.reply + _FRAMING[1] if turn == calls else _TOOL_CALL
        work += _call(terms, read, written, seen)
        seen, read = read, read + _TOOL_CALL + _TOOL_RESULT
    return work


def _call(terms: Terms | None, read: float, written: float, seen: float = 0) -> Work:
    if terms is None:
        return Work(1, None, None)
    written += _REASONING.get(terms.effort or terms.usual_effort, _MOST_REASONING)
    cached, stored = (seen, read - seen) if terms.caches(seen) else (0, 0)
    cost = terms.price.of(read, written, cached, stored) if terms.price else None
    return Work(1, read + written, cost)


def _first_time(terms: Terms | None, prompt: float) -> Work:
    if not (terms and terms.price and terms.caches(prompt)):
        return Work()
    return Work(cost_usd=prompt * (terms.price.cache_write_usd - terms.price.cached_usd))


def _tokens(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN
