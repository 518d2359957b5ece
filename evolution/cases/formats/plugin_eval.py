"""`claude plugin eval`: a folder for each case, with prompt.md or case.yaml, and graders/."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from evolution.cases.formats.draft import Draft, Fields, Suite, is_true, listed, section, sections
from evolution.cases.values import as_text
from evolution.text.frontmatter import Document
from evolution.text.nested import yaml_fault
from evolution.text.yaml_documents import YamlDocuments

CASE, PROMPT = "case.yaml", "prompt.md"
_KNOWN = (
    "schema_version name description tags plugins runs expected_outcome execution context graders "
    "model max_turns timeout_seconds allowed_tools append_system_prompt env prompt"
)
_PLAIN = re.compile(r"(?:[\w /=:@,-]|\\[./-])+")


def entry_of(folder: Path) -> Path | None:
    """The file that stands for the case in this folder, if it holds one."""
    if (folder / CASE).is_file():
        return folder / CASE
    return (
        folder / PROMPT if (folder / PROMPT).is_file() and (folder / "graders").is_dir() else None
    )


def fits(row: Fields) -> bool:
    return "execution" in row or ("schema_version" in row and "name" in row and "cases" not in row)


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    folder = suite.folder
    case = {**row, **section(row.get("execution"), "execution")}
    if (folder / PROMPT).is_file():
        head, body = _markdown(suite, folder / PROMPT)
        case |= {**head, "prompt": body or case.get("prompt")}
    draft = Draft(suite, {"task_input": case.get("prompt"), "id": case.get("name") or folder.name})
    graders = sections(case.get("graders"), "graders")
    for path in sorted(folder.glob("graders/*.md")):
        head, body = _markdown(suite, suite.find(path))
        graders.append({"pattern" if head.get("type") == "regex" else "criteria": body, **head})
    for grader in graders:
        _grader(draft, grader)
        if str(grader.get("weight", 1)) != "1":
            suite.unused["weight"] += 1
    context = section(case.get("context"), "context")
    for name in listed(context.get("add_dirs")):
        source = suite.find(name)
        draft.lay(str(name) if source.is_relative_to(folder) else source.name, source)
    if script := context.get("scaffold_script"):
        _scaffold(draft, suite.find(script))
    if context.get("history_file"):
        draft.left_out = "it starts inside a conversation"
    draft.without(case, "append_system_prompt", "env")
    draft.keep_rest(case, _KNOWN.split())
    yield draft


def _markdown(suite: Suite, path: Path) -> tuple[Fields, str]:
    document = Document.of(suite.text(path))
    head = document.head.rstrip().removesuffix("---")
    try:
        fields = next(iter(YamlDocuments(head).values), None)
    except yaml.YAMLError as error:
        line, cause = yaml_fault(error, head)
        raise ValueError(f"{path.name}, line {line}, is not valid YAML ({cause}).") from None
    return section(fields, path.name), document.body.strip()


def _scaffold(draft: Draft, script: Path) -> None:
    """It finds the files beside it through its own path, so it runs from where it is."""
    text = draft.suite.text(script)
    if re.search(r"BASH_SOURCE|\$\{?0\b", text):  # The comment keeps an edit from going unseen.
        noted = "".join(f"\n# {line}" for line in text.splitlines())
        draft.fields["setup"] = f"bash {shlex.quote(str(script))}{noted}"
    else:
        draft.fields["setup"] = f"bash -c {shlex.quote(text)}"


def _grader(draft: Draft, given: Fields) -> None:
    type_, target = given.get("type"), given.get("target") or given.get("focus") or "last_message"
    path = target.get("path") if isinstance(target, dict) else None
    how = given.get("match") or "contains"
    if type_ == "llm":  # Our judge is shown the tool calls and the files too.
        draft.must("rubric", given.get("criteria"), path)
    elif type_ == "regex" and not (path or target == "last_message"):
        draft.cannot(f"regex over {target}")
    elif type_ == "regex" and how in ("contains", "not_contains", "count:0"):
        flags = str(given.get("flags") or "")
        draft.must_match(given.get("pattern"), flags, path, negated=how != "contains")
    elif type_ == "file_exists":
        wanted = is_true(given.get("exists", True))
        draft.must("file-exists", path=given.get("path"), negated=not wanted)
    elif type_ == "tool_used":
        _tool_used(draft, given)
    else:
        draft.cannot(f"regex with {how}" if type_ == "regex" else type_)


def _tool_used(draft: Draft, given: Fields) -> None:
    tool, pattern = given.get("tool"), as_text("input_match", given.get("input_match") or "")
    bounds = str(given.get("min", 1)), str(given.get("max"))
    is_wanted = {("1", "None"): True, ("0", "0"): False}.get(bounds)
    if is_wanted is None:
        draft.cannot(f"tool_used: {tool}, counted")
    elif tool == "Skill" and _is_the_skill(draft.suite.folder, pattern):
        if draft.fields.setdefault("should_trigger", is_wanted) != is_wanted:
            del draft.fields["should_trigger"]
            draft.cannot("tool_used: Skill, for several skills")
    elif tool == "Bash" and (not pattern or _PLAIN.fullmatch(pattern)):
        words = pattern.replace("\\", "")
        draft.must("ran", f"*{words}*" if words else "*", negated=not is_wanted)
    else:
        draft.cannot(f"tool_used: {tool}")


def _is_the_skill(case: Path, pattern: str) -> bool:
    """In a plugin with several skills, the grader may be about another than the one that is run."""
    root = next((above.parent for above in case.parents if above.name == "evals"), case)
    found = [*root.glob("SKILL.md"), *root.glob("skills/*/SKILL.md")]
    if not (pattern and found):
        return True
    calls = (json.dumps({"skill": f"{root.name}:{path.parent.name}"}) for path in found)
    bare = (json.dumps({"skill": path.parent.name}) for path in found)
    with suppress(re.error):
        pairs = zip(calls, bare, strict=True)
        return all(any(re.search(pattern, call.replace(" ", "")) for call in p) for p in pairs)
    return False
