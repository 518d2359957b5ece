"""The settings that a check honours. The settings file may hold others, meant for a search."""

COMPARISON_FLAGS = (
    *("repo", "max_bytes", "fail_on", "margin", "repeats", "timeout", "workers", "seed"),
    *("max_rollouts", "max_cost", "price", "agent", "agent_cmd", "toolsets", "max_turns"),
    *("eval_model", "judge_model", "api_base", "eval_api_base", "judge_api_base"),
    *("temperature", "max_tokens", "reasoning_effort", "judge_reasoning_effort"),
    *("hermes_python", "allow_unsandboxed", "allow_network", "allow_unpriced_cmd"),
)
