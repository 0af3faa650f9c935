"""Keeps the special tokens that are spelled in chat messages as plain text."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

CUT = "\ufdd0"
"""A noncharacter that marks where a prompt is cut in two before it is encoded, so that no token spans the place."""

_USUAL_ROLES = "system", "user", "assistant", "tool"
_CONTROLS = r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]"
"""The control characters that aren't white space."""


class Escaper(NamedTuple):
    """Puts a `CUT` into each special token. Its patterns mean the same in JavaScript."""

    specials: str
    """A pattern that matches where one starts, in folded text."""
    in_specials: str
    """All their text, in lowercase."""
    roles: Sequence[str]
    """Those that the model knows."""
    controls: str = _CONTROLS

    @classmethod
    def of(cls, specials: Collection[str], template: str) -> Self:
        folded = [*filter(None, ("".join(map(_folded, text)) for text in specials))]
        quoted = re.findall(r"""['"]([\w-]+)(?=['"])""", template, re.ASCII)
        pattern = f"(?={'|'.join(map(re.escape, folded)) or '(?!)'})"
        return cls(pattern, " ".join(folded).lower(), sorted({*_USUAL_ROLES, *quoted}))

    def message(self, message: Mapping[str, Any]) -> dict[str, Any]:
        return {**self._value(message), "role": self._role(message["role"])}

    def _role(self, role: str) -> str:
        """Templates make tokens of roles, as in `'<|' + role + '|>'`, so a strange role is cut off at both ends."""
        is_harmless = re.fullmatch(r"[\w-]+", role, re.ASCII) and role.lower() not in self.in_specials
        return role if role in self.roles or is_harmless else CUT + self._text(role) + CUT

    def _value(self, value: Any) -> Any:
        """A template may show any part of a message, such as a name or the arguments of a call."""
        if isinstance(value, Mapping):
            return {self._value(key): self._value(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [*map(self._value, value)]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        folded = [*map(_folded, text)]
        sources = [i for i, characters in enumerate(folded) for _ in characters]
        starts = {sources[found.start()] for found in re.finditer(self.specials, "".join(folded))}
        return "".join(character + CUT if i in starts else character for i, character in enumerate(text))


def _folded(character: str) -> str:
    """A character as a tokenizer's normalizer may leave it: a full-width letter as a usual one, and no control."""
    if character.isascii() and character.isprintable():
        return character
    return re.sub(_CONTROLS, "", unicodedata.normalize("NFKC", character))
