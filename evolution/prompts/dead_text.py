"""Whether this install really sends a section, and what it sends in its place."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from evolution.agents.hermes.exchange import instructions_in
from evolution.agents.hermes.runner import Runner
from evolution.domain.errors import InputError
from evolution.prompts.find import Sections, offer, soul_path
from evolution.prompts.places import SOUL
from evolution.prompts.target import FIRST_SOUL, IDENTITY, SectionTarget
from evolution.system.folders import hermes_home
from evolution.text.nested import bounded_yaml

_MARK = "Evolution probe."


def require_sent(runner: Runner, sections: Sections, target: SectionTarget) -> str:
    """All that Hermes tells the model. It calls none, and a mark tells the section from a copy."""
    text = f"{target.original.strip()} {_MARK}"
    setup = target.hermes_setup(target.with_parts(target.base, {target.name: text}))
    sent = instructions_in(runner.first_request(replace(setup, shown=())))
    if all(passage in sent for passage in setup.shown):
        return sent
    if _MARK in sent:
        raise InputError(
            f"Hermes rewrites {target.name} before it sends it, so what is scored would not be "
            "what ships. Choose another section, or give your own agent with --agent-cmd."
        )
    others = [name for name in sections.successors(target.family) if name != target.name]
    live = [
        t.name for t in map(sections.target, others) if all(p in sent for p in t.passages(t.base))
    ]
    advice = (
        "It sends some sections only with certain tools (--toolsets), models (--eval-model) or "
        "settings. `evolve prompt --list` shows the others."
    )
    raise InputError(
        f"{target.name} is dead text here: Hermes does not send it to {runner.name.split(',')[0]} "
        f"with the toolsets {', '.join(target.toolsets) or 'none'}. "
        f"{offer(live) if live else advice}"
    )


def shadows(sections: Sections, target: SectionTarget) -> Iterator[str]:
    """What the user's own Hermes home puts in the section's place. Other installs still send it."""
    if target.name in (IDENTITY, FIRST_SOUL) and _has_soul():
        reach = "sub-agents and other runs without context files"
        yield (
            f"{target.name} is dead text in this install's conversations: {SOUL} replaces it. A "
            f"change reaches only {reach if target.name == IDENTITY else 'new installs'}. "
            f"{offer([SOUL])}"
        )
    elif target.name == IDENTITY and sections.has_first_soul():
        yield (
            f"{IDENTITY} is dead text in most conversations: on its first run Hermes writes "
            f"{SOUL}, which replaces it. {offer([FIRST_SOUL])}"
        )
    elif target.platform and _replaces_hint(target.platform):
        yield (
            f"{target.name} is dead text on this install: platform_hints.{target.platform}.replace "
            "in config.yaml takes its place. Remove that entry for a change to reach you."
        )


def _has_soul() -> bool:
    return soul_path().is_file() and bool(soul_path().read_bytes().strip())


def _replaces_hint(platform: str) -> bool:
    try:
        config = yaml.safe_load(bounded_yaml((hermes_home() / "config.yaml").read_bytes()))
        return bool(config["platform_hints"][platform]["replace"].strip())
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        return False
