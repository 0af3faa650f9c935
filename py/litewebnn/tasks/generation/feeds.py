"""The inputs that a language model takes beside its cache: tokens, their positions, masks and the GPU's parameters."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array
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
        """Whether `feed` can make this input of a signature that takes `length` tokens."""
        size = math.prod(info.shape)
        if info.name == "param_tensor":
            return size >= _PARAMETERS
        if info.name == "local_mask":
            # A longer run would write over its own tokens.
            return length <= self.ring and size == length * (self.ring + (length if length > 1 else 0))
        return size == {"tokens": length, "input_pos": length, "mask": length * self.context}.get(info.name)

    def feed(self, info: TensorInfo, tokens: list[int], start: int, length: int, pad: int) -> Array:
        """One input of a run that reads `tokens` from position `start` on, padded to `length` with `pad`."""
        values: Array
        if info.name == "tokens":
            values = np.array(tokens + [pad] * (length - len(tokens)), info.dtype)
        elif info.name == "input_pos":
            values = np.arange(start, start + length, dtype=info.dtype)
        elif info.name == "param_tensor":
            end = start + len(tokens)
            values = np.zeros(math.prod(info.shape), info.dtype)
            values[:_PARAMETERS] = start, end, end
        else:
            is_local = info.name == "local_mask"
            seen = self._in_window(start, length) if is_local else np.tri(length, self.context, start, bool)
            values = seen if info.dtype == bool else np.where(seen, 0, -np.inf).astype(info.dtype)
        return values.reshape(info.shape)

    def _in_window(self, start: int, length: int) -> Array:
        """Which keys each new token attends to in a layer with a ring buffer.

        Decoding writes its token to the ring first. A prefill reads the ring as it was, followed by its own tokens.
        """
        new = np.arange(start, start + length)
        latest = start if length == 1 else start - 1
        in_ring = latest - (latest - np.arange(self.ring)) % self.ring
        keys = in_ring if length == 1 else np.concatenate([in_ring, new])
        distances = new[:, None] - keys
        seen: Array = (keys >= 0) & (distances >= 0) & (distances < self.window)
        return seen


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
