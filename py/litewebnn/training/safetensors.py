"""The safetensors format: the length of a JSON header, the header, and the tensors' bytes.

Its own library has no build for the browser.
"""

import json
import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from litewebnn import files, limits
from litewebnn.errors import FileError, located
from litewebnn.graph import Array

_METADATA = "__metadata__"
_NATIVE = {
    "BOOL": np.dtype(bool),
    "C64": np.dtype("complex64"),
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}


class _SmallFloat(NamedTuple):
    """A sign, an exponent and a fraction in `bits`. `special` has the codes that stand for something else."""

    bits: int
    fraction: int
    bias: int
    special: Mapping[int, float] = {}

    def values(self) -> Array:
        """The value of each code."""
        exponents, steps = np.divmod(np.arange(1 << self.bits - 1), 1 << self.fraction)
        sizes = ((exponents > 0) + steps / 2**self.fraction) * 2.0 ** (exponents.clip(1) - self.bias)
        return np.array([self.special.get(*pair) for pair in enumerate([*sizes, *-sizes])], np.float32)


_SMALL = {
    "F4": _SmallFloat(4, 1, 1),
    "F8_E4M3": _SmallFloat(8, 3, 7, dict.fromkeys([127, 255], math.nan)),
    "F8_E4M3FNUZ": _SmallFloat(8, 3, 8, {128: math.nan}),
    "F8_E5M2": _SmallFloat(
        8, 2, 15, {124: math.inf, 252: -math.inf} | dict.fromkeys([125, 126, 127, 253, 254, 255], math.nan)
    ),
    "F8_E5M2FNUZ": _SmallFloat(8, 2, 16, {128: math.nan}),
}
_BITS = {
    "BF16": 16,
    "F8_E8M0": 8,
    **{code: small.bits for code, small in _SMALL.items()},
    **{code: 8 * dtype.itemsize for code, dtype in _NATIVE.items()},
}


def load_safetensors(source: files.AnyPath | bytes) -> dict[str, Array]:
    """The arrays in a .safetensors file by name, given its path or its bytes.

    Floats that NumPy lacks, such as BF16 and those of 8 bits, come as float32, which holds them exactly.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return decode(bytes(source))[0]
    data = files.read_bytes(source)
    with located(os.fspath(source)):
        return decode(data)[0]


def encode(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> bytes:
    codes = {dtype: code for code, dtype in _NATIVE.items()}
    header: dict[str, object] = {_METADATA: metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *(array.tobytes() for array in arrays.values())])


@limits.within_memory("read the tensors")
def decode(data: bytes) -> tuple[dict[str, Array], dict[str, str]]:
    """The tensors, each in memory of its own, and the metadata."""
    length = int.from_bytes(data[:8], "little")
    if not data[8:1024].lstrip().startswith(b"{"):
        raise FileError("this is not a safetensors file")
    try:
        header, body = json.loads(data[8 : 8 + length]), np.frombuffer(data, np.uint8, offset=8 + length)
        metadata = dict(header.pop(_METADATA, None) or {})
        spans = sorted(entry["data_offsets"] for entry in header.values())
        if [0, *(end for _, end in spans)] != [*(start for start, _ in spans), len(body)]:
            raise ValueError("its tensors don't fill its bytes, one after another")
        return {name: _tensor(name, entry, body) for name, entry in header.items()}, metadata
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FileError(f"the safetensors file is cut short or damaged ({error!s:.80})") from None


def _tensor(name: str, entry: Mapping[str, Any], body: Array) -> Array:
    (start, end), shape, code = entry["data_offsets"], entry["shape"], entry["dtype"]
    if code not in _BITS:
        raise FileError(f"the tensor {name!r:.80} has the data type {code!r:.20}, which litewebnn can't read")
    is_shape = isinstance(shape, list) and all(type(size) is int and size >= 0 for size in shape)
    if not is_shape or 8 * (end - start) != math.prod(shape) * _BITS[code]:
        raise ValueError(f"the bytes of {name!r} don't fit its shape")
    return _values(body[start:end], code).reshape(shape)


def _values(stored: Array, code: str) -> Array:
    if code in _NATIVE:
        return stored.astype(bool) if code == "BOOL" else stored.copy().view(_NATIVE[code])
    if code == "BF16":
        return (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if code == "F8_E8M0":  # a power of two alone
        return np.array([*2.0 ** np.arange(-127, 128), np.nan], np.float32)[stored]
    codes = np.stack([stored & 15, stored >> 4], 1) if code == "F4" else stored
    return np.asarray(_SMALL[code].values()[codes])
