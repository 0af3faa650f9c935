"""Text to ids and back, and chat messages to a prompt."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from litewebnn.errors import ArgumentError, FileError
from litewebnn.tasks.generation import template
from litewebnn.tasks.generation.conventions import Conventions, Token
from litewebnn.tasks.generation.escaping import CUT, Escaper
from litewebnn.tasks.generation.template import Messages
from litewebnn.tasks.tokenization import libraries
from litewebnn.tasks.tokenization.files import FORMATS, described
from litewebnn.tasks.tokenization.libraries import failing_as


class Tokenizer:
    def __init__(self, own: Any, added: Iterable[Mapping[str, Any]], rules: Conventions):
        self._own, self._rules = own, rules
        self._template: libraries.Template | None = None
        self.chats = bool(rules.template or rules.affixes)
        """Whether it can make a prompt of messages."""
        affixes = (text for pair in rules.affixes.values() for text in pair)
        spelled = "".join([rules.template, rules.system_prompt, *affixes])
        self._marks = {
            text: int(token["id"])
            for token in added
            if len(text := token["content"]) > 1
            and (token.get("special") or (text[0] in "<[" and text in spelled))
        }
        self._escaper = Escaper(self._marks, rules.template)
        self._start = [id for each in rules.start for id in self._ids_of(each)]

    @classmethod
    async def of(cls, files: Mapping[str, bytes], rules: Conventions) -> Self | None:
        if not any(name in files for name in FORMATS):
            return None
        with failing_as(FileError, "the tokenizer is not one that can be read"):
            description = described(files)
            return cls(await libraries.tokenizer(description), description.get("added_tokens", ()), rules)

    def encode(self, text: str) -> list[int]:
        """The ids of a text as it stands, after any that the model starts with."""
        return self._started(self._encode(text, not self._start))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of some ids, without special tokens."""
        try:
            return str(self._own.decode([*map(int, ids)]))
        except Exception as error:
            raise ArgumentError(f"the tokenizer can't decode those ids: {error}") from None

    def stop(self, token: Token) -> Token:
        """The id of a text that is a special token, since a decoded text has none."""
        return self._marks.get(token.strip(), token) if isinstance(token, str) else token

    async def prompt(self, messages: Messages) -> list[int]:
        """The ids that ask for the next message. A special token that is spelled in a message stays text."""
        if not self.chats:
            raise ArgumentError("the tokenizer has no chat template: put its tokenizer_config.json beside it")
        plain = [*map(self._escaper.message, messages)]
        text = await self._filled(plain) if self._rules.template else self._affixed(plain)
        if self._rules.system_prompt:
            start = "".join(map(self._text_of, self._rules.start))
            text = self._rules.system_prompt + text.removeprefix(start)
        return self._started([id for part in text.split(CUT) for id in self._encode(part, False)])

    async def _filled(self, messages: Messages) -> str:
        ends = {"bos_token": self._rules.start, "eos_token": self._rules.stops}
        with failing_as(ArgumentError, "the chat template failed"):
            names = {name: self._text_of(tokens[0]) if tokens else "" for name, tokens in ends.items()}
            self._template = self._template or await libraries.template(self._rules.template)
        return template.filled(self._template, {**names, **self._rules.names}, messages)

    def _affixed(self, messages: Messages) -> str:
        affixes = {"assistant": ("", ""), **self._rules.affixes}
        if unknown := {each["role"] for each in messages} - affixes.keys():
            role = unknown.pop().replace(CUT, "")
            raise ArgumentError(f"the model knows the roles {list(affixes)}, and not {role!r}")
        return (
            "".join(each["content"].join(affixes[each["role"]]) for each in messages)
            + affixes["assistant"][0]
        )

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        with failing_as(ArgumentError, "the tokenizer can't encode that text"):
            return [*map(int, self._own.encode(text, add_special_tokens=add_special_tokens).ids)]

    def _started(self, ids: list[int]) -> list[int]:
        """A template may have put the start there already."""
        return ids if ids[: len(self._start)] == self._start else self._start + ids

    def _ids_of(self, token: Token) -> list[int]:
        return self._encode(token, False) if isinstance(token, str) else [token]

    def _text_of(self, token: Token) -> str:
        return token if isinstance(token, str) else self._own.id_to_token(token) or ""
