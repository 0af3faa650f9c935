"""Tensors and operators as the dicts that LiteRT's Python API describes them by."""

from typing import Any

import numpy as np

from litewebnn.graph import Array, Dims, DType
from litewebnn.tflite import weights
from litewebnn.tflite.file import TfliteOperator, TfliteTensor


def stated_dtype(tensor: TfliteTensor) -> DType:
    """As in LiteRT, a type that NumPy has nothing for, such as a variant, is described as `object`."""
    return tensor.dtype if weights.is_supported(tensor.kind) else np.dtype(object)


def details(tensor: TfliteTensor, shape: Dims) -> dict[str, Any]:
    table = tensor.table
    stated = table.quantization
    scales, zero_points = (stated.scale, stated.zero_point) if stated and len(stated.scale) else ([], [])
    return {
        "name": tensor.name,
        "index": tensor.index,
        "shape": _ints(shape),
        "shape_signature": _ints(table.shape_signature if len(table.shape_signature) else shape),
        "dtype": _scalar_type(tensor),
        "quantization": (float(scales[0]), int(zero_points[0]))
        if len(scales) == len(zero_points) == 1
        else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": _ints(zero_points),
            "quantized_dimension": stated.quantized_dimension if len(scales) else 0,
            "block_size": getattr(stated and stated.details, "block_size", 0),
        },
        "sparsity_parameters": _sparsity(table.sparsity) if table.sparsity else {},
    }


def operator_details(index: int, operator: TfliteOperator) -> dict[str, Any]:
    return {
        "index": index,
        "op_name": operator.kind,
        "inputs": _ints([tensor.index if tensor else -1 for tensor in operator.inputs]),
        "outputs": _ints([tensor.index for tensor in operator.outputs]),
        "operand_types": [_scalar_type(tensor) for tensor in operator.inputs if tensor],
        "result_types": [*map(_scalar_type, operator.outputs)],
    }


def _scalar_type(tensor: TfliteTensor) -> type:
    return np.bytes_ if tensor.kind == "STRING" else stated_dtype(tensor).type


def _sparsity(table: Any) -> dict[str, Any]:
    def level(entry: Any) -> dict[str, Any]:
        if not entry.format:
            return {"format": 0, "dense_size": entry.dense_size}
        lists = {name: _ints(getattr(entry, name).values) for name in ("array_segments", "array_indices")}
        return {"format": entry.format, **lists}

    blocks = {"block_map": _ints(table.block_map)} if len(table.block_map) else {}
    return {
        "traversal_order": _ints(table.traversal_order),
        **blocks,
        "dim_metadata": [*map(level, table.dim_metadata)],
    }


def _ints(values: Any) -> Array:
    return np.asarray(values).astype(np.int32)
