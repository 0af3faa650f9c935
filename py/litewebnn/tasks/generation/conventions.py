"""What a model's files say of how to talk to it: its template, and the tokens that start and stop a text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from litewebnn.errors import UnsupportedError, located
from litewebnn.io import packed
from litewebnn.io.packed import settings
from litewebnn.io.protobuf import Message

Token = int | str
_ROLES = "user", "assistant", "system"


class Conventions(NamedTuple):
    start: tuple[Token, ...] = ()
    """What goes before each prompt."""
    stops: tuple[Token, ...] = ()
    template: str = ""
    affixes: Mapping[str, tuple[str, str]] = {}
    """In place of a template: what stands before and after a message of each role."""
    names: Mapping[str, str] = {}
    """The tokens that a template knows by name, such as `eos_token`."""
    system_prompt: str = ""
    """The text that opens every chat, with whatever markup it needs."""


def read(files: Mapping[str, bytes]) -> Conventions:
    """The hub's files come before a bundle's metadata, since a caller gave them. The stops of both count."""
    with located("the bundle's metadata"):
        if packed.LLM_METADATA in files:
            own = _of_litertlm(Message(files[packed.LLM_METADATA]))
        else:
            own = _of_task(Message(files.get("METADATA", b"")), packed.TOKENIZER in files)
    hub = _of_hub(files)
    return own._replace(stops=own.stops + hub.stops, template=hub.template or own.template, names=hub.names)


def _of_litertlm(metadata: Message) -> Conventions:
    """The conventions of a .litertlm file. The fields' numbers are those of llm_metadata.proto."""

    def tokens(union: Message) -> tuple[Token, ...]:
        return (union.text(2),) if union.text(2) else tuple(union.message(1).numbers(1))

    stops = tuple(each[0] for each in map(tokens, metadata.messages(2)) if len(each) == 1)
    return Conventions(tokens(metadata.message(1)), stops, metadata.text(7), _affixes(metadata.message(3), 1))


def _of_task(metadata: Message, has_json: bool) -> Conventions:
    """The conventions of a .task bundle. The fields' numbers are those of llm_params.proto."""
    if any(metadata.numbers(7)) and not has_json:
        raise UnsupportedError(
            "it maps bytes to other characters; pass the model's tokenizer.json as tokenizer="
        )
    start = metadata.text(6) or metadata.number(4) if 4 in metadata or metadata.text(6) else None
    affixes, older = _affixes(metadata.message(17), 2), metadata.message(8)
    if not affixes and 8 in metadata:
        # In the older form, the suffix ends the user's turn and begins the model's.
        closing = re.match(r"\s*<[^>]*>\n?", older.text(3))
        affixes = {"user": (older.text(2), older.text(3)), "assistant": ("", closing[0] if closing else "")}
    templates = older, *map(metadata.message(17).message, (3, 1, 2))
    return Conventions(
        start=() if start is None else (start,),
        stops=tuple(metadata.texts(5)),
        affixes=affixes,
        system_prompt=next((each.text(1) for each in templates if each.text(1)), ""),
    )


def _affixes(templates: Message, prefix: int) -> dict[str, tuple[str, str]]:
    given = {role: templates.message(field) for field, role in enumerate(_ROLES, 1) if field in templates}
    return {role: (each.text(prefix), each.text(prefix + 1)) for role, each in given.items()}


def _of_hub(files: Mapping[str, bytes]) -> Conventions:
    config, generation = settings(files, "tokenizer_config.json"), settings(files, "generation_config.json")
    tokens = {
        key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()
    }
    names = {key: text for key, text in tokens.items() if key.endswith("_token") and isinstance(text, str)}
    template = files.get("chat_template.jinja", b"").decode(errors="replace") or config.get("chat_template")
    if isinstance(template, list):
        usual = (each for each in template if isinstance(each, dict) and each.get("name") == "default")
        template = next(usual, {}).get("template")
    ends = generation.get("eos_token_id")
    stops = [names.get("eos_token"), *(ends if isinstance(ends, list) else [ends])]
    return Conventions(
        stops=tuple(stop for stop in stops if isinstance(stop, Token)),
        template=template if isinstance(template, str) else "",
        names=names,
    )
