"""Text to ids and back, and chat messages to a prompt. `webnn_bridge/tasks/chat_text.js` follows the same `Markup`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from litewebnn.errors import ArgumentError, FileError
from litewebnn.tasks.generation.conventions import Conventions, Token
from litewebnn.tasks.generation.escaping import CUT, Escaper
from litewebnn.tasks.generation.template import OF_AFFIXES, Messages, Template
from litewebnn.tasks.tokenization import libraries
from litewebnn.tasks.tokenization.files import FORMATS, described
from litewebnn.tasks.tokenization.libraries import failing_as


class Markup(NamedTuple):
    """A model's conventions, as its tokenizer spells them."""

    specials: Mapping[str, int]
    """The id of each token that a message mustn't be able to spell."""
    escaper: Escaper
    start: list[int]
    template: str
    values: Mapping[str, Any]
    """What the template gets beside the messages."""
    system_prompt: str
    """The text that opens every chat, in the place of any `start_text` that the template gives."""
    start_text: str


class Tokenizer:
    def __init__(self, own: Any, added: Iterable[Mapping[str, Any]], rules: Conventions):
        self._own = own
        self._template: Template | None = None
        spelled = "".join([rules.template, rules.system_prompt, *map("".join, rules.affixes.values())])
        specials = {
            text: int(token["id"])
            for token in added
            if len(text := token["content"]) > 1
            and (token.get("special") or (text[0] in "<[" and text in spelled))
        }
        self.markup = Markup(
            specials,
            Escaper.of(specials, rules.template),
            [id for each in rules.start for id in self._ids_of(each)],
            *self._template_and_values(rules),
            rules.system_prompt,
            "".join(map(self._text_of, rules.start)),
        )
        self.chats = bool(self.markup.template)
        """Whether it can make a prompt of messages."""

    @classmethod
    async def of(cls, files: Mapping[str, bytes], rules: Conventions) -> Self | None:
        if not any(name in files for name in FORMATS):
            return None
        with failing_as(FileError, "the tokenizer is not one that can be read"):
            description = described(files)
            return cls(await libraries.tokenizer(description), description.get("added_tokens", ()), rules)

    def encode(self, text: str) -> list[int]:
        """The ids of a text as it stands, after any that the model starts with."""
        return self._started(self._encode(text, not self.markup.start))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of some ids, without special tokens."""
        try:
            return str(self._own.decode([*map(int, ids)]))
        except Exception as error:
            raise ArgumentError(f"the tokenizer can't decode those ids: {error}") from None

    def stop(self, token: Token) -> Token:
        """The id of a text that is a special token, since a decoded text has none."""
        return self.markup.specials.get(token.strip(), token) if isinstance(token, str) else token

    async def template(self) -> Template:
        self._template = self._template or await Template.of(self.markup.template, self.markup.values)
        return self._template

    async def prompt(self, messages: Messages) -> list[int]:
        """The ids that ask for the next message. A special token that is spelled in a message stays text."""
        if not self.chats:
            raise ArgumentError("the tokenizer has no chat template: put its tokenizer_config.json beside it")
        markup = self.markup
        text = (await self.template()).filled([*map(markup.escaper.message, messages)])
        if markup.system_prompt:
            text = markup.system_prompt + text.removeprefix(markup.start_text)
        return self._started([id for part in text.split(CUT) for id in self._encode(part, False)])

    def _template_and_values(self, rules: Conventions) -> tuple[str, dict[str, Any]]:
        if rules.affixes and not rules.template:
            affixes = {"assistant": ("", ""), **rules.affixes}
            return OF_AFFIXES, {"affixes": affixes, "roles": [*affixes]}
        ends = {"bos_token": rules.start, "eos_token": rules.stops}
        names = {name: self._text_of(tokens[0]) if tokens else "" for name, tokens in ends.items()}
        return rules.template, {**names, **rules.names, "add_generation_prompt": True}

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        with failing_as(ArgumentError, "the tokenizer can't encode that text"):
            return [*map(int, self._own.encode(text, add_special_tokens=add_special_tokens).ids)]

    def _started(self, ids: list[int]) -> list[int]:
        """A template may have put the start there already."""
        start = self.markup.start
        return ids if ids[: len(start)] == start else start + ids

    def _ids_of(self, token: Token) -> list[int]:
        return self._encode(token, False) if isinstance(token, str) else [token]

    def _text_of(self, token: Token) -> str:
        return token if isinstance(token, str) else self._own.id_to_token(token) or ""
