"""Fills a chat template in the form that it wants, and sees that no message is lost in it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from litewebnn.errors import ArgumentError
from litewebnn.tasks.generation.escaping import CUT
from litewebnn.tasks.tokenization import libraries
from litewebnn.tasks.tokenization.libraries import failing_as

Messages = Sequence[Mapping[str, Any]]

OF_AFFIXES = (
    "{% for m in messages %}{% if m.role not in roles %}"
    "{{ raise_exception('the model knows the roles ' + roles | join(', ') + ', and not ' + m.role) }}{% endif %}"
    "{{ affixes[m.role][0] + m.content + affixes[m.role][1] }}{% endfor %}{{ affixes.assistant[0] }}"
)
"""The template of a model that only says what stands before and after a message of each role."""
MARKER = "9081726354"
"""It stands for a content, with the message's number. It is digits, which no filter changes."""
_PROBES = ["user"], ["system", "user", "assistant", "user"]


class Template(NamedTuple):
    render: libraries.Template
    values: Mapping[str, Any]
    """What it gets beside the messages."""
    takes_parts: bool
    """Whether it gets each content as a list of parts, and not as a string."""

    @classmethod
    async def of(cls, source: str, values: Mapping[str, Any]) -> Self:
        """A template that gets the wrong form often fails silently, so it gets the one in which it shows more."""
        with failing_as(ArgumentError, "the chat template failed"):
            render = await libraries.template(source)
        of_strings, of_parts = cls(render, values, takes_parts=False), cls(render, values, takes_parts=True)
        shown = of_strings._count_shown()
        return of_strings if shown == sum(map(len, _PROBES)) or shown >= of_parts._count_shown() else of_parts

    def filled(self, messages: Messages) -> str:
        """The prompt that asks for the message after `messages`."""
        for i in self._lost(messages):
            # A template may leave out what the model itself wrote, such as the text beside a call of a tool.
            if (role := messages[i]["role"].replace(CUT, "")) != "assistant":
                raise ArgumentError(f"the chat template leaves out message {i + 1}, whose role is {role!r}")
        return self._rendered(messages, [each["content"] for each in messages])

    def _count_shown(self) -> int:
        count = 0
        for roles in _PROBES:
            with suppress(ArgumentError):
                count += len(roles) - len(self._lost([{"role": role, "content": "."} for role in roles]))
        return count

    def _lost(self, messages: Messages) -> list[int]:
        """The places of the messages whose content the template wouldn't show."""
        markers = [f"{MARKER}{i:08}" if each["content"].strip() else "" for i, each in enumerate(messages)]
        text = self._rendered(messages, markers)
        return [i for i, marker in enumerate(markers) if marker not in text]

    def _rendered(self, messages: Messages, contents: Sequence[str]) -> str:
        given = [
            {**each, "content": [{"type": "text", "text": text}] if self.takes_parts else text}
            for each, text in zip(messages, contents)
        ]
        with failing_as(ArgumentError, "the chat template failed"):
            return self.render({**self.values, "messages": given})
