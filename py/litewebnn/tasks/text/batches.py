"""Groups the texts of a list into batches. `webnn_bridge/tasks/batches.js` does the same in an export."""

from collections.abc import Iterator, Mapping, Sequence

from litewebnn.errors import Error
from litewebnn.runtime.program import Program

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


def batches(lengths: Sequence[int], sizes: Sizes) -> Iterator[list[int]]:
    """The places of the texts in each batch, longest first. All are padded to the first one's length.

    A batch takes about two thirds of the time for each token. If it would be emptier than that, the first runs alone.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        longest = lengths[waiting[-1]]
        size = sizes.get(longest, 1)
        batch = waiting[-size:][::-1]
        if 3 * sum(lengths[i] for i in batch) < 2 * size * longest:
            batch = batch[:1]
        del waiting[-len(batch) :]
        yield batch
