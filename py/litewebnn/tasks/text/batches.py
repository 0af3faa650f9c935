"""Groups the texts of a list into batches, longest first. All are padded to the length of their batch's first."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple, Self

import numpy as np

from litewebnn import ops
from litewebnn.errors import Error
from litewebnn.graph import Operand, constant
from litewebnn.runtime.program import Program
from litewebnn.tasks.pipeline import Tracer

_TOKENS = 256
"""The size of a batch. The kernels gain little from a larger one."""
LONGEST = _TOKENS // 2
"""Longer windows run alone."""

Sizes = Mapping[int, int]
"""For each padded length that is run in batches, how many texts a batch has."""


def batch_sizes(program: Program, lengths: Sequence[int]) -> Sizes:
    """Some files declare a free batch, but have a batch of one built into their operators. They get no batches."""
    sizes = {length: _TOKENS // length for length in lengths if length <= LONGEST}
    if not sizes:
        return {}
    try:
        pair = program.at_shapes({info.name: (2, lengths[0]) for info in program.inputs})
        takes_batch = pair.is_whole and all(
            (one.shape[:1], two.shape) == ((1,), (2, *one.shape[1:]))
            for one, two in zip(program.outputs, pair.outputs)
        )
    except Error:
        return {}
    return sizes if takes_batch else {}


class Waiting(NamedTuple):
    """The medium of `trace_count`. `webnn_bridge/tasks/batches.js` makes the same in an export."""

    lengths: Sequence[int]
    """The padded lengths of the longest texts that are left, with zeros after the last."""

    @classmethod
    def of(cls, lengths: Iterable[int], sizes: Sizes) -> Self:
        return cls([*islice(chain(lengths, repeat(0)), max(sizes.values()))])


def trace_count(sizes: Sizes, tracer: Tracer) -> Operand:
    """How many of the waiting texts make the next batch.

    A batch takes about two thirds of the time for each token. If it would be emptier than that, the first runs alone.
    """
    lengths = tracer.input("lengths", (max(sizes.values()),), "int32")
    longest = ops.item(lengths, 0)
    size = ops.only(constant([*sizes], "int32").equal(longest), longest.like([*sizes.values()])).reduce_max()
    taken = ops.only(lengths.like(np.arange(lengths.size)).lesser(size), lengths)
    is_full = (taken.reduce_sum() * 3).greater_or_equal(size * longest * 2)
    return ops.only(is_full, taken.clamp(max_value=1).reduce_sum()).clamp(min_value=1)
