"""Keeps the special tokens that are spelled in chat messages as plain text."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

CUT = "\ufdd0"
"""A noncharacter that marks where a prompt is cut in two before it is encoded, so that no token spans the place."""

_USUAL_ROLES = "system", "user", "assistant", "tool"


class Escaper:
    """Puts a `CUT` into each of `specials`. `known` is text from the model's own files, which names its roles."""

    def __init__(self, specials: Collection[str], known: str):
        self._specials, self._known = [*filter(None, map(_folded, specials))], known
        self._start = re.compile(f"(?={'|'.join(map(re.escape, self._specials)) or '(?!)'})")

    def message(self, message: Mapping[str, Any]) -> dict[str, Any]:
        return {**self._value(message), "role": self._role(message["role"])}

    def _role(self, role: str) -> str:
        """Templates make tokens of roles, as in `'<|' + role + '|>'`, so a strange role is cut off at both ends."""
        is_word = re.fullmatch(r"[\w-]+", role, re.ASCII)
        if is_word and (role in _USUAL_ROLES or f"'{role}'" in self._known or f'"{role}"' in self._known):
            return role
        if is_word and not any(role.lower() in special.lower() for special in self._specials):
            return role
        return CUT + self._text(role) + CUT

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
        starts = {sources[found.start()] for found in self._start.finditer("".join(folded))}
        return "".join(character + CUT if i in starts else character for i, character in enumerate(text))


def _folded(text: str) -> str:
    """The text as a tokenizer's normalizer may leave it: with full-width letters as usual ones, and no controls."""
    forms = (form for character in text for form in unicodedata.normalize("NFKC", character))
    return "".join(form for form in forms if form.isspace() or unicodedata.category(form) != "Cc")
