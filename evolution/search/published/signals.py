"""What DarwinX's proposer learns from: a signal for each case, and a shared memory."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, fingerprint
from evolution.domain.rollout import Rollout
from evolution.search.brief import Evidence
from evolution.search.lab import Lab
from evolution.search.loop import Turn
from evolution.search.published import sampling
from evolution.search.published.recipe import Recipe, edit_of, section, text_of
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.secrets import scrub

REPEATS = 3
_AIMS, _REMEMBERED = 2, 6


def two_failures(turn: Turn, parent: Candidate) -> list[Evidence] | None:
    """Each several times. Rollouts that went alike are shown once."""
    shown = {
        (item.case.key, item.rollout.score, item.rollout.reply.text): item
        for failed in islice(sampling.failures(turn, parent), _AIMS)
        for item in sampling.repeated(turn, parent, failed.case, REPEATS)
    }
    return list(shown.values()) or None


def _signals_and_memory(
    turn: Turn, parents: Sequence[Candidate], evidence: Sequence[Evidence]
) -> str:
    lab, signals = turn.lab, []
    for number, case in enumerate({item.case.key: item.case for item in evidence}.values(), 1):
        if any(item.rollout.passed for item in evidence if item.case == case):
            signal = "it passes at times. Contrast the passing rollouts with the failing ones."
        elif solution := _teacher_success(lab, parents[0], case):
            signal = f"a teacher solved it. Distil its approach.\n{fenced(solution)}"
        else:
            signal = "it always fails. Diagnose the ability that is missing."
        signals.append(f"Request {number}: {signal}")
    return section("Signals", signals) + _memory(lab)


def _memory(lab: Lab) -> str:
    training = {case.key for case in lab.train}
    failed = [r for r in list(lab.evaluator.log) if r.case_key in training and not r.passed]
    modes = ", ".join(f"{mode} ({n})" for mode, n in Counter(map(_mode, failed)).most_common(3))
    judged = [(node, outcome) for node, outcome in lab.history.settled if "loss" in outcome.notes]
    items = [
        f"{'Worked' if outcome.notes.get('confirmed') else 'Failed'}, {outcome.reason}:\n"
        + edit_of(lab, node)
        for node, outcome in judged[-_REMEMBERED:]
    ]
    return section("Shared memory", [f"The commonest failures: {modes}.", *items])


def _mode(rollout: Rollout) -> str:
    if any(call.error for call in rollout.reply.tool_calls):
        return "a tool call failed"
    if not rollout.reply.text.strip():
        return "no reply"
    return "partly right" if rollout.score else "a wrong reply"


def _teacher_success(lab: Lab, parent: Candidate, case: Case) -> str | None:
    """The proposer's model tries the case without its answer. It has no tools and no files."""
    needs_an_agent = (
        case.files
        or case.check
        or case.needs_tools
        or case.follow_ups
        or case.expected_tool
        or case.should_trigger is not None
    )
    if needs_an_agent or not lab.adviser.has_model or not (case.expected or case.expected_behavior):
        return None

    from evolution.programs.advising import REPLY_MARK, Attempt

    def inputs(max_chars: int) -> dict[str, str]:
        request = shorten(scrub(case.task_input), max_chars)
        return {"rules": text_of(lab, parent, max_chars), "request": request}

    key = fingerprint("teacher", case.key)
    solution = lab.adviser.thought(key, Attempt, inputs)
    reply = solution.rpartition(REPLY_MARK)[2].strip()
    return solution if lab.adviser.is_right(key, case, reply) else None


RECIPE = Recipe(
    edit="Add a general ability, not a patch for these requests. Keep all that works today.",
    shows=_signals_and_memory,
)
