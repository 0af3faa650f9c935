"""The part of a language model's cache that can't be rewound.

Attention keeps each token's keys and values at the token's position, and a mask hides those that are out of date. The
state of a convolution or of linear attention, and a ring buffer, change for good with each token that they read.
"""

from collections.abc import Collection

from litewebnn.io.resident import Resident
from litewebnn.runtime.carry import Carried
from litewebnn.runtime.program import Program, Variables
from litewebnn.runtime.state import State

MOST_SNAPSHOTS = 4
"""Each holds a whole recurrent state, which for linear attention is a matrix for each head of each layer."""


def padding_ids(prefill: Program) -> set[int]:
    """The ids that a prefill compares its tokens with, to keep padding out of the recurrent state.

    The graph is asked because the metadata's `pad_token` is missing from older files and from a bare .tflite file.
    """
    if not prefill.is_whole:
        return set()
    tokens = {x for info, x in zip(prefill.inputs, prefill.graph.inputs) if info.name == "tokens"}
    found = set()
    for node in prefill.graph.work:
        if tokens.isdisjoint(node.inputs):
            continue
        if node.op.name in ("reshape", "cast", "identity"):
            tokens.update(node.outputs)
        elif node.op.name in ("equal", "not_equal"):
            found |= {int(id) for x in node.inputs if x.data is not None for id in x.data.flat}
    return found


class Snapshots:
    """The recurrent state as it was after some numbers of tokens. Each is good while those tokens stay in the cache."""

    def __init__(self, names: Collection[str]):
        self._keys = {*map(Carried, names)}
        self._saved: dict[int, Variables] = {}

    def save(self, state: State, count: int) -> None:
        """Keep the state that follows `count` tokens. Nothing is copied: the next run writes to new tensors."""
        self._saved[count] = {key: x for key, x in state.written.items() if key in self._keys}
        for x in self._saved[count].values():
            if isinstance(x, Resident):
                x.is_shared = True
        if len(self._saved) > MOST_SNAPSHOTS:
            del self._saved[min(self._saved)]

    def restore(self, state: State, most: int) -> int:
        """Go back to the latest snapshot of at most `most` tokens, or else to the start. Give its number of tokens."""
        self._saved = {count: saved for count, saved in self._saved.items() if count <= most}
        count = max(self._saved, default=0)
        others = {key: x for key, x in state.written.items() if key not in self._keys}
        state.written = others | self._saved.get(count, {})
        return count

    def clear(self) -> None:
        self._saved.clear()
