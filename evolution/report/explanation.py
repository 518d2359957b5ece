"""A change in plain words: what it is, what went wrong, why it helps, and one case to show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from evolution.core.assertions import command_lines
from evolution.core.constraints import PastedCases, edited_parts
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.rollout import Rollout
from evolution.report.findings import Findings, Variant
from evolution.text.lines import count, shorten
from evolution.text.personal import redactor

_TITLE_CHARS, _SENTENCE_CHARS, _SHOWN_CHARS, _SHOWN_CALLS = 70, 400, 700, 8
_MOST_EDITS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    """A training case. Held-out ones stay unseen, and those from history are private."""

    request: str
    before: str
    feedback: str
    after: str
    after_edit: int | None
    """The edit after which it ran, if it did not run again on the final text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    title: str
    wrong: str | None
    why: str | None
    effect: str | None = None
    """What was measured, for a proposer that gave no reason."""
    is_trimmed: bool = False
    """The proposer's words are about more than the change still holds."""
    example: Example | None


def explanation_of(findings: Findings) -> Explanation | None:
    """In the proposer's words, for the edits that the change holds. None without a change."""
    if not findings.course.optimizer or findings.best == findings.target.base:
        return None
    held = _still_held(findings)
    said = [findings.course.words.get(variant.number, {}) for variant in held]
    final = _changed(findings, findings.best)
    versions = (findings.course.candidates[variant.id or ""] for variant in held)
    titles, wrong, why = (_fit_to_show(findings, said, key) for key in ("title", "wrong", "why"))
    joined = list(accumulate((title.rstrip(".") for title in titles), "{}; {}".format))
    fitting = [title for title in joined if len(title) <= _TITLE_CHARS] or joined[:1]
    title = fitting[-1] if fitting else _from_the_diff(findings)
    return Explanation(
        title=title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1].rstrip()}…",
        wrong=" ".join(wrong) or _failures(findings),
        why=" ".join(why) or None,
        effect=None if why or findings.rows else _effect(findings),
        is_trimmed=any(_changed(findings, version) - final for version in versions),
        example=None if findings.rows else next(_examples(findings), None),
    )


def _still_held(findings: Findings) -> list[Variant]:
    """Merging and pruning can leave nothing of an edit that the finalist was built on."""
    versions = findings.course.candidates
    ancestry, unclaimed, held = findings.ancestry(), _changed(findings, findings.best), []
    for variant in ancestry:
        if findings.course.words.get(variant.number) and (
            own := _changed(findings, versions[variant.id or ""]) & unclaimed
        ):
            held.append(variant)
            unclaimed -= own
    return held or ancestry


def _changed(findings: Findings, version: Candidate) -> set[tuple[str, str]]:
    """The lines that it adds to the base or takes from it, by part."""
    return {
        (part, line)
        for part, old, new in edited_parts(findings.target, version)
        for line in set(old.split("\n")) ^ set(new.split("\n"))
        if line.strip()
    }


def _fit_to_show(findings: Findings, said: Sequence[Mapping[str, str]], key: str) -> list[str]:
    texts = list(dict.fromkeys(" ".join(words[key].split()) for words in said if words.get(key)))
    if private := [case for case in findings.dataset.cases if case.source == "sessiondb"]:
        pasted, redact = PastedCases(findings.target, private), redactor(texts)
        texts = [redact(text) for text in texts if not pasted.are_in(text)]
    return [shorten(text, _SENTENCE_CHARS) for text in texts[:_MOST_EDITS]]


def _from_the_diff(findings: Findings) -> str:
    added, removed = list[str](), list[str]()
    for _, old, new in edited_parts(findings.target, findings.best):
        before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
        known, kept = set(before), set(after)
        added += (line for line in after if line and line not in known and line[0] != "#")
        removed += (line for line in before if line and line not in kept)
    if not added:
        return f"remove {count(len(removed), 'line')}" if removed else "rearrange it"
    more = f"{count(len(added), 'line')}, from " if len(added) > 1 else ""
    return f'{"write" if removed else "add"} {more}"{added[0].lstrip("-* ")}"'


def _failures(findings: Findings) -> str | None:
    base, known = findings.target.base, findings.evaluator.known
    tried = [rollouts for case in findings.dataset.train if (rollouts := known(base, case))]
    failed = sum(not all(rollout.passed for rollout in rollouts) for rollouts in tried)
    if findings.rows or not failed:
        return None
    return f"The original failed {failed} of the {count(len(tried), 'training case')} that it ran."


def _effect(findings: Findings) -> str | None:
    known, practice = findings.evaluator.known, findings.dataset.train + findings.dataset.val
    failed = (c for c in practice if not all(r.passed for r in known(findings.target.base, c)))
    again = [rollouts for case in failed if (rollouts := known(findings.best, case))]
    if not (mended := sum(all(r.passed for r in rollouts) for rollouts in again)):
        return None
    return f"It passes {mended} of the {count(len(again), 'failed case')} that the search retried."


def _examples(findings: Findings) -> Iterator[Example]:
    """Of the final text first, and then of the edits that it holds, newest first."""
    base, known = findings.target.base, findings.evaluator.known
    steps = [(v.number, findings.course.candidates[v.id or ""]) for v in findings.ancestry()]
    for number, version in [(None, findings.best), *reversed(steps)]:
        for case in findings.dataset.train:
            failed = [rollout for rollout in known(base, case) if not rollout.passed]
            old = min(failed, key=_score, default=None)
            new = max(known(version, case), key=_score, default=None)
            if old and new and _score(new) > _score(old) and case.source != "sessiondb":
                yield _example(case, old, new, number)


def _example(case: Case, old: Rollout, new: Rollout, number: int | None) -> Example:
    return Example(
        request=shorten("\nThen: ".join([case.task_input, *case.follow_ups]), _SHOWN_CHARS),
        before=_shown(old),
        feedback=shorten(old.feedback, _SENTENCE_CHARS),
        after=_shown(new),
        after_edit=number,
    )


def _shown(rollout: Rollout) -> str:
    """Its deeds too, as they may be all that differs. An agent's last ones mostly decide."""
    reply = rollout.reply
    calls = [f"$ {c.command}" if c.command else f"[called {c.name}]" for c in reply.tool_calls]
    calls = calls or [f"$ {line}" for line in command_lines(reply)]
    files = [f"[{file.change} {file.path}]" for file in reply.files]
    deeds = (shorten(deed, 160) for deed in calls[-_SHOWN_CALLS:] + files[:_SHOWN_CALLS])
    return "\n".join([*deeds, shorten(reply.text, _SHOWN_CHARS)]).strip()


def _score(rollout: Rollout) -> float:
    return rollout.score or 0.0
