"""Einstein summation, as transposes, sums and matrix products."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand
from litewebnn.onnx.converters.linalg import product
from litewebnn.onnx.converters.registry import Call, converts


class _Term(NamedTuple):
    """An operand, with a letter for each axis. The axes of an ellipsis get letters beyond ASCII."""

    x: Operand
    letters: str

    def arranged(self, *groups: str) -> Operand:
        """The operand with an axis for each group of letters."""
        sizes = dict(zip(self.letters, self.x.shape))
        moved = ops.transpose(self.x, permutation=[*map(self.letters.index, "".join(groups))])
        return ops.reshape_to(moved, [math.prod(sizes[letter] for letter in group) for group in groups])

    def keeping(self, wanted: str) -> "_Term":
        """The term summed over its other letters."""
        axes = [axis for axis, letter in enumerate(self.letters) if letter not in wanted]
        kept = "".join(letter for letter in self.letters if letter in wanted)
        return _Term(ops.reduce_sum(self.x, axes=axes), kept) if axes else self


def _ellipsis(count: int) -> str:
    return "".join(chr(256 + axis) for axis in reversed(range(count)))


def _diagonal(term: _Term) -> _Term:
    """The term with each of its letters once."""
    x, letters = term
    for last, letter in enumerate(letters):
        if (first := letters.index(letter)) < last:
            others = [axis for axis in range(x.rank) if axis not in (first, last)]
            square, size = ops.transpose(x, permutation=[*others, first, last]), x.shape[first]
            flat = ops.reshape(square, [*square.shape[:-2], size * size])
            picked = flat.gather(np.arange(size) * (size + 1), axis=len(others))
            return _diagonal(_Term(picked, "".join(letters[axis] for axis in others) + letter))
    return term


def _contracted(a: _Term, b: _Term, wanted: str) -> _Term:
    a, b = a.keeping(wanted + b.letters), b.keeping(wanted + a.letters)
    shared = [letter for letter in a.letters if letter in b.letters]
    batch, summed = ("".join(x for x in shared if (x in wanted) == is_wanted) for is_wanted in (True, False))
    rows, columns = ("".join(letter for letter in term.letters if letter not in shared) for term in (a, b))
    y = product(a.arranged(*batch, rows, summed), b.arranged(*batch, summed, columns))
    sizes = dict(zip(a.letters + b.letters, a.x.shape + b.x.shape))
    return _Term(
        ops.reshape_to(y, [*y.shape[:-2], *map(sizes.__getitem__, rows + columns)]), batch + rows + columns
    )


@converts("Einsum")
def einsum(op: Call, *inputs: Operand, equation: str) -> Operand:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = [
        _Term(x, text.replace("...", _ellipsis(x.rank + 3 - len(text))))
        for x, text in zip(inputs, left.split(","), strict=True)
    ]
    if any(len(letters) != x.rank for x, letters in terms):
        raise ShapeError(f"{equation!r} must have a letter for each axis")
    counts = Counter("".join(term.letters for term in terms))
    spread = _ellipsis(sum(not letter.isascii() for letter in counts))
    single = "".join(sorted(letter for letter, count in counts.items() if count == 1 and letter.isascii()))
    wanted = right.replace("...", spread) if arrow else spread + single
    result, *rest = map(_diagonal, terms)
    while rest:
        other, *rest = rest
        result = _contracted(result, other, wanted + "".join(term.letters for term in rest))
    return result.keeping(wanted).arranged(*wanted)
