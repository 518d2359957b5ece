"""Never measure the sandbox: see whether the skill's commands work before more is paid for."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from evolution.agents.notices import only_reply
from evolution.core.evaluator import Evaluator
from evolution.core.reach import NO_ANSWER, Reach, words_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.progress import Note, Progress
from evolution.domain.rollout import Rollout
from evolution.domain.settings import Settings
from evolution.report.findings import Commands, Findings
from evolution.text.lines import count, shorten
from evolution.text.secrets import scrub

Repair = Callable[[Sequence[Case], Sequence[str]], Sequence[Case]]
"""Given the written cases, and the command lines that practice cases left unanswered, it returns
the same cases in the same order, with worlds that answer more."""

LOOKED_AT, REPAIRS, ENOUGH_ANSWERED = 6, 2, 0.9


@dataclass(frozen=True, slots=True)
class FirstLook:
    """Called once the baseline has its first rollouts. It runs more only if one was in want."""

    settings: Settings
    progress: Progress
    evaluator: Evaluator
    base: Candidate
    practice: Sequence[Case]
    """In the order in which the search will need them."""
    cases: Sequence[Case]
    repair: Repair | None = None

    def __call__(self) -> None:
        evaluator, first = self.evaluator, self.practice[:LOOKED_AT]
        if any(rollout.candidate_id != self.base.id for rollout in evaluator.log):
            return  # A resumed search has been let through before.
        named = words_of(self.base)
        is_blank = not any(r.reply.tool_calls or r.reply.stand_in_calls for r in evaluator.log)
        written = [case for case in self.cases if case.source == "synthetic"]
        may_need_repair = self.repair and written and not is_blank
        if not (may_need_repair or _reach(evaluator.log, named).unanswered):
            return
        rollouts = evaluator.measure(self.base, first)
        while self.repair and written and evaluator.fresh_starts < REPAIRS:
            reach = _reach(rollouts, named)
            if reach.answered >= ENOUGH_ANSWERED * reach.total:
                break
            self.progress.stage("Repairing the written cases")
            now = list(map(evaluator.as_run, written))
            mended = self.repair(now, list(dict.fromkeys(call.line for call in reach.unanswered)))
            if list(mended) == now:
                break
            evaluator.start_afresh({old.key: new for old, new in zip(written, mended, strict=True)})
            rollouts = evaluator.measure(self.base, first)
        if _is_stuck(rollouts, named):
            raise evaluator.give_up(_what_is_missing(self.settings, _reach(rollouts, named)))


def watch_a_comparison(
    settings: Settings, evaluator: Evaluator, arms: Sequence[Candidate], cases: int
) -> None:
    """Every case is the proof's, so this starts no rollout: it reads the first as they end."""
    named = words_of(*arms)

    def look() -> None:
        if len(rollouts := list(evaluator.log)) != 2 * min(cases, LOOKED_AT):
            return
        sides = ([r for r in rollouts if r.candidate_id == arm.id] for arm in arms)
        stuck = [_is_stuck(side, named) for side in sides if _reach(side, named).total]
        reach = _reach(rollouts, named)
        # That a version makes calls which the user's stand-ins refuse is a finding about it.
        is_the_machine = any(call.cause != NO_ANSWER for call in reach.unanswered)
        if all(stuck) and is_the_machine and 2 * sum(r.passed for r in rollouts) < len(rollouts):
            raise evaluator.give_up(_what_is_missing(settings, reach))

    evaluator.after_each = look


def count_commands(note: Note, findings: Findings) -> Findings:
    log = findings.evaluator.log
    if not any(r.reply.tool_calls or r.reply.stand_in_calls or r.reply.not_found for r in log):
        return findings
    reach = _reach(log, words_of(findings.target.base, findings.best))
    if not reach.total:
        return findings
    said = f"Of {count(reach.total, 'command')} in the rollouts, {len(reach.unanswered):,} went "
    said += f"unanswered{': ' * bool(reach.unanswered)}{'; '.join(reach.missing)}."
    findings = replace(findings, commands=Commands(reach.answered, len(reach.unanswered)))
    if reach.answered < ENOUGH_ANSWERED * reach.total:
        return findings.with_warnings(f"{said} The scores may say more of that than of the text.")
    note(said)
    return findings


def notice_one_reply(note: Note, findings: Findings) -> Findings:
    """A program that cannot work may say so in words that nothing here knows."""
    if reply := only_reply(findings.evaluator.log):
        said = shorten(" ".join(reply.split()), 300)
        note(f"The agent's only reply was: {said!r}")
        return findings.with_warnings(
            "The agent gave one and the same reply to every case. Check that it works at all."
        )
    return findings


def _reach(rollouts: Sequence[Rollout], named: Set[str]) -> Reach:
    return Reach.of((rollout.reply for rollout in rollouts), named)


def _is_stuck(rollouts: Sequence[Rollout], named: Set[str]) -> bool:
    """Most commands fail, and not in one odd case, nor in cases that pass regardless."""
    each = [(rollout, _reach([rollout], named)) for rollout in rollouts]
    failing = [r for r, reach in each if reach.unanswered and not r.passed]
    whole, trying = _reach(rollouts, named), sum(bool(reach.total) for _, reach in each)
    is_common = len(failing) >= min(2, len(rollouts)) and 2 * len(failing) > trying
    return is_common and len(whole.unanswered) > whole.answered


def _what_is_missing(settings: Settings, reach: Reach) -> InputError:
    lines = list(dict.fromkeys(shorten(" ".join(c.line.split()), 160) for c in reach.unanswered))
    network = "" if settings.allow_network else ", or give --allow-network"
    return InputError(
        scrub(
            f"{len(reach.unanswered)} of the skill's first {count(reach.total, 'command')} could "
            f"not work: {'; '.join(reach.missing)}. Scores would measure that, and not the skill."
            + "".join(f"\n  {line}" for line in lines[:5])
            + "\nGive the cases a `setup` that makes what they need, and `commands` that answer "
            f'such calls, like [{{"match": "{reach.unanswered[0].program} *", "stdout": "..."}}]. '
            f"Or install what is missing{network}."
        )
    )
