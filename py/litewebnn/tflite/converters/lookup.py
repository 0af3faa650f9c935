"""Hash tables. A handle is a constant string, the table's name, and the table is state that holds a dict."""

from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand, TensorType, constant
from litewebnn.ops.pieces import on_numpy
from litewebnn.tflite.converters.registry import Call, converts


@converts("HASHTABLE", raw=True, webnn=False)
def hashtable(op: Call) -> Operand:
    name = f"table {op.options.table_id}"
    op.state.setdefault(name, constant(np.array(None)))
    return constant([name], object)


@converts("HASHTABLE_IMPORT", raw=True, webnn=False)
def hashtable_import(op: Call, handle: Operand, keys: Operand, values: Operand) -> list[Operand]:
    """A table is filled once, and a key that repeats keeps its first value."""

    def filled(table: Array, keys: Array, values: Array) -> Any:
        if table.item() is not None:
            return table
        return dict(zip(keys.ravel()[::-1].tolist(), values.ravel()[::-1].tolist(), strict=True))

    name = op.value(handle).item()
    op.state[name] = on_numpy(filled, [op.state[name], keys, values], (), object)
    return []


@converts("HASHTABLE_FIND", raw=True, webnn=False)
def hashtable_find(op: Call, handle: Operand, keys: Operand, default: Operand) -> Operand:
    def find(table: Array, keys: Array, defaults: Array) -> Array:
        if (entries := table.item()) is None:
            raise LiteRtError("the table is read before it is filled")
        found = [entries.get(key, defaults.flat[0]) for key in keys.ravel().tolist()]
        return np.array(found, defaults.dtype).reshape(keys.shape)

    return on_numpy(find, [op.state[op.value(handle).item()], keys, default], keys.shape, default.dtype)


@converts("HASHTABLE_SIZE", raw=True, webnn=False)
def hashtable_size(op: Call, handle: Operand) -> Operand:
    table = op.state[op.value(handle).item()]
    return on_numpy(lambda table: np.array([len(table.item() or ())]), [table], [1], "int64")


@converts("HASHTABLE_LOOKUP", raw=True, webnn=False)
def hashtable_lookup(op: Call, wanted: Operand, keys: Operand, values: Operand) -> list[Operand]:
    """The rows of `values` for some of the sorted `keys`, and whether each was there. One that wasn't is zeros."""

    def look_up(wanted: Array, keys: Array, values: Array) -> tuple[Array, Array]:
        places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        rows, hits = values[places], keys[places] == wanted
        rows[~hits] = b"" if values.dtype == object else 0
        return rows, hits

    (count,) = wanted.shape
    types = [TensorType((count, *values.shape[1:]), values.dtype), TensorType((count,), np.dtype(np.uint8))]
    return ops.numpy_function([wanted, keys, values], look_up, types)
