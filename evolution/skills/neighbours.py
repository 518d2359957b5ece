"""The skills among which an agent must choose."""

from dataclasses import dataclass
from pathlib import Path

from evolution.agents.hermes.home import disabled_skills, skill_folders
from evolution.domain.candidate import Candidate
from evolution.domain.errors import InputError
from evolution.domain.rollout import ToolCall
from evolution.skills.find import FILE_NAME, Skill, skills_below
from evolution.system.user_files import yaml_section

_CATEGORY_FILE = "DESCRIPTION.md"
_LOADERS = ("skill_view", "Skill")


@dataclass(frozen=True, slots=True)
class SkillListing:
    """One skill among those that an agent is offered."""

    name: str
    path: str
    """Of the skill's folder, with its category."""
    neighbours: dict[str, Skill]
    """By such paths."""

    def folders(self) -> dict[str, Candidate]:
        """The neighbours, and what their categories say of themselves."""
        laid_out = {}
        for path, skill in self.neighbours.items():
            laid_out[path] = Candidate({FILE_NAME: skill.path.read_bytes()})
            about = skill.path.parent.parent / _CATEGORY_FILE
            if "/" in path and about.is_file():
                laid_out[path.rpartition("/")[0]] = Candidate({_CATEGORY_FILE: about.read_bytes()})
        return laid_out

    def is_loaded_by(self, call: ToolCall) -> bool:
        asked = str(call.arguments.get("name") or call.arguments.get("skill"))
        is_named = asked.replace(":", "/").rpartition("/")[2] in (self.name, Path(self.path).name)
        return call.name in _LOADERS and is_named and not call.arguments.get("file_path")


def listing_of(skill: Skill, in_hermes: bool) -> SkillListing:
    """The skills of its own collection and, in Hermes, those that the user has switched on."""
    folder = skill.path.parent
    root = next((p for p in folder.parents[:3] if p.name.endswith("skills")), None)
    found = [pair for place in skill_folders() for pair in _in(place)] if in_hermes else []
    if root and root.name == "optional-skills":  # Its siblings are not installed with it.
        found += _in(root.with_name("skills"))
    elif root:
        found += _in(root)
    else:
        beside = sorted(folder.parent.glob(f"*/{FILE_NAME}"))
        found += [(path.parent.name, Skill.at(path)) for path in beside]
    if not in_hermes:  # Hermes knows neither way of hiding a skill from the model.
        if why := _why_hidden(skill):
            raise InputError(
                f"The model is never offered {skill.name}, as it has {why}, so no description "
                "can help. Remove that, or evolve the skill's body."
            )
        found = [(place, other) for place, other in found if not _why_hidden(other)]
    path = folder.relative_to(root or folder.parent).as_posix()
    taken = {skill.name, *(disabled_skills() if in_hermes else ())}
    neighbours: dict[str, Skill] = {}
    for place, other in found:
        if other.name not in taken and place not in (path, ".", *neighbours):
            taken.add(other.name)
            neighbours[place] = other
    return SkillListing(skill.name, path, neighbours)


def _why_hidden(skill: Skill) -> str | None:
    if skill.fields.get("disable-model-invocation", "").lower() in ("true", "yes", "on"):
        return "`disable-model-invocation`"
    policy = yaml_section(skill.path.parent / "agents" / "openai.yaml", "policy")
    if policy.get("allow_implicit_invocation") is False:
        return "`allow_implicit_invocation: false` in agents/openai.yaml"
    return None


def _in(root: Path) -> list[tuple[str, Skill]]:
    return [(s.path.parent.relative_to(root).as_posix(), s) for s in skills_below(root)]
