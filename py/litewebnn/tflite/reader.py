"""Reads a .tflite file into tensors, operators and subgraphs, and checks that they hang together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from litewebnn.errors import LiteRtError, located
from litewebnn.graph import Array, Dims, DType
from litewebnn.tflite import weights
from litewebnn.tflite.flatbuffer import ENUMS, decode, enum_name

T = TypeVar("T")

_IMPOSTORS = {
    b"<": "a web page",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    b"PK\x03\x04": "a ZIP archive, such as a .task bundle; unpack it",
    b"\0\0PK\x03\x04": "a .task bundle, which is a ZIP archive; unpack it",
    b"\x1f\x8b": "a gzip file; unpack it",
    b"\x08": "an ONNX model or another protocol buffer; convert it to LiteRT",
}


@dataclass(frozen=True, eq=False)
class Tensor:
    """`shape` is as stored, and may be stale. `data` is a constant's value, as a view of the file where it can be."""

    name: str
    kind: str
    shape: Dims
    shape_signature: Dims
    data: Array | None
    is_quantized: bool
    is_variable: bool

    @property
    def dtype(self) -> DType:
        return weights.dtype_of(self.kind)


class NoOptions:
    """Stands for an absent table of options, which LiteRT reads as all zeros."""

    new_shape = squeeze_dims = boundaries = ()

    def __getattr__(self, name: str) -> int:
        return 0


class Operator(NamedTuple):
    """`kind` is a builtin's name in the schema, or a custom operator's own. An absent input is None."""

    kind: str
    is_custom: bool
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Any
    custom_options: bytes


class Subgraph(NamedTuple):
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    operators: Sequence[Operator]


class Signature(NamedTuple):
    """A subgraph, with names for its inputs and outputs."""

    subgraph: Subgraph
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


class File(NamedTuple):
    subgraphs: Sequence[Subgraph]
    main: Signature
    signatures: dict[str, Signature]


def read(data: bytes) -> File:
    if data[4:8] != b"TFL3":
        guess = next(
            (what for start, what in _IMPOSTORS.items() if data[:256].lstrip().startswith(start)), None
        )
        why = f"it looks like {guess}" if guess else "it lacks the identifier TFL3" if data else "it is empty"
        raise LiteRtError(f"this is not a .tflite model: {why}")
    model = decode(data, "Model")
    if not model.subgraphs:
        raise LiteRtError("the model has no subgraph")
    buffers = [_span(data, buffer.data, buffer.offset, buffer.size) for buffer in model.buffers]
    tensors, subgraphs = [], []
    for index, table in enumerate(model.subgraphs):
        with located(f"subgraph {index}"):
            tensors.append([_tensor(i, tensor, buffers) for i, tensor in enumerate(table.tensors)])
            subgraphs.append(_subgraph(table, tensors[index], model.operator_codes, data))

    def signature(table: Any) -> Signature:
        with located(f"signature {table.signature_key!r}"):
            subgraph = _item(subgraphs, table.subgraph_index, "subgraph")
            inputs, outputs = (
                _by_name(
                    [
                        (end.name, _item(tensors[table.subgraph_index], end.tensor_index, "tensor"))
                        for end in ends
                    ],
                    role,
                )
                for ends, role in ((table.inputs, "input"), (table.outputs, "output"))
            )
        return Signature(subgraph, inputs, outputs)

    first = subgraphs[0]
    main = Signature(
        first,
        _by_name([(tensor.name, tensor) for tensor in first.inputs], "input"),
        _by_name([(tensor.name, tensor) for tensor in first.outputs], "output"),
    )
    return File(subgraphs, main, {table.signature_key: signature(table) for table in model.signature_defs})


def _item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise LiteRtError(f"there is no {what} {index}: the file has {len(items)}")
    return items[index]


def _by_name(named: Sequence[tuple[str, Tensor]], role: str) -> dict[str, Tensor]:
    """Tensors under unique names. The first of a name keeps it; an empty or repeated one gets a number."""
    stored = {name for name, _ in named}
    result: dict[str, Tensor] = {}
    for index, (name, tensor) in enumerate(named):
        unique = name
        while not unique or unique in result or (unique != name and unique in stored):
            unique = f"{unique or role}_{index}"
        result[unique] = tensor
    return result


def _span(data: bytes, inside: Iterable[int], offset: int, size: int) -> Array:
    """Bytes that lie `inside` the flatbuffer, or else after it, as in files too large for one."""
    if offset <= 1:
        return np.asarray(inside, np.uint8)
    if offset + size > len(data):
        raise LiteRtError(
            f"the file is cut short: it has {len(data)} bytes, and data that ends at {offset + size}"
        )
    return np.frombuffer(data, np.uint8, size, offset)


def _tensor(index: int, table: Any, buffers: Sequence[Array]) -> Tensor:
    with located(f"tensor {index} ({table.name!r})"):
        kind = enum_name("TensorType", table.type)
        shape = tuple(map(int, table.shape))
        if min(shape, default=0) < 0:
            raise LiteRtError(f"its shape {list(shape)} has a negative dimension")
        stated = table.shape_signature if len(table.shape_signature) == len(shape) else shape
        signature = tuple(-1 if wanted < 0 else size for wanted, size in zip(stated, shape))
        stored = _item(buffers, table.buffer, "buffer") if table.buffer else np.empty(0, np.uint8)
        data = weights.decode(stored, kind, shape, table.sparsity) if stored.size or table.sparsity else None
        is_quantized = bool(
            table.quantization and (len(table.quantization.scale) or table.quantization.details)
        )
        return Tensor(
            table.name,
            kind,
            shape,
            signature,
            data,
            is_quantized and not kind.startswith("FLOAT"),
            table.is_variable,
        )


def _subgraph(table: Any, tensors: Sequence[Tensor], codes: Sequence[Any], data: bytes) -> Subgraph:
    def find(indices: Iterable[int]) -> list[Tensor]:
        return [_item(tensors, index, "tensor") for index in indices]

    inputs, outputs = find(table.inputs), find(table.outputs)
    ready = {*inputs, *(t for t in tensors if t.data is not None or t.is_variable)}

    def check_ready(needed: Iterable[Tensor | None]) -> None:
        for tensor in needed:
            if tensor and tensor not in ready and 0 not in tensor.shape:
                raise LiteRtError(f"nothing has produced the tensor {tensor.name!r}")

    operators = []
    for index, entry in enumerate(table.operators):
        with located(f"operator {index}"):
            operator = Operator(
                *_kind(_item(codes, entry.opcode_index, "operator code")),
                [None if i == -1 else _item(tensors, i, "tensor") for i in entry.inputs],
                find(entry.outputs),
                entry.builtin_options or entry.builtin_options2 or NoOptions(),
                _span(
                    data,
                    entry.custom_options,
                    entry.large_custom_options_offset,
                    entry.large_custom_options_size,
                ).tobytes(),
            )
            check_ready(operator.inputs)
            if both := [tensor for tensor in operator.outputs if tensor in operator.inputs]:
                raise LiteRtError(
                    f"the tensor {both[0].name!r} is both an input and an output of {operator.kind}"
                )
        ready.update(operator.outputs)
        operators.append(operator)
    check_ready(outputs)
    return Subgraph(inputs, outputs, operators)


def _kind(code: Any) -> tuple[str, bool]:
    # Old files have only the one-byte field, and new ones may have only the other.
    number = max(code.builtin_code, code.deprecated_builtin_code)
    if number >= len(ENUMS["BuiltinOperator"]):
        return f"builtin operator {number}", False
    name = enum_name("BuiltinOperator", number)
    return (code.custom_code, True) if name == "CUSTOM" else (name, False)
