"""The eval.yaml of dotnet/skills: `scenarios`."""

from collections.abc import Iterator
from pathlib import Path

from evolution.cases.formats.draft import Draft, Fields, Suite, is_true, listed, section, sections
from evolution.cases.values import as_text

_KNOWN = (
    "name prompt setup assertions rubric timeout expect_tools reject_tools max_turns max_tokens "
    "expect_activation"
)


def fits(row: Fields) -> bool:
    return isinstance(row.get("scenarios"), list)


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    for number, scenario in enumerate(sections(row["scenarios"], "scenarios"), 1):
        fields = {"task_input": scenario.get("prompt"), "id": scenario.get("name")}
        fields["should_trigger"] = scenario.get("expect_activation")
        draft = Draft(suite, fields, f"scenario {number}", listed(scenario.get("rubric")))
        for assertion in sections(scenario.get("assertions"), "assertions"):
            _assertion(draft, assertion)
        for name in ("expect_tools", "reject_tools"):
            for tool in listed(scenario.get(name)):
                if tool == "bash":
                    draft.must("ran", "*", negated=name == "reject_tools")
                else:
                    draft.cannot(f"{name}: {tool}")
        for limit in filter(scenario.get, ("max_turns", "max_tokens")):
            draft.cannot(limit)
        _setup(draft, section(scenario.get("setup"), "setup"))
        draft.keep_rest(scenario, _KNOWN.split())
        yield draft


def _assertion(draft: Draft, given: Fields) -> None:
    type_ = str(given.get("type"))
    negated, path = "_not_" in type_, given.get("path")
    match type_.replace("_not_", "_"):
        case "output_contains":
            draft.must("icontains", given.get("value"), negated=negated)
        case "output_matches":
            draft.must_match(given.get("pattern"), "i", negated=negated)
        case "file_exists":
            draft.must("file-exists", path=path, negated=negated)
        case "file_contains" if path:
            draft.must("contains", given.get("value"), path, negated=negated)
        case "exit_success":  # It asks only for a reply.
            draft.must_match(r"\S")
        case _:
            draft.cannot(type_)


def _setup(draft: Draft, setup: Fields) -> None:
    suite = draft.suite
    if is_true(setup.get("copy_test_files")):
        draft.lay("", suite.folder)
    for file in sections(setup.get("files"), "setup.files"):
        name = as_text("setup.files.path", file.get("path") or "")
        if file.get("source") and not file.get("content"):
            draft.lay(name, suite.find(file["source"], *_skill_folders(suite.folder)))
        else:
            draft.files[name] = file.get("content")
    draft.steps += listed(setup.get("commands"))
    draft.without(setup, *setup.keys() - {"copy_test_files", "files", "commands"})


def _skill_folders(folder: Path) -> list[Path]:
    """A source is relative to the skill, whose evals are in tests/PLUGIN/SKILL or in itself."""
    plugin = folder.parent
    apart = plugin.parent.parent / "plugins" / plugin.name / "skills" / folder.name
    return [apart, folder.parent, folder]
