"""What writes the edits: a model, the user's command, or failing cases as worked examples."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, Protocol, runtime_checkable

from evolution.agents.coding.roles import CodingProposer
from evolution.agents.command import UserCommand
from evolution.core.constraints import copies_a_case, is_quotable
from evolution.domain.candidate import Candidate, Target
from evolution.domain.errors import CutOffError, TooLongError
from evolution.domain.settings import CODING_AGENTS
from evolution.programs.asking import UnusableAnswer, ask
from evolution.search.brief import MAX_FIELD_CHARS, Brief, NoCandidate, Proposal, Proposer
from evolution.search.room import room_left
from evolution.session import Session
from evolution.system.folders import case_files, read_candidate, scratch_folder, write_candidate
from evolution.text.lines import shorten, split_lines
from evolution.text.markdown import EXAMPLES_HEADING, split_examples
from evolution.text.revisions import read_account
from evolution.text.secrets import find_secrets, scrub

PROPOSAL_TIMEOUT_SECONDS = 1800
_PRIVATE_FILE = re.compile(r"(^|/)\.|secret|credential|token|\.(env|pem|key)$", re.IGNORECASE)
"""An installed skill may keep a login beside its scripts, in a form that no pattern knows."""
_MAX_NOTE_CHARS = {"title": 100, "wrong": 400, "why": 400}


@runtime_checkable
class Supported(Protocol):
    """A target whose agent can read other files beside the main text."""

    def supporting(self, candidate: Candidate) -> dict[str, str]:
        """The text of each, by path. Those that may change are parts too, under that name."""


def chosen_proposer(session: Session, target: Target, *, fixes_code: bool = False) -> Proposer:
    settings, origin = session.settings, target.origin
    if settings.proposer == "examples" and not settings.proposer_cmd:
        return ExamplesProposer(target)
    # The holdout may lie beside the text, and must not be handed over with it.
    hidden = case_files(target.base.files, origin.root / origin.prefix, settings)
    timeout = max(settings.timeout, PROPOSAL_TIMEOUT_SECONDS)
    if settings.proposer in CODING_AGENTS:
        agent = CodingProposer(session, timeout)
        return CommandProposer(agent.name, agent, target, hidden)
    if command := settings.proposer_cmd:
        run = UserCommand("--proposer-cmd", command, "proposer", session, timeout)
        return CommandProposer(f"command: {shorten(scrub(command), 200)}", run, target, hidden)
    from evolution.programs.revising import CodeFixer, Reviser

    program, model = CodeFixer() if fixes_code else Reviser(), session.models["proposer"]
    write = partial(ask, model, program, max_tokens=session.models.longest_proposal())
    return ModelProposer(model.endpoint.model, write, target, hidden)


@dataclass
class ModelProposer:
    """Reflects on the traces and feedback, then revises the parts that it holds to blame."""

    name: str
    write: Callable[..., Any]
    """Runs a `Reviser`."""
    target: Target
    hidden: Collection[str]
    batch_size = 6

    def __call__(self, brief: Brief) -> Proposal:
        target, max_chars = self.target, MAX_FIELD_CHARS
        beside = target.supporting(brief.parent) if isinstance(target, Supported) else {}
        main = brief.rng.choice([p for p in brief.parts if p not in beside] or brief.parts)
        while True:
            try:
                written = self.write(**self._inputs(brief, main, beside, max_chars))
            except TooLongError:
                if max_chars < 200:
                    raise
                max_chars //= 4
            except (CutOffError, UnusableAnswer) as error:
                raise NoCandidate(str(error)) from None
            else:
                edited = target.with_parts(brief.parent, written.changes)
                return Proposal(edited, account_of(written, brief))

    def _inputs(
        self, brief: Brief, main: str, beside: Mapping[str, str], max_chars: int
    ) -> dict[str, object]:
        parts, room = self.target.parts(brief.parent), 12 * max_chars
        evidence = [item.as_json(max_chars) for item in brief.evidence]
        others = {**beside, **{name: parts[name] for name in brief.parts}}
        texts, frozen = {main: parts[main]}, dict[str, str]()
        left_out, traces = [], str(evidence)
        # Where not all fit: what the agent opened, then what the main text sends it to.
        for name in sorted(others, key=lambda n: (n not in traces, n not in parts[main])):
            if name == main or name in self.hidden:
                continue
            if len(others[name]) > room or (name not in parts and _PRIVATE_FILE.search(name)):
                left_out.append(name)
            else:
                (texts if name in brief.parts else frozen)[name] = others[name]
                room -= len(others[name])
        return {
            "brief": brief.context + room_left(self.target, brief.parent, list(texts)),
            "evidence": evidence,
            "texts": texts,
            "frozen": frozen,
            "left_out": left_out,
            "is_named": len(parts) > 1,
            "may_add": self.target.traits.main_part is not None,
        }


def account_of(said: Mapping[str, str], brief: Brief) -> dict[str, str]:
    """A proposer's own words on its edit. They will be published, so none may be private."""
    private = [item.case for item in brief.evidence if item.case.source == "sessiondb"]
    notes = {name: " ".join(scrub(said.get(name, "")).split()) for name in _MAX_NOTE_CHARS}
    return {
        name: textwrap.shorten(note, _MAX_NOTE_CHARS[name], placeholder="…")
        for name, note in notes.items()
        if note and not copies_a_case(note, private)
    }


@dataclass
class CommandProposer:
    name: str
    run: UserCommand | CodingProposer
    target: Target
    hidden: Collection[str]
    batch_size = 6

    def __call__(self, brief: Brief) -> Proposal:
        with scratch_folder() as folder, scratch_folder() as beside:
            hidden = {k: v for k, v in brief.parent.files.items() if k in self.hidden}
            write_candidate(brief.parent.without(hidden), folder)
            evidence, context = beside / "evidence.json", beside / "context.md"
            shown = [item.as_json() for item in brief.evidence]
            evidence.write_text(json.dumps(shown, indent=1), encoding="utf-8")
            parts = [part for part in brief.parts if part not in hidden]
            room = room_left(self.target, brief.parent, parts)
            context.write_text(brief.context + room, encoding="utf-8")
            variables = {
                "EVOLVE_CANDIDATE": str(folder),
                "EVOLVE_EVIDENCE": str(evidence),
                "EVOLVE_CONTEXT": str(context),
            }
            printed = self.run(folder, "", variables).text
            edited = read_candidate(folder)
            executable = edited.executable | brief.parent.executable.intersection(hidden)
            edited = replace(edited.with_files(hidden), executable=executable)
            texts = self.target.parts(brief.parent).values()
            account = account_of(read_account(printed, *texts), brief)
            return Proposal(self.target.adopt(brief.parent, edited), account)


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
            if (
                item.rollout.passed
                or case.expected is None
                or case.files
                or case.has_world
                or case.follow_ups
                or not is_quotable(case)
            ):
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
