"""Reads a .tflite file, and checks that its tensors, operators and subgraphs hang together."""

from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

import numpy as np

from litewebnn import limits
from litewebnn.errors import Error, LiteRtError, UnsupportedError, located
from litewebnn.graph import Array, Dims
from litewebnn.io.archives import Bytes
from litewebnn.io.tensors import unique_names
from litewebnn.tflite import scales, weights
from litewebnn.tflite.file import File, NoOptions, Signature, TfliteOperator, TfliteSubgraph, TfliteTensor
from litewebnn.tflite.flatbuffer import MODEL, MODEL_VERSION

T = TypeVar("T")

_IMPOSTORS = {
    b"<": "a web page",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    b"PK\x03\x04": "a ZIP archive; if it is a .task bundle, open it with lw.tasks.load, or else unpack it",
    b"\0\0PK\x03\x04": "a .task bundle, which is a ZIP archive of models; open it with lw.tasks.load",
    b"\x1f\x8b": "a gzip file; unpack it",
    b"\x08": "an ONNX model, which lw.load opens",
}
_OWNERS = {f"{name}options".replace("_", "").lower(): name for name in MODEL.enums["BuiltinOperator"] if name}
"""The builtin that each table of options is named after."""
_CALLS = {field for table in MODEL.tables.values() for field in table if field.endswith("subgraph_index")}
"""The options that name a subgraph."""
_NO_BYTES, _NO_OPTIONS = np.empty(0, np.uint8), NoOptions()


def read(data: Bytes) -> File:
    if data[4:8] != b"TFL3":
        guess = next(
            (
                what
                for start, what in _IMPOSTORS.items()
                if bytes(data[:256]).removeprefix(BOM_UTF8).lstrip().startswith(start)
            ),
            None,
        )
        why = f"it looks like {guess}" if guess else "it lacks the identifier TFL3" if data else "it is empty"
        raise LiteRtError(f"this is not a .tflite model: {why}")
    limits.check("the file's bytes", len(data), limits.FILE_BYTES)
    return _Reader(data).file()


def _item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise LiteRtError(f"there is no {what} {index}: the file has {len(items)}")
    return items[index]


def _ints(vector: Array | tuple[()]) -> list[int]:
    """A vector that may be absent, as Python's integers, which are much quicker to work with than NumPy's."""
    return [] if isinstance(vector, tuple) else vector.tolist()


def _options(entry: Any) -> Any:
    return entry.builtin_options or entry.builtin_options2 or _NO_OPTIONS


@lru_cache
def _are_own_options(member: int, kind: str) -> bool:
    """Whether the `member` of the union of options is for operators of this `kind`.

    LiteRT ignores the table of another operator. Variants, such as SELECT_V2, share theirs.
    """
    return _OWNERS.get(MODEL.name("BuiltinOptions", member).lower(), kind) in kind


def _tensors_at(indices: Array | tuple[()], tensors: Sequence[TfliteTensor]) -> list[TfliteTensor]:
    return [_item(tensors, index, "tensor") for index in _ints(indices)]


def _check_ready(needed: Collection[TfliteTensor | None], ready: set[TfliteTensor | None]) -> None:
    if not ready.issuperset(needed):
        missing = next(tensor.name for tensor in needed if tensor and tensor not in ready)
        raise LiteRtError(f"nothing has produced the tensor {missing!r}")


def _called(entry: Any) -> list[int]:
    """The numbers of the subgraphs that an operator's options name."""
    options = vars(_options(entry))
    return [] if _CALLS.isdisjoint(options) else [options[name] for name in options if name in _CALLS]


class _Reader:
    def __init__(self, data: Bytes):
        self._data = data
        self._model = MODEL.decode(data, "Model")
        self._arrays: dict[tuple[int, str, Dims], Array | weights.Packed] = {}
        self._buffers = [
            self._span(buffer.data, buffer.offset, buffer.size) for buffer in self._model.buffers
        ]
        self._kinds: dict[int, tuple[str, bool]] = {}
        self._tensors: dict[int, list[TfliteTensor]] = {}
        self._subgraphs: dict[int, TfliteSubgraph] = {}

    def file(self) -> File:
        model = self._model
        if model.version != MODEL_VERSION:
            raise UnsupportedError(f"the file has schema version {model.version}, not {MODEL_VERSION}")
        if not model.subgraphs:
            raise LiteRtError("the model has no subgraph")
        for index in self._callees_first():
            with located(f"subgraph {index}"):
                self._tensors[index] = self._read_tensors(model.subgraphs[index].tensors)
                self._subgraphs[index] = self._read_subgraph(model.subgraphs[index], self._tensors[index])
        first = self._subgraphs[0]
        inputs, outputs = (
            unique_names([t.name for t in ends], role)
            for ends, role in ((first.inputs, "input"), (first.outputs, "output"))
        )
        return File(
            [subgraph for _, subgraph in sorted(self._subgraphs.items())],
            [tensors for _, tensors in sorted(self._tensors.items())],
            Signature(first, inputs, outputs),
            {table.signature_key: self._read_signature(table) for table in model.signature_defs},
            {
                entry.name: self._buffers[entry.buffer]
                for entry in model.metadata
                if entry.buffer < len(self._buffers)
            },
        )

    def _callees_first(self) -> list[int]:
        tables = self._model.subgraphs
        callees = {
            i: [j for entry in table.operators for j in _called(entry)] for i, table in enumerate(tables)
        }
        try:
            order = list(TopologicalSorter({i: {*own} for i, own in callees.items()}).static_order())
        except CycleError as error:
            raise LiteRtError(f"subgraph {error.args[1][0]} calls itself") from None
        depths: dict[int, int] = {}
        sizes: dict[int, int] = {}
        for index in order:
            operators = _item(tables, index, "subgraph").operators
            depths[index] = 1 + max((depths[callee] for callee in callees[index]), default=0)
            limits.check("the nesting of subgraphs", depths[index], limits.NESTING)
            sizes[index] = len(operators) + sum(sizes[callee] for callee in callees[index])
        entered = sum(sizes.get(table.subgraph_index, 0) for table in self._model.signature_defs)
        limits.check("the model's operators", max(entered, *sizes.values()), limits.OPERATORS)
        return order

    def _span(self, inside: Array | tuple[()], offset: int, size: int) -> Array:
        """The bytes that lie `inside` the flatbuffer, or else after it, as in files too large for one."""
        if offset <= 1:
            return inside if isinstance(inside, np.ndarray) else _NO_BYTES
        if offset + size > len(self._data):
            raise LiteRtError(f"the file is cut short: it has {len(self._data)} bytes, not {offset + size}")
        return np.frombuffer(self._data, np.uint8, size, offset)

    def _read_tensors(self, tables: Sequence[Any]) -> list[TfliteTensor]:
        def constant(index: int) -> Array | None:
            data = _item(tensors, index, "tensor").data
            return None if data is None else np.asarray(data)

        tensors: list[TfliteTensor] = []
        try:
            for index, table in enumerate(tables):
                tensors.append(self._read_tensor(index, table))
            for index, table in enumerate(tables):
                tensor = tensors[index]
                if table.quantization and "INT" in tensor.kind:  # blockwise scales are tensors themselves
                    tensor.quantization = scales.read(table.quantization, tensor.shape, constant)
        except Error:
            with located(f"tensor {index} ({table.name!r})"):
                raise
        return tensors

    def _read_tensor(self, index: int, table: Any) -> TfliteTensor:
        kind = MODEL.name("TensorType", table.type)
        shape = tuple(_ints(table.shape))
        if shape and min(shape) < 0:
            raise LiteRtError(f"its shape {list(shape)} has a negative dimension")
        limits.check_shape(shape)
        if table.external_buffer:
            raise UnsupportedError("its weights are in another file; convert the model with them inside")
        signature = shape
        if len(table.shape_signature) == len(shape):
            stated = _ints(table.shape_signature)
            signature = tuple([-1 if wanted < 0 else size for wanted, size in zip(stated, shape)])
        stored = _item(self._buffers, table.buffer, "buffer") if table.buffer else _NO_BYTES
        data: Array | weights.Packed | None = None
        if stored.size or table.sparsity:  # `support` refuses a type that we lack, if an operator has it
            data = self._decoded(table, stored, kind, shape) if weights.is_supported(kind) else stored
        return TfliteTensor(table.name, kind, shape, signature, data, None, table.is_variable, index, table)

    def _decoded(self, table: Any, stored: Array, kind: str, shape: Dims) -> Array | weights.Packed:
        """Signatures share buffers, and decoding makes a copy of some. So each is decoded once."""
        if table.sparsity:
            return weights.decode(stored, kind, shape, table.sparsity)
        if (key := (table.buffer, kind, shape)) not in self._arrays:
            self._arrays[key] = weights.decode(stored, kind, shape, None)
        return self._arrays[key]

    def _read_subgraph(self, table: Any, tensors: Sequence[TfliteTensor]) -> TfliteSubgraph:
        inputs, outputs = _tensors_at(table.inputs, tensors), _tensors_at(table.outputs, tensors)
        given = [t for t in tensors if t.data is not None or t.is_variable or 0 in t.shape]
        ready = {None, *inputs, *given}
        operators: list[TfliteOperator] = []
        try:
            for entry in table.operators:
                operator = self._read_operator(entry, tensors)
                _check_ready(operator.inputs, ready)
                taken = {*operator.inputs}
                if not taken.isdisjoint(operator.outputs):
                    both = next(tensor.name for tensor in operator.outputs if tensor in taken)
                    raise LiteRtError(
                        f"the tensor {both!r} is both an input and an output of {operator.kind}"
                    )
                ready.update(operator.outputs)
                operators.append(operator)
        except Error:
            with located(f"operator {len(operators)}"):
                raise
        _check_ready(outputs, ready)
        return TfliteSubgraph(inputs, outputs, operators)

    def _read_operator(self, entry: Any, tensors: Sequence[TfliteTensor]) -> TfliteOperator:
        if (code := entry.opcode_index) not in self._kinds:
            self._kinds[code] = self._kind(code)
        kind, is_custom = self._kinds[code]
        is_foreign = entry.builtin_options and not _are_own_options(entry.builtin_options_type, kind)
        custom = entry.custom_options, entry.large_custom_options_offset, entry.large_custom_options_size
        return TfliteOperator(
            kind,
            is_custom,
            [None if i == -1 else _item(tensors, i, "tensor") for i in _ints(entry.inputs)],
            _tensors_at(entry.outputs, tensors),
            [_item(tensors, i, "tensor") for i in _ints(entry.intermediates) if i != -1],
            _NO_OPTIONS if is_foreign else _options(entry),
            self._span(*custom).tobytes(),
            [self._subgraphs[callee] for callee in _called(entry)],
        )

    def _kind(self, index: int) -> tuple[str, bool]:
        code = _item(self._model.operator_codes, index, "operator code")
        # Old files have only the one-byte field, and new ones may have only the other.
        number = max(code.builtin_code, code.deprecated_builtin_code)
        if number >= len(MODEL.enums["BuiltinOperator"]):
            return f"builtin operator {number}", False
        name = MODEL.name("BuiltinOperator", number)
        if name == "CUSTOM":
            return code.custom_code if code.custom_code.isprintable() else repr(code.custom_code), True
        return name, False

    def _read_signature(self, table: Any) -> Signature:
        with located(f"signature {table.signature_key!r}"):
            _item(self._model.subgraphs, table.subgraph_index, "subgraph")
            tensors = self._tensors[table.subgraph_index]
            inputs, outputs = (
                [_item(tensors, end.tensor_index, "tensor") for end in ends]
                for ends in (table.inputs, table.outputs)
            )
        return Signature(
            TfliteSubgraph(inputs, outputs, self._subgraphs[table.subgraph_index].operators),
            unique_names([end.name for end in table.inputs], "input"),
            unique_names([end.name for end in table.outputs], "output"),
            table.subgraph_index,
        )
