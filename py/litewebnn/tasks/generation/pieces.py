"""Turns tokens into text as they come."""

from collections.abc import Callable, Sequence

_PARTIAL = "\ufffd"
"""What a tokenizer gives for the first bytes of a character."""
_LONGEST_CHARACTER = 4
_WINDOW = 8
"""The number of ids that are decoded again with each new one, which saves a second call for most."""


class Pieces:
    """Turns ids into text. It holds back a partial character, and what may be the start of a text in `stops`."""

    def __init__(self, decode: Callable[[list[int]], str], prompt: list[int], stops: Sequence[str]):
        self._decode, self._stops = decode, stops
        # A token's text depends on what is before it, as where a first space is dropped.
        ends = (prompt[-count:] for count in range(1, _LONGEST_CHARACTER + 1))
        self._before = next((ids for ids in ends if _PARTIAL not in decode(ids)), [])
        self._shown = decode(self._before)
        self._waiting: list[int] = []
        self._held = ""
        self.has_stopped = False

    def add(self, id: int) -> str:
        """The text that is now certain."""
        self._waiting.append(id)
        whole, text = self._new()
        if not text or text.endswith(_PARTIAL):
            return ""
        if len(self._before) < _WINDOW:
            self._before, self._shown = self._before + self._waiting, whole
        else:
            self._before, self._shown = self._waiting, self._decode(self._waiting)
        self._waiting = []
        text = self._until_stop(self._held + text)
        starts = (n for stop in self._stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
        certain = len(text) - (0 if self.has_stopped else max(starts, default=0))
        self._held = text[certain:]
        return text[:certain]

    def rest(self) -> str:
        return self._until_stop(self._held + self._new()[1])

    def _new(self) -> tuple[str, str]:
        """The text of the latest ids, and the part of it that hasn't been given."""
        whole = self._decode(self._before + self._waiting)
        is_longer = whole.startswith(self._shown)
        return whole, whole[len(self._shown) :] if is_longer else self._decode(self._waiting)

    def _until_stop(self, text: str) -> str:
        if places := [text.find(stop) for stop in self._stops if stop in text]:
            self.has_stopped = True
        return text[: min(places, default=len(text))]
