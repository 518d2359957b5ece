"""promptfoo's configuration, its lists of tests and its CSV."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from evolution.cases.formats import promptfoo_asserts as asserts
from evolution.cases.formats.draft import Draft, Fields, Suite, is_true, listed, section, sections
from evolution.cases.formats.inspect_ai import request_in
from evolution.cases.formats.promptfoo_asserts import FILE, PROGRAM, rendered
from evolution.cases.tables import read_rows
from evolution.cases.values import as_text
from evolution.text.nested import bounded_json

MAX_COMBINATIONS = 1000
_CONFIG = ("prompts", "providers", "defaultTest")
_REQUESTS = ("task_input", "prompt", "request")
_KNOWN = ("vars", "assert", "description", "options", "metadata", "threshold", "provider")


def is_header(cells: list[str]) -> bool:
    return any(cell.strip().lower().startswith("__expected") for cell in cells)


def fits(row: Fields) -> bool:
    return "vars" in row or is_header(list(row)) or any(name in row for name in _CONFIG)


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    is_config = any(name in row for name in _CONFIG) and not is_header(list(row))
    config = row if is_config else _config_beside(suite)
    usual = next(_loaded(suite, config.get("defaultTest")), {})
    tests = _tests(suite, config) if is_config else [_as_test(row)]
    if is_config and not (config.get("tests") or config.get("scenarios")):
        suite.remark("This promptfoo configuration has no `tests`.")
    prompts = list(_prompts(suite, config.get("prompts")))
    for number, test in enumerate(tests, 1):
        test = _merged(usual, test)
        variants = list(product(prompts or [None], _variables(suite, test)))
        for prompt, variables in variants:
            draft = Draft(suite, {"id": test.get("description")}, f"test {number}" * is_config)
            if len(variants) > 1 and is_config:
                draft.fields["group"] = f"{suite.file.parent.name}/{suite.file.name} {number}"
            _fill(draft, config, test, prompt, variables)
            yield draft


def _fill(draft: Draft, config: Fields, test: Fields, prompt: Any, variables: Fields) -> None:
    options = section(test.get("options"), "options")
    request = _request(draft, prompt, variables)
    draft.fields["task_input"] = (
        f"{options.get('prefix') or ''}{request}{options.get('suffix') or ''}"
    )
    for given in sections(test.get("assert"), "assert"):
        if options.get("transform") or options.get("postprocess"):
            draft.cannot(f"{given.get('type')} after a transform")
        else:
            asserts.add(draft, given, variables, config)
    draft.without(test, "threshold")
    draft.without(options, "transformVars")
    draft.keep_rest(test, _KNOWN)


def _request(draft: Draft, prompt: Any, variables: Fields) -> str:
    if isinstance(prompt, str):
        for name in set(re.findall(r"\{\{\s*(\w+)\s*\}\}", prompt)) - variables.keys():
            if not re.search(rf"\{{%.*\b{name}\b", prompt):
                draft.suite.remark(
                    f"A test gives no `{name}`, so its place in the prompt is empty."
                )
        return rendered(prompt, variables).strip()
    if prompt:
        return request_in(draft, [_filled(message, variables) for message in prompt])
    own = [name for name, value in variables.items() if not isinstance(value, _OfTheSkill)]
    own = [name for name in own if name in _REQUESTS] or own
    if len(own) != 1:
        raise ValueError(
            f"this promptfoo test has {len(own)} variables, and no template that makes a request "
            "of them. Give a configuration whose `prompts` are text, and not a program."
        )
    draft.suite.remark(f"With no prompt template to fill in, the request is `{own[0]}` alone.")
    return as_text(own[0], variables[own[0]] or "")


def _filled(message: Any, variables: Fields) -> Fields:
    content = section(message, "prompts").get("content")
    return {**message, "content": rendered(content, variables) if type(content) is str else content}


def _config_beside(suite: Suite) -> Fields:
    """A file of tests takes its prompts from the configuration that names it."""
    if not suite.shared:
        paths = sorted(suite.folder.glob("promptfoo*.y*ml"))
        rows = (row for path in paths for row in _rows(suite, path))
        naming = (row for row in rows if suite.file.name in str(row.get("tests")))
        suite.shared = next(naming, {"tests": None})
    return suite.shared


def _rows(suite: Suite, path: Path) -> list[Fields]:
    rows = read_rows(path, lambda cells: any(map(str.strip, cells)), suite.note)
    return [section(row, path.name) for _, row in rows]


def _paths(suite: Suite, given: str) -> list[Path]:
    name = given.removeprefix(FILE)
    if "://" in name:
        raise ValueError(f"{name[:60]} is not a file. Download it, and name the copy.")
    found = sorted(suite.folder.glob(name)) if "*" in name and name[0] != "/" else []
    return [suite.find(path) for path in list(map(str, found)) or [name]]


def _loaded(suite: Suite, given: Any) -> Iterator[Fields]:
    for item in listed(given):
        name = item.get("path") if isinstance(item, dict) else item
        if isinstance(name, str) and PROGRAM.search(name):
            raise ValueError(f"its tests come from the program {name}. Save them as YAML or CSV.")
        if isinstance(item, str):
            yield from (_as_test(row) for p in _paths(suite, item) for row in _rows(suite, p))
        elif item:
            yield section(item, "tests")


def _tests(suite: Suite, config: Fields) -> Iterator[Fields]:
    yield from _loaded(suite, config.get("tests"))
    for scenario in _loaded(suite, config.get("scenarios")):
        tests = list(_loaded(suite, scenario.get("tests")))
        for shared in _loaded(suite, scenario.get("config")):
            yield from (_merged(shared, test) for test in tests or [{}])


def _as_test(row: Fields) -> Fields:
    """In a table, the columns are variables, but for those that start with two underscores."""
    if any(name in row for name in ("vars", "assert", "config", "options")):
        return row
    special = {k.strip().lower(): v for k, v in row.items() if k.strip().startswith("__") and v}
    cells = (as_text(k, v) for k, v in special.items() if k.startswith("__expected"))
    return {
        "vars": {name: v for name, v in row.items() if not name.strip().startswith("__")},
        "assert": [asserts.in_a_cell(cell) for cell in cells if cell.strip()],
        "description": special.get("__description"),
        "threshold": special.get("__threshold"),
        "options": {name: special.get(f"__{name}") for name in ("prefix", "suffix")},
    }


def _merged(usual: Fields, test: Fields) -> Fields:
    merged = {**usual, **test}
    for name in ("vars", "options"):
        if not isinstance(test.get(name), str):
            own = {k: v for k, v in section(test.get(name), name).items() if v is not None}
            merged[name] = {**section(usual.get(name), name), **own}
    if not is_true(section(merged["options"], "options").get("disableDefaultAsserts")):
        merged["assert"] = [*listed(usual.get("assert")), *listed(test.get("assert"))]
    return merged


def _prompts(suite: Suite, given: Any) -> Iterator[str | list[Any] | None]:
    """Templates and chats. None stands for a program, or for the skill itself."""
    for item in list(given) if isinstance(given, dict) else listed(given):
        text = as_text("prompts", item.get("raw") or item.get("id") if type(item) is dict else item)
        if not (text.startswith(FILE) or re.fullmatch(r"[\w./*-]+\.\w{2,5}(:\w+)?", text)):
            yield _chat(text) or text
        elif PROGRAM.search(text) or text.endswith("SKILL.md"):
            yield None
        else:
            for path in _paths(suite, text):
                if path.suffix in (".json", ".jsonl", ".yaml", ".yml", ".csv"):
                    yield list(_rows(suite, path))
                elif path.suffix == ".txt":
                    yield from filter(str.strip, re.split(r"(?m)^---[ \t]*$", suite.text(path)))
                else:
                    yield suite.text(path)


def _chat(text: str) -> list[Any] | None:
    return listed(bounded_json(text)) if re.match(r'\s*\[\s*\{\s*"role"', text) else None


class _OfTheSkill(str):
    """Stands where a suite pastes the skill in. The agent has the candidate instead."""


def _variables(suite: Suite, test: Fields) -> list[Fields]:
    """One set for each combination of the values that are lists of text."""
    given = test["vars"]
    if isinstance(given, str):
        given = {k: v for p in _paths(suite, given) for r in _rows(suite, p) for k, v in r.items()}
    expands = not is_true(section(test["options"], "options").get("disableVarExpansion"))
    choices = {
        name: [_value(suite, one) for one in (value if expands and _is_texts(value) else [value])]
        for name, value in given.items()
    }
    if math.prod(map(len, choices.values())) > MAX_COMBINATIONS:
        raise ValueError(f"its lists of `vars` make over {MAX_COMBINATIONS:,} cases, the limit.")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _value(suite: Suite, value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith(FILE)):
        return value
    path = (suite.folder / value.removeprefix(FILE)).resolve()
    is_reference = path.parent.name == "references" and (path.parents[1] / "SKILL.md").exists()
    if path.name == "SKILL.md" or is_reference:
        suite.remark("A variable that pastes in the skill is left empty: the agent has it.")
        return _OfTheSkill()
    if PROGRAM.search(value):
        raise ValueError(f"a variable comes from the program {value}. Give its text.")
    return suite.text(suite.find(value.removeprefix(FILE))).strip()
