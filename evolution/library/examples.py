"""DSPy's examples as cases, and the way back."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

import dspy

from evolution.cases.read import MAX_CASES, split_named
from evolution.domain.errors import InputError
from evolution.library.cases import PLACING, Row

_HOW = 'dspy.Example(question="Dock for glass?", answer="south").with_inputs("question")'


def as_text(fields: Mapping[str, Any]) -> str:
    """One text stands alone. Other fields get a line each."""
    texts = {name: _text(value) for name, value in fields.items()}
    if len(texts) == 1 and (only := next(iter(texts.values()))).strip():
        return only
    return "\n".join(f"{name}: {text}" for name, text in texts.items())


def _text(value: Any) -> str:
    if not isinstance(value, str):
        try:
            value = json.dumps(value, ensure_ascii=False)
        except (TypeError, ValueError):  # An address would make it another case in each process.
            value = re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    return str(value).encode(errors="replace").decode().replace("\0", "")


class Examples:
    """`outputs` are the fields that the program predicts, which never place a case."""

    def __init__(self, given: Any, outputs: Collection[str]) -> None:
        is_list = isinstance(given, Iterable) and not isinstance(
            given, str | Mapping | dspy.Example
        )
        examples = list(islice(given, MAX_CASES + 1)) if is_list else []
        if not 0 < len(examples) <= MAX_CASES:
            raise InputError(f"`trainset` must be a list of 1 to {MAX_CASES:,} such as: {_HOW}")
        self._inputs: dict[str, Mapping[str, Any]] = {}
        self._alike: Counter[str] = Counter()
        inputs = [_inputs_of(example, n) for n, example in enumerate(examples)]
        placing = {name for name in PLACING if name not in outputs}
        # Data sets often mark every row with the one split that it was loaded from.
        keeps_splits = any(split_named(str(e.get("split"))) == "holdout" for e in examples)
        self.rows: list[Row] = []
        self._examples: dict[int, Any] = {}
        for example, asked in zip(examples, inputs, strict=True):
            rest = {name: value for name, value in example.items() if name not in asked}
            labels = {name: value for name, value in rest.items() if name not in placing}
            row = {name: rest[name] for name in placing if name in rest}
            row |= {"task_input": self._request(asked), "expected": as_text(labels) or None}
            if not keeps_splits:
                row.pop("split", None)
            self.rows.append(row)
            self._examples[id(row)] = example

    def inputs(self, request: str) -> Mapping[str, Any]:
        return self._inputs[request]

    def example(self, row: Row) -> Any:
        return self._examples[id(row)]

    def _request(self, inputs: Mapping[str, Any]) -> str:
        """Inputs that differ get different texts, also where they print alike, as images do."""
        request = text = as_text(inputs)
        if not _same(self._inputs.get(text, inputs), inputs):
            self._alike[text] += 1
            request = f"{text}\n(number {self._alike[text] + 1})"
        self._inputs.setdefault(request, inputs)
        return request


def _inputs_of(example: Any, number: int) -> dict[str, Any]:
    try:
        inputs = dict(example.inputs().items()) if isinstance(example, dspy.Example) else {}
    except ValueError:
        inputs = {}
    if not inputs:
        raise InputError(f"trainset[{number}] is not an example with inputs. Write it like: {_HOW}")
    return inputs


def _same(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:  # Arrays compare item by item.
        return False
