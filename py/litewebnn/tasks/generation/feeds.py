"""Graph functions for what a language model takes beside its cache: positions, masks and the GPU's parameters."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand, constant
from litewebnn.io.packed import EXECUTOR_METADATA
from litewebnn.io.protobuf import Message
from litewebnn.io.tensors import TensorInfo

NAMES = "tokens", "input_pos", "mask", "local_mask", "param_tensor"
_KEYS_OR_VALUES = re.compile(r"(^|_)(k|v|keys?|values?)(_|\d|$)")
_PARAMETERS = 3
"""The count of numbers that are set in `param_tensor`: where the write starts and ends, and where attention ends."""


class Layout(NamedTuple):
    """The sizes of a model's cache, in tokens."""

    context: int
    ring: int = 0
    """The size of the ring buffers that layers with a sliding window keep, if the model takes a `local_mask`."""
    window: int = 0
    """How many tokens such a layer attends to, the current one included."""

    @classmethod
    def of(cls, inputs: Mapping[str, TensorInfo], files: Mapping[str, bytes]) -> "Layout":
        """The layout, from the inputs of `decode`, and the files that came with the model."""
        if "local_mask" not in inputs:
            return cls(_context(inputs))
        ring = math.prod(inputs["local_mask"].shape)
        # The numbers of the fields are those of executor_metadata.proto.
        window = Message(files.get(EXECUTOR_METADATA, b"")).message(1).message(3).number(3)
        if not 0 < window <= ring:
            raise UnsupportedError(
                "'decode' takes a 'local_mask', but the file doesn't give a sliding window that fits it: "
                "load the .litertlm file that was exported with this model"
            )
        return cls(_context(inputs), ring, window)

    def is_ring(self, info: TensorInfo) -> bool:
        """Whether a tensor of the cache is a ring buffer of keys or values."""
        return bool(_KEYS_OR_VALUES.search(info.name)) and self.ring in info.shape

    def can_rewind(self, info: TensorInfo) -> bool:
        """Whether a tensor of the cache is known to hold keys or values for the whole context.

        A wrong "no" costs only time, so an unknown tensor gets that.
        """
        return (
            bool(_KEYS_OR_VALUES.search(info.name)) and self.context in info.shape and not self.is_ring(info)
        )

    def can_feed(self, info: TensorInfo, length: int) -> bool:
        """Whether `feeds` can make this input of a signature that takes `length` tokens."""
        size = math.prod(info.shape)
        if info.name == "param_tensor":
            return size >= _PARAMETERS
        if info.name == "local_mask":
            # A longer run would write over its own tokens.
            return length <= self.ring and size == length * (self.ring + (length if length > 1 else 0))
        return size == {"tokens": length, "input_pos": length, "mask": length * self.context}.get(info.name)

    def feeds(
        self, inputs: Sequence[TensorInfo], tokens: Operand, positions: Operand, end: Operand
    ) -> list[Operand]:
        """The inputs of a run that reads `tokens` at neighbouring `positions`. From `end` on they are padding."""
        start, rows = ops.cut(positions, 0, 0, 1), ops.reshape(positions, [tokens.size, 1])

        def feed(info: TensorInfo) -> Operand:
            if info.name == "param_tensor":
                return ops.pad(ops.concat([start, end, end], 0), [0], [math.prod(info.shape) - _PARAMETERS])
            if info.name in ("tokens", "input_pos"):
                return tokens if info.name == "tokens" else positions
            is_local = info.name == "local_mask"
            seen = (
                self._in_window(start, positions) if is_local else _range(self.context).lesser_or_equal(rows)
            )
            if info.dtype == bool:
                return seen
            return ops.where(seen, constant(0, "float32"), constant(-np.inf, "float32"))

        return [ops.cast_to(ops.reshape_to(feed(info), info.shape), info.storage_type) for info in inputs]

    def _in_window(self, start: Operand, positions: Operand) -> Operand:
        """Which keys each new token attends to in a layer with a ring buffer.

        Decoding writes its token to the ring first. A prefill reads the ring as it was, followed by its own tokens.
        """
        is_decoding = positions.size == 1
        latest = start if is_decoding else start - 1
        in_ring = latest - (latest + self.ring - _range(self.ring)) % self.ring
        keys = in_ring if is_decoding else ops.concat([in_ring, positions], 0)
        rows = ops.reshape(positions, [positions.size, 1])
        oldest = ops.max(rows - (self.window - 1), rows.like(0))
        return oldest.lesser_or_equal(keys).logical_and(keys.lesser_or_equal(rows))


def _range(count: int) -> Operand:
    return constant(np.arange(count, dtype=np.int32))


def _context(inputs: Mapping[str, TensorInfo]) -> int:
    """The context's size. Keys are [1, positions, heads, size] or [1, heads, positions, size], with fewer heads."""
    if "mask" in inputs:
        return math.prod(inputs["mask"].shape)
    keys = [
        info.shape for name, info in inputs.items() if name.startswith("kv_cache_k") and len(info.shape) == 4
    ]
    if not keys:
        raise UnsupportedError(
            "'decode' has neither a 'mask' nor a 'kv_cache_k_0' to tell its context's size by"
        )
    return max(max(shape[1:3]) for shape in keys)
