"""skill-up's eval.yaml, which lists `cases.files`, and each of those files."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evolution.cases.formats.draft import Draft, Fields, Suite, is_true, listed, section, sections
from evolution.cases.tables import read_rows
from evolution.cases.values import as_text

_KNOWN = (
    "id title description tag input context constraints expect judge judges mcp user_simulator "
    "collect_artifacts"
)


def fits(row: Fields) -> bool:
    is_case = isinstance(row.get("input"), dict) and {"prompt", "turns"} & row["input"].keys()
    return bool(is_case) or (isinstance(row.get("cases"), dict) and "files" in row["cases"])


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    if "input" in row:
        evals = suite.folder.parent if suite.folder.name == "cases" else suite.folder
        shared = _documents(suite, evals / "eval.yaml") if (evals / "eval.yaml").is_file() else []
        yield _case(suite, next(iter(shared), {}), row, evals.parent, "")
        return
    for name in listed(row["cases"]["files"]):
        for case in _documents(suite, suite.find(name, suite.skill, suite.folder)):
            yield _case(suite, row, case, suite.skill, str(name))


def _documents(suite: Suite, path: Path) -> list[Fields]:
    return [section(row, path.name) for _, row in read_rows(path, lambda _: False, suite.note)]


def _case(suite: Suite, shared: Fields, case: Fields, skill: Path, label: str) -> Draft:
    given = section(case.get("input"), "input")
    turns = sections(given.get("turns"), "input.turns")
    first, *rest = [turn.get("content") for turn in turns] or [given.get("prompt")]
    fields = {"task_input": first, "follow_ups": rest or None, "id": case.get("id")}
    draft = Draft(suite, fields, label)
    for turn in turns:
        if turn.get("post_condition"):
            draft.cannot("post_condition")
    if case.get("user_simulator") or any(t.get("capture") or t.get("respond") for t in turns):
        draft.left_out = "its turns are made at run time"
        return draft
    defaults = section(section(shared.get("cases"), "cases").get("defaults"), "cases.defaults")
    usual, own = (section(part.get("expect"), "expect") for part in (defaults, case))
    for name in dict.fromkeys([*usual, *own]):
        both = [*listed(usual.get(name)), *listed(own.get(name))]
        for value in both[-1:] if name in ("exit_code", "golden_file") else both:
            _expect(draft, name, value, skill)
    for judge in _judges(case) or _judges(shared):
        _judge(draft, judge)
    _context(draft, section(case.get("context"), "context"), skill)
    environment = section(shared.get("environment"), "environment")
    steps = sections(environment.get("setup_steps"), "setup_steps")
    draft.steps[:0] = [as_text("setup_steps.run", step.get("run") or "") for step in steps]
    draft.without(environment, "image", "env")
    if any(section(part.get("mcp"), "mcp").get("servers") for part in (shared, case)):
        suite.unused["mcp"] += 1
    draft.keep_rest(case, _KNOWN.split())
    return draft


def _expect(draft: Draft, name: str, value: Any, skill: Path, negated: bool = False) -> None:
    negated ^= "_not_" in name
    match name.replace("_not_", "_"):
        case "must_contain":
            draft.must("contains", value, negated=negated)
        case "files_exist":
            draft.must("file-exists", path=value, negated=negated)
        case "file_contains" if isinstance(value, dict) and value.get("path"):
            draft.must("contains", value.get("content"), value["path"])
        case "golden_file":
            draft.must("equals", draft.suite.text(draft.suite.find(value, skill)).strip())
        case "exit_code" if str(value) == "0" and not negated:
            draft.lost += 1  # It holds of every rollout: an agent that fails gets no score at all.
        case _:
            draft.cannot(name)


def _judges(part: Fields) -> list[Fields]:
    given = [*sections(part.get("judge"), "judge"), *sections(part.get("judges"), "judges")]
    return [judge for judge in given if judge.get("type")]


def _judge(draft: Draft, judge: Fields) -> None:
    match judge.get("type"):
        case "agent_judge":
            draft.points += listed(judge.get("criteria"))
            draft.without(judge, "pass_threshold", "skills")
        case "rule_based":
            for outcome in ("success", "failure"):
                for rule in sections(judge.get(outcome), f"judge.{outcome}"):
                    for name, value in rule.items():
                        _rule(draft, name, value, is_failure=outcome == "failure")
        case other:
            draft.cannot(f"{other} judge")


def _rule(draft: Draft, name: str, value: Any, *, is_failure: bool) -> None:
    """A failure rule fails the case when all its parts hold, so only one part can be turned."""
    parts: list[tuple[str, Any]] = [("", item) for item in listed(value)]
    if name in ("output_contains", "output_matches"):
        given = section(value, name)
        parts = [(key, item) for key in ("all", "not") for item in listed(given.get(key))]
        parts += [("any", listed(given["any"]))] if given.get("any") else []
    if (is_failure and len(parts) > 1) or not parts:
        draft.cannot(f"{name} with {len(parts)} parts")
        return
    for key, item in parts:
        negated = is_failure ^ (key == "not")
        if name == "output_matches":
            either = "|".join(map(_grouped, item)) if key == "any" else item
            draft.must_match(either, negated=negated)
        elif key == "any":
            draft.must_hold_any(item, negated=negated)
        elif key:
            draft.must("contains", item, negated=negated)
        else:
            _expect(draft, name, item, draft.suite.skill, negated)


def _grouped(pattern: Any) -> str:
    text = as_text("output_matches", pattern)
    flags, _, rest = text.removeprefix("(?").partition(")")
    return f"(?{flags}:{rest})" if text.startswith("(?") and flags.isalpha() else f"(?:{text})"


def _context(draft: Draft, context: Fields, skill: Path) -> None:
    suite = draft.suite
    if fixture := context.get("repo_fixture"):
        draft.lay("", suite.find(fixture, skill))
    draft.files |= section(context.get("files"), "context.files")
    git = section(context.get("git"), "context.git")
    if is_true(git.get("init")):
        draft.steps.append("git init -q")
    for remote in sections(git.get("remotes"), "context.git.remotes"):
        words = (str(remote.get(key)) for key in ("name", "url"))
        draft.steps.append(shlex.join(["git", "remote", "add", "--", *words]))
    if git.get("checkout"):
        branch = shlex.quote(as_text("checkout", git["checkout"]))
        draft.steps.append(f"git switch -q -- {branch} 2>/dev/null || git switch -q -c {branch}")
    if git.get("apply_diff"):
        patch = suite.text(suite.find(git["apply_diff"], skill))
        draft.steps.append(f"printf %s {shlex.quote(patch)} | git apply")
