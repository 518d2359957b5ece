"""The skill that a run works on, where its name has moved or it has two copies."""

from pathlib import Path

from evolution.agents.hermes.home import skill_folders
from evolution.domain.progress import Note
from evolution.skills.find import (
    MergedSkill,
    Skill,
    checked_out_copy,
    differs,
    find_skill,
    installed_copy,
)


def skill_to_evolve(
    name_or_path: str, repo: Path | None, note: Note, *, as_installed: bool = True
) -> tuple[Skill, MergedSkill | None]:
    """With what became of the named skill, if it was merged into this one.

    What is said names folders of the user's machine, so it is not for a pull request.
    """
    try:
        skill, move = find_skill(name_or_path, repo, as_installed=as_installed), None
    except MergedSkill as merged:
        skill, move = merged.umbrella, merged
        note(f"{merged.move} The run works on {skill.name}.")
    if any(place in skill.path.parents for place in skill_folders()):
        if (twin := checked_out_copy(skill)) and differs(skill, twin):
            note(
                f"The installed copy of {skill.name} differs from the checkout's. The run uses the "
                f"installed one, which Hermes loads, and a change is for {skill.path.parent}. For "
                f"a branch in the checkout, name {twin.path.parent} instead."
            )
    elif (twin := installed_copy(skill)) and differs(skill, twin):
        note(
            f"The installed copy of {skill.name} differs from this one. The run uses "
            f"{skill.path.parent}, and a change lands there. Hermes loads "
            f"{twin.path.parent}: to change that copy, name it instead."
        )
    return skill, move
