"""Everything that the user can set. Each field is a flag, and a key of the settings file."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError
from evolution.domain.price import read_prices

_EFFORT = {"choices": ["none", "minimal", "low", "medium", "high", "xhigh", "max"]}

MAX_SKILL_BYTES = 15_360

FOR_CASES_ONLY = (
    *("dataset_path", "eval_source", "cluster", "agent", "agent_cmd", "toolsets"),
    *("transfer_model", "transfer_dataset", "proposer=examples", "objective"),
)
"""The settings, or values of one, that a run without cases refuses."""

CODING_AGENTS = ("codex", "opencode", "claude")


def flag(default: Any, help: str, **more: Any) -> Any:
    """`more` may hold choices, least, most, metavar, also (other names), search_only,
    compare_only, and has_commas for a list whose values are not split at them."""
    return field(default=default, metadata={"help": help, **more})


def flag_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def check_value(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if value is None:
        return
    # Written with `not`, so that NaN fails too.
    if "least" in rules and not value >= rules["least"]:
        raise InputError(f"{name} is {value}. It must be at least {rules['least']}.")
    if "most" in rules and not value <= rules["most"]:
        raise InputError(f"{name} is {value}. It must be at most {rules['most']}.")
    for choice in value if isinstance(value, tuple) else [value]:
        if "choices" in rules and choice not in rules["choices"]:
            raise InputError(f"{name} is {choice!r}. Choose from: {', '.join(rules['choices'])}.")
        if isinstance(choice, str) and not choice.strip():
            raise InputError(f"{name} is empty. Give it a value, or leave it out.")


@dataclass(frozen=True)
class Flags:
    def __post_init__(self) -> None:
        for item in fields(self):
            check_value(flag_name(item.name), getattr(self, item.name), item.metadata)


@dataclass(frozen=True, kw_only=True)
class CaseSettings(Flags):
    eval_source: tuple[str, ...] = flag(
        (),
        "Where cases come from; give several to combine them. Default: your own, else synthetic.",
        choices=["synthetic", "sessiondb", "golden", "auto"],
    )
    dataset_path: str | None = flag(
        None,
        "Your cases: JSON Lines, JSON, CSV, YAML, Parquet or hf:OWNER/NAME.",
        metavar="FILE_OR_DIR",
    )


@dataclass(frozen=True, kw_only=True)
class AgentSettings(Flags):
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
    reasoning_effort: str | None = flag(
        None, "How hard the agent's model thinks. Default: the provider's own.", **_EFFORT
    )
    optimizer_reasoning_effort: str | None = flag(None, "The same for the optimizer's.", **_EFFORT)
    judge_reasoning_effort: str | None = flag(None, "The same for the judge's.", **_EFFORT)
    price: tuple[str, ...] = flag(
        (),
        "A model's price, in US dollars for a million tokens. May be repeated.",
        metavar="MODEL=IN,OUT[,CACHED]",
        has_commas=True,
    )
    max_tokens: int = flag(4096, "The longest reply of the agent's model.", least=1)
    agent: str | None = flag(
        None,
        "What runs a case. Default for a skill or a prompt section: hermes where it is found. "
        "Otherwise dspy.",
        choices=["dspy", "hermes", *CODING_AGENTS, "refine", "planner"],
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
    allow_unpriced_cmd: bool = flag(
        False, "Let --max-cost leave out an --agent-cmd that reports no cost."
    )
    transfer_model: str | None = flag(
        None, "Also measure a proven change with this as the agent's model.", metavar="MODEL"
    )
    transfer_dataset: str | None = flag(
        None, "Also measure a proven change on these other cases.", metavar="FILE_OR_DIR"
    )


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Flags):
    optimizer: str = flag(
        "gepa",
        "How the search goes. `evolve methods` lists the names.",
        metavar="NAME",
        search_only=True,
    )
    proposer: str = flag(
        "model",
        "What writes the edits. `examples` needs no model: it adds failing training cases.",
        choices=["model", "examples", *CODING_AGENTS],
        search_only=True,
    )
    proposer_cmd: str | None = flag(
        None, "Your own proposer, as a shell command.", metavar="CMD", search_only=True
    )
    objective: str = flag(
        "score",
        "A better score, or less text at a score that is no worse.",
        choices=["score", "shorter"],
    )
    iterations: int = flag(10, "Most proposals to try.", least=0, search_only=True)
    repairs: int | None = flag(
        None,
        "How often a proposal that a guardrail refused goes back. Default: the optimizer's own.",
        least=0,
        search_only=True,
    )
    schedule: str | None = flag(
        None,
        "How proposals overlap. With `serial`, a seed repeats a run. Default: the optimizer's own.",
        choices=["barrier-free", "rounds", "serial"],
        search_only=True,
    )

    max_rollouts: int | None = flag(
        None, "Hard limit on attempts at cases, proof and retries included.", least=1
    )
    max_cost: float | None = flag(
        None, "Hard limit in US dollars, proof included.", least=0, metavar="USD"
    )
    repeats: int | None = flag(
        None,
        "How often the proof runs each version on each case. Default: as needed, up to 3.",
        least=1,
    )
    timeout: float = flag(300.0, "The limit for one rollout.", least=0.01, metavar="SECONDS")
    margin: float = flag(0.05, "The loss that still counts as no worse.", least=0, most=1)
    fail_on: str = flag(
        "regressed",
        "With `unproven`, also exit 3 unless the new version is proven no worse than --margin.",
        choices=["regressed", "unproven"],
        compare_only=True,
    )
    workers: int = flag(4, "Most rollouts and proposals under way at once.", least=1)
    cluster: str | None = flag(
        None, "A Dask scheduler, whose workers run the agent.", metavar="ADDRESS"
    )


@dataclass(frozen=True, kw_only=True)
class GateSettings(Flags):
    max_bytes: int = flag(
        MAX_SKILL_BYTES,
        "The size limit of a SKILL.md, and of each Markdown file beside it.",
        least=1,
    )
    run_tests: bool = flag(False, "Run the tests that concern the change, on each finalist.")
    all_tests: bool = flag(False, "Run the whole suite, through the repository's own runner.")
    test_cmd: str | None = flag(None, "The test command. Implies --run-tests.", metavar="CMD")
    benchmark_gate: tuple[str, ...] = flag(
        (),
        "A benchmark that a finalist must not lose on: terminal, tblite-fast, tblite, yc-bench or "
        "a gate file. May be repeated. `none` drops the gates that a prompt change has by default.",
        metavar="NAME_OR_FILE",
    )


@dataclass(frozen=True, kw_only=True)
class Settings(GateSettings, SearchSettings, AgentSettings, CaseSettings):
    repo: Path | None = flag(
        None,
        "Where the target lives. Default: HERMES_AGENT_REPO, the usual Hermes places, then here.",
        also=["--hermes-repo"],
        metavar="DIR",
    )
    seed: int = flag(0, "Seeds the search. The split never depends on it.", least=0)
    out: Path | None = flag(
        None, "The run's folder. Default: a new one under EVOLUTION_HOME.", metavar="DIR"
    )
    open_pr: bool = flag(
        False, "Push the branch and open the pull request. Needs GITHUB_TOKEN.", search_only=True
    )
    dry_run: bool = flag(False, "Check the set-up and quote the run. Calls no model.")

    def __post_init__(self) -> None:
        super().__post_init__()
        read_prices(self.price)
        if self.agent and self.agent_cmd:
            raise InputError("--agent and --agent-cmd both name the agent. Give one of them.")
        if self.proposer_cmd and self.proposer != "model":
            raise InputError("--proposer and --proposer-cmd both name the proposer. Give one.")

    def to_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self), default=os.path.realpath)))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        paths = {item.name for item in fields(cls) if item.type == Path | None}
        values: dict[str, Any] = {k: Path(v) if v and k in paths else v for k, v in stored.items()}
        values |= {k: tuple(v) for k, v in stored.items() if isinstance(v, list)}
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class MonitorSettings(Flags):
    threshold: float = flag(
        1.0, "The least priority that starts a run: about the failures in four weeks.", least=0
    )
    weekly_runs: int = flag(1, "Most runs to start in seven days.", least=0)
    weekly_rollouts: int = flag(3000, "Most rollouts in seven days.", least=0)
    weekly_cost: float | None = flag(
        None, "Most US dollars in seven days, or `inf`.", least=0, metavar="USD"
    )
    default_weekly_cost: float | None = flag(
        None,
        "The same, where nothing sets --weekly-cost. A new schedule gives 10.",
        least=0,
        metavar="USD",
    )
    judge_history: bool = flag(False, "Also have the judge score each new use. This spends.")
    all_phases: bool = flag(False, "Start a phase though the earlier ones have proved nothing yet.")
    env_file: Path | None = flag(
        None, "Read keys from this file of NAME=value lines.", metavar="FILE"
    )
