"""The versions of one file or folder, whichever runs changed it and whatever else they changed."""

from dataclasses import dataclass
from pathlib import Path

from evolution.core.changes import versions
from evolution.core.changes.versions import State, Version
from evolution.domain.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class ResourceVersion:
    name: str
    number: int
    parent: int | None
    whole: Version
    """The target's version that holds this one."""
    files: tuple[str, ...]

    @property
    def state(self) -> State:
        return "rolled back" if set(self.files) <= set(self.whole.undone) else self.whole.state


def target_versions(label: str) -> list[ResourceVersion]:
    """A whole target, as one resource."""
    return [
        ResourceVersion(
            name=label, number=v.number, parent=v.parent, whole=v, files=tuple(v.run["files"])
        )
        for v in versions.refresh(label)
    ]


def resource_versions(path: str) -> list[ResourceVersion]:
    """`path` starts at the current folder or, failing that, at the top of a repository."""
    every = [version for label in versions.targets() for version in versions.versions_of(label)]
    place = Path(path).expanduser().resolve()
    if not any(_files_at(version, place) for version in every):
        places = {v.origin.root / path for v in every if _files_at(v, v.origin.root / path)}
        if len(places) > 1:
            listed = ", ".join(sorted(map(str, places)))
            raise InputError(f"{path} is in several repositories. Name one of: {listed}")
        place = next(iter(places), place)
    labels = {version.target for version in every if _files_at(version, place)}
    fresh = [version for label in labels for version in versions.refresh(label)]
    found: list[ResourceVersion] = []
    for whole in sorted(fresh, key=lambda version: version.run["at"]):
        if files := _files_at(whole, place):
            parent = max((v.number for v in found if _led_to(v, whole)), default=None)
            found.append(
                ResourceVersion(
                    name=path, number=len(found) + 1, parent=parent, whole=whole, files=files
                )
            )
    return found


def _files_at(version: Version, place: Path) -> tuple[str, ...]:
    top = version.origin.root / version.origin.prefix
    return tuple(name for name in version.run["files"] if (top / name).is_relative_to(place))


def _led_to(earlier: ResourceVersion, later: Version) -> bool:
    made = {earlier.whole.run["files"][name]["after"] for name in earlier.files} - {None}
    return any(sides["before"] in made for sides in later.run["files"].values())
