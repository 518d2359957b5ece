"""Give an agent the results that a real session recorded, where it makes the same calls."""

import glob
import json
import shutil
from collections.abc import Iterator, Sequence

from evolution.domain.rollout import ToolCall
from evolution.domain.world import Recorded, StandIn
from evolution.text.shell import program_of, simple_commands

_REACH_OUTSIDE = ("gh", "glab", "curl", "wget", "ssh", "aws", "gcloud", "az", "kubectl", "docker")


def replayed(recorded: Sequence[Recorded], call: ToolCall) -> str | None:
    """Agents name their shells differently, so a command is known by its words alone."""
    for item in recorded:
        made = ToolCall(item.tool, item.arguments)
        if call.command and made.command:
            if call.command.split() == made.command.split():
                return item.result
        elif (made.name, dict(made.arguments)) == (call.name, dict(call.arguments)):
            return item.result
    return None


def stand_ins_for(recorded: Sequence[Recorded]) -> Iterator[StandIn]:
    """For an agent whose tools we do not run: the lone commands that could not work here."""
    for item in recorded:
        commands = list(simple_commands(ToolCall(item.tool, item.arguments).command or ""))
        commands = [command for command in commands if program_of(command) != "cd"]
        program = program_of(commands[0]) if len(commands) == 1 else ""
        is_a_name = program.replace("-", "_").isidentifier()
        if program in _REACH_OUTSIDE or (is_a_name and not shutil.which(program)):
            output, status = shell_result(item.result)
            yield StandIn(glob.escape(commands[0]), output, "", status)


def shell_result(result: str) -> tuple[str, int]:
    """What a command printed, and its status. Hermes wraps the two in JSON."""
    try:
        fields = json.JSONDecoder().raw_decode(result.lstrip())[0]
        return str(fields["output"]), int(fields["exit_code"]) % 256
    except (ValueError, TypeError, KeyError, RecursionError):
        return result, 0
