"""skill-creator's evals.json. Its `expected_output` describes a good reply, and is not one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evolution.cases.formats.draft import Draft, Fields, Suite, listed
from evolution.cases.tables import MAX_FILE_BYTES
from evolution.cases.values import as_text
from evolution.domain.errors import InputError
from evolution.system.user_files import read_text

_REQUESTS = ("prompt", "task", "query", "question")
_OUTCOMES = ("expected_output", "ground_truth")
_LABELS = ("name", "eval_name", "description")
_LISTS = ("expectations", "assertions")
_SCORING = {"expected_output", "expected_behavior", "should_trigger", *_LISTS}
_PROSE = ("text", "description", "assertion", "criterion", "criteria", "check", "name")
_OPERANDS = ("value", "values", "pattern", "expected", "path", "command", "script")
_UNDERSTOOD = ("type", "id", "file", "flags", "message", "reason", "label", "weight")
_FOR_A_JUDGE = re.compile(r"llm|rubric|judge|semantic|behaviou?r|qualitative|manual")
_CHECK = re.compile(
    r"(?P<before>not_)?(?:output_|response_|(?P<file>file_))?(?P<after>not_)?"
    r"(?P<kind>i?contains(?:_all|_any)?|regex|matches|equals|exists|is_json)(?:_match)?"
)


def fits(row: Fields) -> bool:
    is_unscored = {"prompt"} < row.keys() <= {"prompt", "id", "files", *_LABELS}
    return is_unscored or (any(name in row for name in _REQUESTS) and not _SCORING.isdisjoint(row))


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    request = next(name for name in _REQUESTS if name in row)
    draft = Draft(suite, {"task_input": row[request]})
    draft.points += [point for name in _OUTCOMES for point in listed(row.get(name))]
    labels: list[str] = []
    for item in (item for name in _LISTS for item in listed(row.get(name)) if item):
        if isinstance(item, dict):
            labels += _assertion(draft, item)
        else:
            draft.points.append(item)
    known = {request, *_OUTCOMES, *_LISTS, *_LABELS}
    if row.get("expected_behavior") == []:
        known.add("expected_behavior")
    if draft.points:  # A label may say more than its check, but is not worth a judge of its own.
        draft.points += [*labels, *listed(row.get("expected_behavior"))]
        known.add("expected_behavior")
    if isinstance(row.get("files"), list):
        known.add("files")
        for item in row["files"]:
            _file(draft, item)
    draft.keep_rest(row, known)
    yield draft


def _assertion(draft: Draft, item: Fields) -> list[str]:
    """Adds it. Returns its words, if they only label a check that needs no judge."""
    given = {name: value for name, value in item.items() if value not in (None, "", [])}
    prose = [as_text(name, given[name]) for name in _PROSE if name in given][:1]
    type_ = re.sub(r"[\s-]+", "_", str(given.get("type", "")).strip().lower())
    operands = [name for name in _OPERANDS if name in given]
    if not type_ and operands in (["pattern"], ["pattern", "path"]):
        type_ = "regex"
    check = _CHECK.fullmatch(type_)
    if check and (options := sorted(given.keys() - {*_PROSE, *_OPERANDS, *_UNDERSTOOD})):
        draft.cannot(f"{type_} with `{options[0]}`")  # It might turn the check round.
        return prose
    if check and _check(draft, check, given):
        return prose
    if _FOR_A_JUDGE.search(type_) and "value" in given:
        draft.points += [*prose, *listed(given["value"])]
    elif prose and operands in ([], ["path"]):
        draft.points.append(prose[0] + (f" (in {given['path']})" if operands else ""))
    else:
        draft.cannot(type_ or "one with only " + ", ".join(given))
        return prose
    return []


def _check(draft: Draft, check: re.Match[str], given: Fields) -> bool:
    draft.without(given, "weight")
    if isinstance(given.get("expected"), bool):
        return False
    kind, negated = check["kind"], bool(check["before"] or check["after"])
    values = listed(given.get("value", given.get("values", given.get("expected"))))
    path, pattern = given.get("path") or given.get("file"), given.get("pattern")
    if kind == "exists":
        if not (path := path or next(iter(values), pattern)):
            return False
        draft.must("file-exists", path=path, negated=negated)
    elif check["file"] and not path:
        return False
    elif kind == "is_json":
        draft.must("is-json", path=path, negated=negated)
    elif not (values or pattern) or (kind.endswith("_all") and negated):
        return False
    elif kind in ("regex", "matches") or not values:
        for one in values or [pattern]:
            draft.must_match(one, str(given.get("flags", "")), path, negated=negated)
    elif kind.endswith("_any") and not path:
        draft.must_hold_any(values, "i" if kind[0] == "i" else "", negated=negated)
    elif kind.endswith("_any"):
        return False
    else:
        for value in values:
            draft.must(kind.removesuffix("_all"), value, path, negated=negated)
    return True


def _file(draft: Draft, item: Any) -> None:
    suite = draft.suite
    name = as_text("files", item.get("path") or item.get("name") if type(item) is dict else item)
    if isinstance(item, dict) and "content" in item:
        draft.files[name] = item["content"]
        return
    source = suite.find(name, suite.skill, suite.folder, top=suite.skill)
    with suppress(InputError):  # A folder, or not text.
        draft.files[name] = read_text(source, MAX_FILE_BYTES)
        return
    draft.lay(name, source)
