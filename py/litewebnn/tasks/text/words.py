"""Finds the words of a text by the offsets that `tokenizers` gives in CPython.

The JavaScript tokenizer gives none, so `webnn_bridge/tasks/words.js` finds the same words in another way.
"""

import re
import unicodedata
from typing import Any

Word = tuple[int, int, int]
"""The index of a word's first token, and where in the text it starts and ends."""

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u115f\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\U0001f300-\U0003fffd]"
)
"""Thai, Lao, Burmese, Khmer, the scripts of East Asia and emoji, where any token may start a word."""
_SPACES = re.compile("[ \t\n\r\xa0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*")


def words_of(text: str, encoding: Any) -> list[Word]:
    """Parts of the text that share a token are one word, and so are the pieces that WordPiece joins with ##."""
    words: list[Word] = []
    space = None
    """A token of white space alone, if the last one was. It belongs to the word after it."""
    for i, (token, (start, end)) in enumerate(zip(encoding.tokens, encoding.offsets)):
        start = _after_spaces(text, start)
        is_mark = not token.strip("▁ĠĊčĉ ")
        if is_mark or start >= end:
            space = i if is_mark else None
            continue
        if words and (
            start < words[-1][2] or token.startswith("##") or not _parts(text, words[-1][2], start)
        ):
            words[-1] = (*words[-1][:2], end)
        else:
            words.append((i if space is None or token[0] in "▁Ġ" else space, start, end))
        space = None
    limits = [*(start for _, start, _ in words[1:]), len(text)]
    return [
        (token, start, _after_accents(text, end, limit)) for (token, start, end), limit in zip(words, limits)
    ]


def _after_accents(text: str, end: int, limit: int) -> int:
    """A normalizer may drop the marks at a word's end, and then no token's offsets cover them."""
    while end < limit and unicodedata.category(text[end]) in ("Mn", "Mc", "Me", "Cf"):
        end += 1
    return end


def _after_spaces(text: str, start: int) -> int:
    spaces = _SPACES.match(text, start)
    return spaces.end() if spaces else start


def _parts(text: str, end: int, start: int) -> bool:
    """Whether a token that starts at `start` is of another word than one that ends at `end`."""
    return any(_stands_alone(text[i]) or _after_spaces(text, i) > i for i in range(end - 1, start + 1))


def _stands_alone(character: str) -> bool:
    """Punctuation is a word by itself, as it is to BERT."""
    category = unicodedata.category(character)[0]
    return category == "P" or (category == "S" and character.isascii()) or bool(_UNSPACED.match(character))
