"""The same actions as MCP tools, for use from inside an agent."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

from evolution.domain.errors import EvolveError, InputError
from evolution.monitor.detached import Runner, evolve
from evolution.monitor.labels import command_for, request_for
from evolution.store import runs

_INSTRUCTIONS = (
    "Improves skills, tool descriptions and prompt sections, and proves the gain. Call plan, show "
    "the user its quote, and set user_said_yes only after the user has agreed in this conversation."
)


def build_server(flags: list[str]) -> MCPServer:
    """Models and commands come from `flags` and the settings file, never from the calling agent."""
    server, runner = MCPServer("evolution", instructions=_INSTRUCTIONS), Runner()
    reads, acts = _tools_of(server, read_only=True), _tools_of(server, read_only=False)

    @reads
    def doctor() -> str:
        """Check the models, keys, Hermes, git, GitHub and the sandbox, with the fix for each."""
        return evolve("doctor", *flags, may_fail=True)

    @reads
    def plan(
        target: str,
        objective: Literal["score", "shorter"] = "score",
        complaint: str | None = None,
        dataset_path: str | None = None,
        max_rollouts: int | None = None,
        max_cost: float | None = None,
    ) -> dict[str, Any]:
        """Quote a run's calls and cost, and the gain that it can prove. Spends nothing.

        `target` is a skill's name, `tools`, or a prompt section such as `prompt:MEMORY_GUIDANCE`.
        `complaint` is what a skill does wrong, in the user's words. Cases are written from it.
        """
        request = request_for(target)
        chosen = {"objective": objective, "dataset-path": dataset_path, "complaint": complaint}
        limits = {"max-rollouts": max_rollouts, "max-cost": max_cost}
        given = [
            f"--{flag}={value}" for flag, value in (chosen | limits).items() if value is not None
        ]
        return runner.plan(request.name, [*command_for(request), *flags, *given])

    @acts
    def start(plan_id: str, user_said_yes: bool = False) -> dict[str, Any]:
        """Start a quoted run in the background. This spends money: ask the user first."""
        _require(user_said_yes, "spend what the quote says")
        return runner.start(plan_id)

    @reads
    def status(out: str | None = None) -> list[dict[str, Any]]:
        """How far the run in the folder `out` has got. With no folder, the latest runs."""
        return [runner.status(runner.known(out))] if out else runs.all_runs()[-10:]

    @reads
    def show(out: str) -> str:
        """A finished run's verdict, scores and diff, as Markdown."""
        folder = runner.known(out)
        runs.result_in(folder)
        return (folder / "pull_request.md").read_text(encoding="utf-8")

    @acts
    def apply(out: str, user_said_yes: bool = False) -> str:
        """Install a proven result for a skill outside git, with a backup. Ask the user first."""
        _require(user_said_yes, "overwrite the skill with the diff that show gives")
        return evolve("apply", str(runner.known(out)))

    @acts
    def cancel(out: str) -> dict[str, Any]:
        """Stop a run. What it has paid for is kept."""
        return runner.cancel(runner.known(out))

    @acts
    def resume(out: str, user_said_yes: bool = False) -> dict[str, Any]:
        """Go on with a stopped run, within its limits. This spends money: ask the user first."""
        _require(user_said_yes, "spend the rest of the run's budget")
        return runner.resume(runner.known(out))

    return server


def _require(user_said_yes: bool, action: str) -> None:
    if not user_said_yes:
        raise InputError(
            f"Nothing was done. Ask the user whether to {action}. If they say yes, call again "
            "with user_said_yes=true."
        )


def _tools_of(server: MCPServer, *, read_only: bool) -> Callable[[Callable[..., Any]], None]:
    def register(tool: Callable[..., Any]) -> None:
        @functools.wraps(tool)
        def explained(**arguments: Any) -> Any:
            try:
                return tool(**arguments)
            except EvolveError as error:
                raise ToolError(str(error)) from None

        server.tool(annotations=ToolAnnotations(read_only_hint=read_only))(explained)

    return register
