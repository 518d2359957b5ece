"""A task as text, for an agent that has no tools to read its files with."""

from typing import TYPE_CHECKING

from evolution.domain.case import Task
from evolution.text.markdown import fenced

if TYPE_CHECKING:
    from dspy.lm15 import Message


def request_of(task: Task) -> str:
    """All of it as one text, the conversation so far included."""
    if not task.history:
        return task.text + attached(task)
    said = "".join(f"\n\n{m['role']}:\n{fenced(m['content'])}" for m in task.messages)
    return f"The conversation so far:{said}{attached(task)}\n\nThe user now says:\n{task.text}"


def attached(task: Task) -> str:
    return "".join(f"\n\n{name}:\n{fenced(text)}" for name, text in task.files.items())


def chat_of(task: Task, with_the_first: str = "") -> "list[Message]":
    """The conversation as messages, ending with the request."""
    from dspy.lm15 import Message

    said = [*(message["content"] for message in task.messages), task.text]
    said[0] += with_the_first
    texts = (text.encode(errors="replace").decode() or "(nothing)" for text in said)
    return [(Message.assistant if n % 2 else Message.user)(text) for n, text in enumerate(texts)]
