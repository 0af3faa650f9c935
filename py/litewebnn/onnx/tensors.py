"""Turns a `TensorProto` into a constant that views the file."""

import math
from collections.abc import Mapping

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import FileError, LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims, DType, Operand, constant
from litewebnn.graph.options import integers
from litewebnn.io.protobuf import Bytes, Message
from litewebnn.passes.tidy import LARGEST_FOLDED

KINDS = (
    "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64 COMPLEX64 COMPLEX128"
    " BFLOAT16 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ UINT4 INT4 FLOAT4E2M1 FLOAT8E8M0 UINT2 INT2"
).split()
"""The element types, in the order of their numbers."""
PLAIN = {"FLOAT": "float32", "DOUBLE": "float64", "FLOAT16": "float16", "BOOL": "bool"} | {
    f"{sign}INT{bits}": f"{sign.lower()}int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}
"""The types that any tensor may have. Weights may also be bfloat16, or integers that share a byte."""
_PACKED = {"INT4": ("int8", 4), "UINT4": ("uint8", 4), "INT2": ("int8", 2), "UINT2": ("uint8", 2)}
_DIMS, _DATA_TYPE, _FLOATS, _INT32S, _INT64S, NAME, RAW_DATA, _DOUBLES, _UINT64S = 1, 2, 4, 5, 7, 8, 9, 10, 11
EXTERNAL_DATA, DATA_LOCATION = 13, 14


def kind_of(number: int) -> str:
    return KINDS[number] if 0 <= number < len(KINDS) else f"number {number}"


def kind_in(tensor: Message) -> str:
    return kind_of(tensor.number(_DATA_TYPE))


def is_readable(kind: str) -> bool:
    return kind in PLAIN or kind in _PACKED or kind == "BFLOAT16"


def dtype_of(kind: str) -> DType:
    if kind not in PLAIN:
        raise UnsupportedError(f"tensors of type {kind} are not supported")
    return np.dtype(PLAIN[kind])


def location_of(tensor: Message) -> str | None:
    """The file that has the tensor's bytes, unless the model's own does."""
    return _entries(tensor).get("location", "") if tensor.number(DATA_LOCATION) else None


def external_bytes(tensor: Message, files: Mapping[str, bytes]) -> Bytes:
    entries = _entries(tensor)
    file = memoryview(files[name := entries.get("location", "")])
    try:
        start = int(entries.get("offset", 0))
        length = int(entries.get("length", 0)) or _stored_bytes(tensor)
    except ValueError:
        raise LiteRtError("its place in the file of weights is not a number") from None
    if not 0 <= start <= start + length <= len(file):
        raise FileError(f"{name} has {len(file):,} bytes, but the model reads up to byte {start + length:,}")
    return file[start : start + length]


def decoded(tensor: Message, files: Mapping[str, bytes]) -> Operand:
    """A tensor of a type that `is_readable`. Half floats become float32, in which a graph computes."""
    kind, shape = kind_in(tensor), _shape(tensor)
    count = math.prod(shape)
    if kind in _PACKED:
        dtype, bits = _PACKED[kind]
        stored = _stored(tensor, files, "uint8", _stored_bytes(tensor)).view(dtype)
        if shape and shape[-1] * bits % 8 == 0:
            return ops.unpack(Operand.of(stored.reshape(*shape[:-1], shape[-1] * bits // 8)), bits)
        return Operand.of(ops.unpack(Operand.of(stored), bits).evaluate()[:count].reshape(shape))
    if kind in ("FLOAT16", "BFLOAT16"):
        halves = _stored(tensor, files, "uint16", count).reshape(shape)
        if kind == "BFLOAT16":
            return Operand.of(np.asarray(halves.astype(np.uint32) << 16).view(np.float32))
        weights = Operand.of(halves.view(np.float16))
        return (
            ops.cast(weights, "float32")
            if count > LARGEST_FOLDED
            else constant(weights.evaluate(), "float32")
        )
    return Operand.of(
        _stored(tensor, files, "uint8" if kind == "BOOL" else PLAIN[kind], count).reshape(shape)
    )


def _entries(tensor: Message) -> dict[str, str]:
    return {entry.text(1): entry.text(2) for entry in tensor.messages(EXTERNAL_DATA)}


def _shape(tensor: Message) -> Dims:
    limits.check_shape(shape := integers("its shape", tensor.numbers(_DIMS), least=0))
    return shape


def _stored_bytes(tensor: Message) -> int:
    kind = kind_in(tensor)
    bits = _PACKED[kind][1] if kind in _PACKED else 8 * np.dtype(PLAIN.get(kind, "uint16")).itemsize
    return -(-math.prod(_shape(tensor)) * bits // 8)


def _stored(tensor: Message, files: Mapping[str, bytes], dtype: str, count: int) -> Array:
    """The `count` values, from whichever field has them. Only those that are stored as varints are copied."""
    if tensor.number(DATA_LOCATION):
        data = external_bytes(tensor, files)
    elif RAW_DATA in tensor:
        data = tensor.view(RAW_DATA)
    elif dtype in ("float32", "float64"):
        data = tensor.joined(_FLOATS if dtype == "float32" else _DOUBLES)
    else:
        field = {"int64": _INT64S, "uint32": _UINT64S, "uint64": _UINT64S}.get(dtype, _INT32S)
        data = tensor.integers(field).astype(dtype).tobytes()
    if len(data) != (needed := count * np.dtype(dtype).itemsize):
        raise LiteRtError(
            f"{kind_in(tensor).lower()}{list(_shape(tensor))} needs {needed} bytes, not {len(data)}"
        )
    return np.frombuffer(data, dtype)
