"""The safetensors format: the length of a JSON header, the header, and the tensors' bytes.

Its own library has no build for the browser.
"""

import json
import math
from collections.abc import Mapping

import numpy as np

from litewebnn.errors import FileError
from litewebnn.graph import Array, DType

_DTYPES: dict[str, DType] = {"F64": np.dtype("<f8"), "F32": np.dtype("<f4")}
_METADATA = "__metadata__"


def encode(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> bytes:
    codes = {dtype: code for code, dtype in _DTYPES.items()}
    header: dict[str, object] = {_METADATA: metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *(array.tobytes() for array in arrays.values())])


def decode(data: bytes) -> tuple[dict[str, Array], dict[str, str]]:
    """The tensors and the metadata."""
    length = int.from_bytes(data[:8], "little")
    if data[8:9] != b"{":
        raise FileError("this is not a safetensors file")
    try:
        header, body = json.loads(data[8 : 8 + length]), memoryview(data)[8 + length :]
        metadata, arrays = dict(header.pop(_METADATA, {})), {}
        for name, entry in header.items():
            (start, end), shape, dtype = entry["data_offsets"], entry["shape"], _DTYPES[entry["dtype"]]
            if (
                not 0 <= start <= end <= len(body)
                or min(shape, default=1) < 1
                or end - start != math.prod(shape) * dtype.itemsize
            ):
                raise ValueError(f"the bytes of {name!r} aren't there")
            arrays[name] = np.frombuffer(body[start:end], dtype).reshape(shape)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FileError(f"the safetensors file is cut short or damaged ({error!s:.80})") from None
    return arrays, metadata
