"""Keep the candidate out of what a judge is shown, so that it cannot tell the arms apart."""

import json
import re
from collections.abc import Set
from dataclasses import replace

from evolution.core.trace import what_it_did
from evolution.domain.candidate import Candidate
from evolution.domain.rollout import SKILL_READER, Reply, ToolCall
from evolution.domain.world import FileChange

_SKILL_TOOLS = (SKILL_READER, "skill", "skill_view", "skills_list", "skill_manage")
_IN_A_SKILL = re.compile(r"SKILL\.md|EVOLVE_CANDIDATE|/skills/\S+\.md")
_LINE_END = re.compile(r"(\n|\\n)")
_LINE_NUMBER = re.compile(r"^\s*\d+[|:\t→]")
_SHORTEST_LINE, _MAX_FILE_BYTES = 16, 2**20


def account_for_a_judge(reply: Reply, candidate: Candidate) -> str:
    """What the agent did. Its reading of the skill is left out, and so is any copy of it."""
    if not (reply.tool_calls or reply.files):
        return what_it_did(reply)
    texts = [
        data.decode(errors="replace").strip()
        for data in candidate.files.values()
        if len(data) <= _MAX_FILE_BYTES
    ]
    lines = {line.strip() for text in texts for line in text.split("\n")}
    lines = {line for line in lines if len(line) >= _SHORTEST_LINE}
    lines |= {json.dumps(line, ensure_ascii=flag)[1:-1] for line in lines for flag in (True, False)}

    def without_a_copy(file: FileChange) -> FileChange:
        kept = file.text
        for text in texts:
            kept = kept.replace(text, "") if kept and len(text) >= _SHORTEST_LINE else kept
        # A template's lines belong in the file. A file of little else is a copy.
        is_a_copy = kept and len(_without(lines, kept)) < len(kept) // 5
        return replace(file, text=None if is_a_copy else kept)

    calls = (
        replace(call, result=call.result and _without(lines, call.result))
        for call in reply.tool_calls
        if not _reads_the_skill(call, candidate)
    )
    blinded = (replace(call, error=call.error and _without(lines, call.error)) for call in calls)
    files = map(without_a_copy, reply.files)
    return what_it_did(replace(reply, tool_calls=tuple(blinded), files=tuple(files)))


def _reads_the_skill(call: ToolCall, candidate: Candidate) -> bool:
    given = call.command or " ".join(str(v) for k, v in call.arguments.items() if "path" in k)
    is_a_skill = "SKILL.md" in candidate.files
    named = (name for name in candidate.files if "/" in name and name.endswith(".md"))
    return call.name.lower() in _SKILL_TOOLS or (
        is_a_skill and bool(_IN_A_SKILL.search(given) or any(name in given for name in named))
    )


def _without(lines: Set[str], text: str) -> str:
    pieces = _LINE_END.split(text)
    return "".join(p for p in pieces if _LINE_NUMBER.sub("", p).strip() not in lines)
