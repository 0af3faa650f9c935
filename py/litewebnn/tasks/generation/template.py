"""Fills a chat template in the form that it wants, and sees that no message is lost in it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from litewebnn.errors import ArgumentError
from litewebnn.tasks.generation.escaping import CUT
from litewebnn.tasks.tokenization.libraries import Template, failing_as

Messages = Sequence[Mapping[str, Any]]

_FORMS: list[Callable[[str], object]] = [str, lambda text: [{"type": "text", "text": text}]]
"""A message's content as a string, and as a list of parts. Some templates take only one of the two."""


def filled(template: Template, values: Mapping[str, Any], messages: Messages) -> str:
    """The prompt that asks for the message after `messages`.

    A template that gets the wrong form often fails silently. So each form is tried with a marker in place of each
    content, and the first of those that show the most markers is taken. Markers are digits, which no filter changes.
    """

    def render(form: Callable[[str], object], contents: Sequence[str]) -> str:
        given = [{**each, "content": form(content)} for each, content in zip(messages, contents)]
        with failing_as(ArgumentError, "the chat template failed"):
            return template({**values, "messages": given, "add_generation_prompt": True})

    markers = [f"9081726354{i:08}" if each["content"].strip() else "" for i, each in enumerate(messages)]
    lost, failures = {}, []
    for form in _FORMS:
        try:
            text = render(form, markers)
        except ArgumentError as error:
            failures.append(str(error))
            continue
        lost[form] = [i for i, marker in enumerate(markers) if marker not in text]
        if not lost[form]:
            break
    if not lost:
        raise ArgumentError("; and with each content as a list of parts, ".join(dict.fromkeys(failures)))
    best = min(lost, key=lambda form: len(lost[form]))
    for i in lost[best]:
        # A template may leave out what the model itself wrote, such as the text beside a call of a tool.
        if (role := messages[i]["role"].replace(CUT, "")) != "assistant":
            raise ArgumentError(f"the chat template leaves out message {i + 1}, whose role is {role!r}")
    return render(best, [each["content"] for each in messages])
