"""Finds the words of a text, and the first token of each.

The JavaScript tokenizer doesn't tell where in the text a token stands, and a normalizer may drop, add or change
characters, so a token can't be searched for. But the tokenizer can spell any part of the text in tokens. A text is cut
only where the spellings of its parts, one after another, are exactly the spelling of the whole. The length of a
spelling then tells which tokens are that part's.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from litewebnn.errors import UnsupportedError

_SPACES = " \t\n\r\xa0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_RUNS = re.compile(f"[{_SPACES}]+|[^{_SPACES}]+")
_SPACE_MARKS = "▁ĠĊčĉ \n\r\t"
"""How tokens spell white space. A tokenizer may add some or drop some, so it is no part of a spelling."""
_WITHOUT_SPACES = str.maketrans("", "", _SPACE_MARKS)
_IDEOGRAPH = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ceaf\U0002f800-\U0002fa1f]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
"""Thai, Lao, Burmese and Khmer, which have no spaces between words."""


class Word(NamedTuple):
    """The word `text[start:end]`. `token` is the index of its first token."""

    start: int
    end: int
    token: int


def words_of(text: str, tokens: Sequence[str], tokenize: Callable[[str], Sequence[str]]) -> list[Word]:
    """`tokens` are what `tokenize` gives for the text. Parts of the text that share a token are one word."""

    @cache
    def spelling(part: str) -> str:
        return "".join(tokenize(part)).translate(_WITHOUT_SPACES)

    parts = _RUNS.findall(text)
    for stands_alone in _is_sign, _is_unspaced:
        cuts = ((part, [*_cut(part, stands_alone)]) for part in parts)
        parts = [
            x
            for part, cut in cuts
            for x in (cut if "".join(map(spelling, cut)) == spelling(part) else [part])
        ]
    if "".join(map(spelling, parts)) != "".join(tokens).translate(_WITHOUT_SPACES):
        raise UnsupportedError(
            "the tokenizer joins words across spaces, so their places in the text are unknown"
        )

    firsts, spelled = dict[int, int](), 0
    for i, token in enumerate(tokens):
        if spelled not in firsts or token.startswith(
            tuple(_SPACE_MARKS)
        ):  # of several spaces, the word has the last
            firsts[spelled] = i
        spelled += len(token.translate(_WITHOUT_SPACES))

    words: list[Word] = []
    start = spelled = 0
    for part in parts:
        end, size = start + len(part), len(spelling(part))
        if size and not part.isspace():
            if spelled in firsts:
                words.append(Word(start, end, firsts[spelled]))
            elif words:
                words[-1] = words[-1]._replace(end=end)
        start, spelled = end, spelled + size
    return words


def _cut(part: str, stands_alone: Callable[[str], bool]) -> Iterator[str]:
    for is_alone, characters in groupby(part, stands_alone):
        run = "".join(characters)
        yield from run if is_alone else [run]


def _is_sign(character: str) -> bool:
    """Punctuation and ideographs are words by themselves, as they are to BERT."""
    category = unicodedata.category(character)[0]
    return category == "P" or (category == "S" and character.isascii()) or bool(_IDEOGRAPH.match(character))


def _is_unspaced(character: str) -> bool:
    """Whether a character's script has no spaces, so that any token may start a word.

    WordPiece spells a word's later tokens with ##, so it keeps them.
    """
    return unicodedata.east_asian_width(character) == "W" or bool(_UNSPACED.match(character))
