"""Writes small .tflite files with LiteRT's own schema classes."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def options(table, **fields):
    """An options table by its name without "Options", with its fields as the schema's Python spells them."""
    return getattr(schema, f"{table}OptionsT")(**fields)


class TinyFile:
    """Tensors are numbers. Output shapes may be left out, since LiteRT infers them too."""

    def __init__(self):
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.feeds = []
        self.subgraph()

    def subgraph(self):
        """Begin the next subgraph, and give its number."""
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)
        return len(self.model.subgraphs) - 1

    def tensor(self, dtype="float32", shape=(), **fields):
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        kind = getattr(schema.TensorType, "STRING" if name.startswith("bytes") else name.upper())
        index = len(self.graph.tensors)
        self.graph.tensors.append(
            schema.TensorT(**{"name": f"t{index}", "shape": list(shape), "type": kind, **fields})
        )
        return index

    def input(self, array, **fields):
        self.feeds += [array] * (self.graph is self.model.subgraphs[0])
        self.graph.inputs.append(self.tensor(array.dtype, array.shape, **fields))
        return self.graph.inputs[-1]

    def constant(self, values, dtype=None, **fields):
        array = np.asarray(values, dtype or getattr(values, "dtype", "int32"))
        data = array.tobytes()
        if array.dtype.kind == "S":
            offsets = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
            data = np.int32([array.size, *offsets]).tobytes() + b"".join(array.flat)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        return self.tensor(
            **{"dtype": array.dtype, "shape": array.shape, "buffer": len(self.model.buffers) - 1, **fields}
        )

    def operator(self, kind, inputs, outputs, table=None, **fields):
        number = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        custom = kind if number == schema.BuiltinOperator.CUSTOM else None
        self.model.operatorCodes.append(
            schema.OperatorCodeT(min(number, 127), custom, 2 if kind == "BROADCAST_TO" else 1, number)
        )
        if table:
            name = type(table).__name__.removesuffix("T")
            which = "" if hasattr(schema.BuiltinOptions, name) else "2"
            union = getattr(schema, f"BuiltinOptions{which}")
            fields |= {f"builtinOptions{which}Type": getattr(union, name), f"builtinOptions{which}": table}
        inputs = [-1 if index is None else index for index in inputs]
        self.graph.operators.append(
            schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs, **fields)
        )
        return outputs

    def returns(self, *outputs):
        self.graph.outputs = list(outputs)
        return self

    def bytes(self):
        return packed(self.model)


def packed(model, identifier=b"TFL3"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def one_operator(kind, *arrays, table=None):
    """A file of one float32 operator, with all its operands as inputs."""
    file = TinyFile()
    return file.returns(*file.operator(kind, [*map(file.input, arrays)], [file.tensor()], table))


def counting_to_five():
    file, x = TinyFile(), np.zeros(1, np.float32)
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    file.returns(*file.operator("WHILE", [file.input(x)], [file.tensor()], loop))
    for kind, number, dtype in ("LESS", 5, "bool"), ("ADD", 1, "float32"):
        file.subgraph()
        file.returns(*file.operator(kind, [file.input(x), file.constant(x + number)], [file.tensor(dtype)]))
    return file


def endless(*arrays, as_row=False):
    """A loop that hands one or two inputs on for ever. `as_row` makes its output look like scores or an embedding."""
    file = TinyFile()
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    results = [file.tensor(array.dtype) for array in arrays]
    inputs = [file.input(array, name=name) for array, name in zip(arrays, ("ids", "mask"))]
    outputs = file.operator("WHILE", inputs, results, loop)[:1]
    if as_row:
        floats, shape = file.operator("CAST", outputs, [file.tensor()]), [1, arrays[0].size]
        outputs = file.operator("RESHAPE", [*floats, file.constant(shape)], [file.tensor(shape=shape)])
    file.returns(*outputs)
    file.subgraph()
    for array in arrays:
        file.input(array)
    file.returns(file.constant([True], "bool"))
    file.subgraph()
    return file.returns(*map(file.input, arrays))
