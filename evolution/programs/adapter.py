"""How a signature becomes one request, and its reply becomes typed outputs.

DSPy's own adapters answer an unreadable reply with a second, silent call, and repair one that was
cut off into a shorter one. Here the instructions are the system message, each input is a fenced
section without secrets, and the outputs are one JSON object. A signature may replace any step:

- `form: ClassVar[str]` closes the instructions, in place of the description of that object.
- `prompt(inputs) -> str`, a static method, lays out the inputs.
- `read(reply, inputs) -> outputs`, a static method, reads the reply or raises Unreadable.
- `takes_cut_off: ClassVar[bool]` lets `read` see a reply that was cut off at the token limit.
  The prediction's `cut_off` then says whether it was.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import dspy
from dspy.lm15 import Request, Response
from pydantic import TypeAdapter, ValidationError

from evolution.models.llm import Answer, Model
from evolution.models.retry import Retrier
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.replies import Unreadable, read_objects
from evolution.text.secrets import scrub

MAX_SECTION_CHARS = 60_000

Fields = Mapping[str, Any]


class MeteredLM(dspy.BaseLM):
    """One of the run's models, where DSPy wants an LM, for one attempt.

    It goes round DSPy's own call, which would wrap our errors. The attempt is the caller's to
    retry, but a later request of a conversation is retried here, as the earlier ones are paid for.
    """

    def __init__(
        self,
        model: Model,
        max_tokens: int,
        temperature: float | None = None,
        retry: Retrier | None = None,
    ) -> None:
        options = {"max_tokens": max_tokens, "temperature": temperature}
        super().__init__(model.endpoint.model, engine=model, cache=False, num_retries=0, **options)
        self.metered, self.longest, self._retry = model, max_tokens, retry
        self.answers: list[Answer] = []

    def __call__(self, request: Request, **_: object) -> Response:
        send = partial(self.metered.complete, request)
        response = self._retry(send) if self._retry and self.answers else send()
        self.answers.append(self.metered.answer_in(response))
        return response


class FencedAdapter(dspy.Adapter):
    def __call__(
        self, lm: MeteredLM, lm_kwargs: Fields, signature: Any, demos: object, inputs: Fields
    ) -> list[Fields]:
        form = getattr(signature, "form", None)
        system = f"{signature.instructions}\n{_json_form(signature) if form is None else form}"
        lay_out = getattr(signature, "prompt", None)
        prompt = lay_out(inputs) if lay_out else "\n\n".join(_sections(signature, inputs))
        answer = lm.metered.ask(
            prompt, system=system.rstrip(), max_tokens=lm.longest, may_be_cut_off=True
        )
        takes_cut_off = getattr(signature, "takes_cut_off", False)
        if answer.cut_off and not takes_cut_off:
            raise Unreadable("it was cut off at the token limit")
        read = getattr(signature, "read", None)
        found = read(answer.text, inputs) if read else _json_object(signature, answer.text)
        return [_typed(signature, found) | ({"cut_off": answer.cut_off} if takes_cut_off else {})]


def _json_form(signature: Any) -> str:
    fields = signature.output_fields.items()
    form = ", ".join(f'"{name}": {field.json_schema_extra["desc"]}' for name, field in fields)
    return f"Answer with one JSON object and nothing else:\n{{{form}}}"


def _sections(signature: Any, inputs: Fields) -> Iterator[str]:
    """A mapping gives one section for each item. An input left at its default gives none."""
    for name, field in signature.input_fields.items():
        value = inputs[name]
        if not field.is_required() and value == field.default:
            continue
        if isinstance(value, list | tuple):
            value = "\n".join(map(str, value))
        titled = (
            value if isinstance(value, Mapping) else {name.replace("_", " ").capitalize(): value}
        )
        for title, text in titled.items():
            yield f"{title}:\n{fenced(shorten(scrub(str(text)), MAX_SECTION_CHARS))}"


def _json_object(signature: Any, reply: str) -> Fields:
    fields = signature.output_fields
    key = next((name for name, field in fields.items() if field.is_required()), next(iter(fields)))
    found = read_objects(reply, key)
    if not found:
        raise Unreadable(f"it holds no object with `{key}`")
    if any(other != found[0] for other in found):
        raise Unreadable(f"it holds several objects with `{key}`")
    return found[0]


def _typed(signature: Any, found: Fields) -> dict[str, Any]:
    outputs = {}
    for name, field in signature.output_fields.items():
        if found.get(name) is None and not field.is_required():
            outputs[name] = field.get_default(call_default_factory=True)
            continue
        try:
            outputs[name] = TypeAdapter(field.rebuild_annotation()).validate_python(found.get(name))
        except ValidationError as error:
            # The value is not quoted: it may come from a private case.
            raise Unreadable(f"its `{name}` is wrong: {error.errors()[0]['msg']}") from None
    return outputs
