"""Which models are called, and what runs a case."""

from dataclasses import dataclass

from evolution.domain.settings.flag import flag


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    eval_model: str | None = flag(
        None, "The agent's model, as DSPy names it (openai/NAME), or `local`.", metavar="MODEL"
    )
    optimizer_model: str | None = flag(
        None, "The model that writes edits. Default: the agent's.", metavar="MODEL"
    )
    judge_model: str | None = flag(
        None, "The model that scores rubrics. Default: the agent's.", metavar="MODEL"
    )
    api_base: str | None = flag(None, "A chat-completions server for every model.", metavar="URL")
    eval_api_base: str | None = flag(None, "The server for the agent's model.", metavar="URL")
    optimizer_api_base: str | None = flag(None, "The server for the optimizer's.", metavar="URL")
    judge_api_base: str | None = flag(None, "The server for the judge's.", metavar="URL")
    temperature: float | None = flag(
        None, "For the agent's model. Default: the provider's own; 0 for `local`.", least=0, most=2
    )
    max_tokens: int = flag(4096, "The longest reply of the agent's model.", least=1)
    agent: str | None = flag(
        None,
        "What runs a case. Default for a skill or a prompt section: hermes where it is found. "
        "Otherwise dspy.",
        choices=["dspy", "hermes", "refine", "planner"],
    )
    toolsets: tuple[str, ...] = flag(
        (),
        "The agent's tools, or `none`. Default: file,terminal,skills for hermes; for dspy, "
        "file,terminal if the cases need tools.",
        metavar="NAMES",
    )
    max_turns: int = flag(20, "Most rounds of tool calls in one rollout.", least=1)
    hermes_python: str | None = flag(
        None, "The interpreter that has Hermes's dependencies. Default: found.", metavar="FILE"
    )
    allow_unsandboxed: bool = flag(
        False, "Where bubblewrap does not work, run what a model wrote without it."
    )
    allow_network: bool = flag(False, "Let the agent's tools reach the network from the sandbox.")
    agent_cmd: str | None = flag(None, "Your own agent, as a shell command.", metavar="CMD")
    transfer_model: str | None = flag(
        None, "Also measure a proven change with this as the agent's model.", metavar="MODEL"
    )
    transfer_dataset: str | None = flag(
        None, "Also measure a proven change on these other cases.", metavar="FILE_OR_DIR"
    )
