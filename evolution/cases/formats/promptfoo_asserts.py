"""promptfoo's assertions, and the templates that they share with its prompts."""

import json
import re
from functools import lru_cache, partial
from typing import Any

from evolution.cases.formats.draft import Draft, Fields, listed, literally, section, sections
from evolution.cases.values import as_text
from evolution.text.nested import bounded_json

FILE = "file://"
PROGRAM = re.compile(r"\.(?:[cm]?[jt]s|py|rb|sh)(?::[\w.]+)?$|^(?:exec|package):")

_TYPES = (
    r"i?contains(?:-\w+)?|is-[\w-]+|equals|regex|starts-with|similar|javascript|python|ruby|fn|eval"
    r"|grade|llm-rubric|g-eval|factuality|model-graded-\w+|answer-relevance|context-\w+|classifier"
    r"|moderation|guardrails|cost|latency|levenshtein|perplexity(?:-score)?|rouge-n|bleu|gleu"
    r"|meteor|webhook|word-count|finish-reason|select-best|trace-[\w-]+|tool-call-f1|skill-used"
)
_CELL = re.compile(rf"(?P<type>(?:not-)?(?:{_TYPES}))(?:\([\d.]+\))?(?::(?P<value>.*))?", re.DOTALL)
_JUDGED = {
    **dict.fromkeys(("llm-rubric", "grade", "g-eval", "model-graded-closedqa"), ""),
    **dict.fromkeys(("factuality", "model-graded-factuality"), "The reply agrees with this: "),
}


def in_a_cell(text: str) -> Fields:
    """`type: value`. Without a type, the cell is the right reply."""
    if text.startswith(FILE) and PROGRAM.search(text):
        return {"type": "a program"}
    if not (found := _CELL.fullmatch(text.strip())):
        return {"type": "expected", "value": text}
    return {"type": found["type"], "value": (found["value"] or "").strip()}


def add(draft: Draft, given: Fields, variables: Fields, config: Fields) -> None:
    if "$ref" in given:
        templates = section(config.get("assertionTemplates"), "assertionTemplates")
        name = str(given["$ref"]).removeprefix("#/assertionTemplates/")
        given = section(templates.get(name), name) or {"type": f"$ref to {name}"}
        config = {}  # So that a template cannot hold itself.
    type_, value = str(given.get("type")), given.get("value")
    if type_ == "assert-set" and not given.get("threshold"):
        for inner in sections(given.get("assert"), "assert"):
            add(draft, inner, variables, config)
    elif given.get("transform"):
        draft.cannot(f"{type_} after a transform")
    elif str(given.get("weight")) == "0":
        draft.cannot(f"{type_} of weight 0")
    elif not _mapped(draft, type_, _values(draft, value, variables)):
        draft.cannot(type_)
    elif type_ in _JUDGED:
        draft.without(given, "threshold")


def _values(draft: Draft, value: Any, variables: Fields) -> list[str] | None:
    """None for one that a program makes, or that is an object."""
    texts = []
    for one in listed(value):
        if isinstance(one, dict | list) or (str(one).startswith(FILE) and PROGRAM.search(one)):
            return None
        text = as_text("assert.value", one)
        if text.startswith(FILE):
            text = draft.suite.text(draft.suite.find(text.removeprefix(FILE))).strip()
        texts.append(rendered(text, variables) if "{{" in text else text)
    return texts


def _mapped(draft: Draft, type_: str, values: list[str] | None) -> bool:
    kind, negated = type_.removeprefix("not-"), type_.startswith("not-")
    if kind == "is-json" and values == []:
        draft.must(kind, negated=negated)
        return True
    if not values:
        return False
    if kind.endswith(("-any", "-all")) and len(values) == 1:
        values = [part.strip() for part in values[0].split(",") if part.strip()]
    match kind, values:
        case "expected", [value] if "expected" not in draft.fields:
            draft.fields["expected"] = value
        case "expected", [value]:
            draft.must("equals", value)
        case "equals" | "contains" | "icontains", [value]:
            draft.must(kind, value, negated=negated)
        case "regex", [value]:
            draft.must_match(value, negated=negated)
        case "starts-with", [value]:
            draft.must_match(rf"\A{literally(value)}", negated=negated)
        case "contains-any" | "icontains-any", _:
            draft.must_hold_any(values, "i" if kind[0] == "i" else "", negated=negated)
        case "contains-all" | "icontains-all", _ if negated:
            every = "".join(f"(?=.*{literally(value)})" for value in values)
            draft.must_match(rf"\A{every}", "is" if kind[0] == "i" else "s", negated=True)
        case "contains-all" | "icontains-all", _:
            for value in values:
                draft.must(kind.removesuffix("-all"), value)
        case _ if kind in _JUDGED:
            draft.must("rubric", _JUDGED[kind] + "\n".join(values), negated=negated)
        case _:
            return False
    return True


def rendered(template: str, variables: Fields) -> str:
    """Nunjucks is Jinja's port to JavaScript. As there, a missing variable is empty."""
    from jinja2 import TemplateError

    # YAML's values reach us as text, and "false" would be true in a condition.
    given = {name: _No(v) if v == "false" else v for name, v in variables.items()}
    try:
        return str(_template(template).render(given))
    except (TemplateError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"the template {template[:40]!r} cannot be filled in: {error}.") from None


class _No(str):
    def __bool__(self) -> bool:
        return False


@lru_cache(maxsize=64)
def _template(text: str) -> Any:
    from jinja2 import ChainableUndefined, StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(undefined=ChainableUndefined)
    environment.filters |= {"dump": partial(json.dumps, ensure_ascii=False), "load": bounded_json}
    hint = "the environment is not read, since it holds keys"
    environment.globals = {"env": StrictUndefined(hint)}
    return environment.from_string(text)
