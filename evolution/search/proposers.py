"""What writes the edits: a model, the user's command, or failing cases as worked examples."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

from evolution.agents.command import UserCommand
from evolution.core.constraints import is_quotable
from evolution.domain.candidate import Target
from evolution.domain.errors import CutOffError, TooLongError
from evolution.search.brief import MAX_FIELD_CHARS, Brief, NoCandidate, Proposal, Proposer
from evolution.search.templating import render
from evolution.session import Session
from evolution.system.folders import case_files, read_candidate, scratch_folder, write_candidate
from evolution.text.lines import shorten, split_lines
from evolution.text.markdown import EXAMPLES_HEADING, split_examples
from evolution.text.replies import Unreadable, read_revision
from evolution.text.secrets import find_secrets, scrub

PROPOSAL_TIMEOUT_SECONDS = 1800


def chosen_proposer(session: Session, target: Target) -> Proposer:
    if command := session.settings.proposer_cmd:
        return CommandProposer(command, session, target)
    if session.settings.proposer == "examples":
        return ExamplesProposer(target)
    return ModelProposer(session, target)


class ModelProposer:
    """Reflects on the traces and feedback, then revises one part."""

    batch_size = 6
    _WHOLE_TEXT_CHARS = 2000
    """A longer text is revised by edits, which cost less and cannot lose its tail."""

    def __init__(self, session: Session, target: Target) -> None:
        self._model, self._target = session.models["proposer"], target
        self.name = self._model.endpoint.model
        self._max_tokens = session.models.longest_proposal()

    def __call__(self, brief: Brief) -> Proposal:
        part = brief.rng.choice(brief.parts)
        old = self._target.parts(brief.parent)[part]
        try:
            new = read_revision(self._reply(brief, part, old), old)
        except Unreadable as error:
            raise NoCandidate(f"the reply is unusable: {error}") from None
        return Proposal(self._target.with_parts(brief.parent, {part: new}))

    def _reply(self, brief: Brief, part: str, old: str) -> str:
        max_chars = MAX_FIELD_CHARS
        while True:
            evidence = [item.as_json(max_chars) for item in brief.evidence]
            prompt = render(
                "revise.md",
                context=brief.context,
                evidence="\n".join(json.dumps(item, ensure_ascii=False) for item in evidence),
                part=part,
                several_parts=len(self._target.parts(brief.parent)) > 1,
                text=scrub(old),
                as_edits=len(old) > self._WHOLE_TEXT_CHARS,
            )
            try:
                answer = self._model.ask(prompt, max_tokens=self._max_tokens)
            except TooLongError:
                if max_chars < 200:
                    raise
                max_chars //= 4
                continue
            except CutOffError as error:
                raise NoCandidate(str(error)) from None
            if answer.cut_off:
                raise NoCandidate("the reply was cut off at the token limit")
            return answer.text


class CommandProposer:
    batch_size = 6

    def __init__(self, command: str, session: Session, target: Target) -> None:
        self.name = f"command: {shorten(scrub(command), 200)}"
        self._target, origin = target, target.origin
        self._cases = case_files(target.base.files, origin.root / origin.prefix, session.settings)
        timeout = max(session.settings.timeout, PROPOSAL_TIMEOUT_SECONDS)
        self._run = UserCommand("--proposer-cmd", command, "proposer", session, timeout)

    def __call__(self, brief: Brief) -> Proposal:
        with scratch_folder() as folder, scratch_folder() as beside:
            # The holdout may lie beside the text, and must not be handed over with it.
            hidden = {k: v for k, v in brief.parent.files.items() if k in self._cases}
            write_candidate(brief.parent.without(hidden), folder)
            evidence, context = beside / "evidence.json", beside / "context.md"
            shown = [item.as_json() for item in brief.evidence]
            evidence.write_text(json.dumps(shown, indent=1), encoding="utf-8")
            context.write_text(brief.context, encoding="utf-8")
            variables = {
                "EVOLVE_CANDIDATE": str(folder),
                "EVOLVE_EVIDENCE": str(evidence),
                "EVOLVE_CONTEXT": str(context),
            }
            self._run(folder, "", variables)
            edited = read_candidate(folder)
            executable = edited.executable | brief.parent.executable.intersection(hidden)
            edited = replace(edited.with_files(hidden), executable=executable)
            return Proposal(self._target.adopt(brief.parent, edited))


class ExamplesProposer:
    """Adds failing training cases under a marked heading. It needs no model, and writes no rule."""

    name = "worked examples (no model)"
    batch_size = 16
    _PER_EDIT = 4
    _MAX_CHARS = 400

    def __init__(self, target: Target) -> None:
        self._target = target

    def __call__(self, brief: Brief) -> Proposal:
        part = brief.parts[0]
        before, examples, after = split_examples(self._target.parts(brief.parent)[part])
        lines = self._new_lines(brief, examples)
        if not lines:
            raise NoCandidate("no failing case of yours has a short `expected` reply to show")
        if not examples:
            # A small model heeds what comes last, so a closing instruction is said again.
            closing = before.rstrip().rpartition("\n\n")[2]
            is_instruction = re.fullmatch(r"\w[^\n]{0,100}\.", closing) and not after
            examples = f"## {EXAMPLES_HEADING}\n" + (f"\n{closing}\n" if is_instruction else "")
            before = before.rstrip("\n") + "\n\n"
        held = split_lines(examples if examples.endswith("\n") else examples + "\n")
        last = max((n for n, line in enumerate(held) if " -> " in line), default=0)
        held[last + 1 : last + 1] = lines if last else ["\n", *lines]
        text = before + "".join(held) + after
        return Proposal(self._target.with_parts(brief.parent, {part: text}))

    def _new_lines(self, brief: Brief, examples: str) -> list[str]:
        """One for each answer in turn, starting with those that are missed most."""
        by_answer = defaultdict(list)
        for item in brief.evidence:
            case = item.case
            if item.rollout.passed or case.expected is None or case.files or not is_quotable(case):
                continue
            request = " ".join(case.task_input.split())
            if not request[0].isalnum():  # It must not start a heading, a fence or a comment.
                request = f'"{request}"'
            line = f"{request} -> {' '.join(case.expected.split())}\n"
            if len(line) <= self._MAX_CHARS and line not in examples and not find_secrets(line):
                by_answer[case.expected].append(line)
        by_turns = zip_longest(*sorted(by_answer.values(), key=len, reverse=True))
        return list(dict.fromkeys(line for turn in by_turns for line in turn if line))[
            : self._PER_EDIT
        ]
