"""A language model of any size, in the form that `litert-torch` writes, with random weights of 4 bits.

It is shaped like Llama: RMS norms, rotary positions, grouped queries, a gated MLP, and one table for both ends.
"""

from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.language_models import PROMPT
from support.programs import File
from support.tiny_files import options

BLOCK = 32
"""The number of weights that share a scale."""
HEAD, QUERIES_PER_KEY = 64, 4
_NIBBLES = [*range(8), 0, *range(9, 16)]
_WITHOUT_LOWEST = bytes(16 * upper + lower for upper in _NIBBLES for lower in _NIBBLES)
"""Makes 0 of each -8, so that the weights' mean is 0."""


class Sizes(NamedTuple):
    width: int
    hidden: int
    layers: int
    vocabulary: int
    context: int

    @property
    def weights(self):
        attention = 2 * self.width + 2 * self.width // QUERIES_PER_KEY
        return self.width * (self.layers * (attention + 3 * self.hidden) + self.vocabulary)


TINY = Sizes(width=256, hidden=2048, layers=2, vocabulary=300, context=32)
BILLION = Sizes(width=2048, hidden=8192, layers=16, vocabulary=32768, context=512)


def generated(sizes):
    """The .tflite file, with the signatures that `language_models.py` calls."""
    writer = _Writer(sizes)
    decode = writer.signature("decode", 1)
    writer.subgraph()
    writer.model.signatureDefs = [decode, writer.signature(f"prefill_{PROMPT}", PROMPT)]
    return writer.bytes()


class _Writer(File):
    def __init__(self, sizes):
        super().__init__()
        self.sizes, self.random, self.buffers = sizes, np.random.default_rng(0), {}

    def signature(self, name, length):
        width, _, layers, vocabulary, context = self.sizes
        cache = np.zeros((1, width // HEAD // QUERIES_PER_KEY, context, HEAD), np.float32)
        arrays = {
            "tokens": np.zeros((1, length), np.int32),
            "input_pos": np.zeros(length, np.int32),
            "mask": np.zeros((1, 1, length, context), np.float32),
            **{f"kv_cache_{part}_{layer}": cache for layer in range(layers) for part in "kv"},
        }
        inputs, outputs = {key: self.input(array) for key, array in arrays.items()}, {}
        table = self.weights("table", vocabulary, width)
        x = self.call("EMBEDDING_LOOKUP", self.reshape(inputs["tokens"], length), table)
        for layer in range(layers):
            x = self.call("ADD", x, self.attention(self.norm(x), layer, length, inputs, outputs))
            x = self.call("ADD", x, self.mlp(self.norm(x), layer))
        if name == "decode":
            outputs["logits"] = self.reshape(self.dense(self.norm(x), "table", vocabulary, width), 1, 1, -1)
        self.returns(*outputs.values())
        ends = ([schema.TensorMapT(*pair) for pair in each.items()] for each in (inputs, outputs))
        return schema.SignatureDefT(*ends, name, len(self.model.subgraphs) - 1)

    def attention(self, x, layer, length, inputs, outputs):
        """The layer's new keys and values go into `outputs`."""
        width, context = self.sizes.width, self.sizes.context
        groups, positions = width // HEAD // QUERIES_PER_KEY, inputs["input_pos"]

        def heads(part, count):
            y = self.reshape(self.dense(x, (layer, part), count * HEAD, width), 1, length, count, HEAD)
            y = self.call("TRANSPOSE", y, self.constant([0, 2, 1, 3]))
            return y if part == "v" else self.rotated(y, positions)

        first = self.call("SLICE", positions, self.constant([0]), self.constant([1]), dtype="int32")
        start = self.call("MUL", first, self.constant([0, 0, 1, 0]), dtype="int32")
        for part in "kv":
            name = f"kv_cache_{part}_{layer}"
            outputs[name] = self.call("DYNAMIC_UPDATE_SLICE", inputs[name], heads(part, groups), start)
        keys, values = (outputs[f"kv_cache_{part}_{layer}"] for part in "kv")
        queries = self.call("MUL", heads("q", width // HEAD), self.constant(HEAD**-0.5, "float32"))
        queries = self.reshape(queries, 1, groups, -1, HEAD)
        scores = self.call("BATCH_MATMUL", queries, keys, table=options("BatchMatMul", adjY=True))
        scores = self.call("ADD", self.reshape(scores, 1, -1, length, context), inputs["mask"])
        shares = self.call("SOFTMAX", scores, table=options("Softmax", beta=1))
        shares = self.reshape(shares, 1, groups, -1, context)
        y = self.call("BATCH_MATMUL", shares, values, table=options("BatchMatMul"))
        y = self.call("TRANSPOSE", self.reshape(y, -1, length, HEAD), self.constant([1, 0, 2]))
        return self.dense(self.reshape(y, length, width), (layer, "o"), width, width)

    def rotated(self, x, positions):
        rates = np.tile(10_000 ** -np.linspace(0, 1, HEAD // 2, endpoint=False), 2)
        column = self.reshape(self.call("CAST", positions), -1, 1)
        angles = self.call("MUL", column, self.constant(rates, "float32"))
        halves = [self.tensor(), self.tensor()]
        self.operator("SPLIT", [self.constant(3), x], halves, options("Split", numSplits=2))
        table = options("Concatenation", axis=3)
        turned = self.call("CONCATENATION", self.call("NEG", halves[1]), halves[0], table=table)
        cosines, sines = self.call("COS", angles), self.call("SIN", angles)
        return self.call("ADD", self.call("MUL", x, cosines), self.call("MUL", turned, sines))

    def mlp(self, x, layer):
        width, hidden = self.sizes.width, self.sizes.hidden
        gate, up = (self.dense(x, (layer, part), hidden, width) for part in ("gate", "up"))
        gated = self.call("MUL", self.call("MUL", gate, self.call("LOGISTIC", gate)), up)
        return self.dense(gated, (layer, "down"), width, hidden)

    def norm(self, x):
        table = options("Reducer", keepDims=True)
        mean = self.call("MEAN", self.call("MUL", x, x), self.constant([1]), table=table)
        return self.call("MUL", x, self.call("RSQRT", self.call("ADD", mean, self.constant(1e-6, "float32"))))

    def dense(self, x, name, outputs, depth):
        weights = self.weights(name, outputs, depth)
        return self.call("FULLY_CONNECTED", x, weights, None, table=options("FullyConnected"))

    def weights(self, name, outputs, depth):
        """A tensor of the present subgraph. Those of one name share their buffers."""
        blocks = outputs, depth // BLOCK
        if name not in self.buffers:
            scales = self.random.uniform(0.15, 0.3, blocks) / depth**0.5
            nibbles = self.random.bytes(outputs * depth // 2).translate(_WITHOUT_LOWEST)
            self.buffers[name] = len(self.model.buffers)
            for data in scales.astype(np.float16).tobytes(), nibbles:
                self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        scales = self.tensor("float16", blocks, buffer=self.buffers[name])
        table = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=schema.BlockwiseQuantizationT(scales, -1, BLOCK),
        )
        return self.tensor("int4", (outputs, depth), buffer=self.buffers[name] + 1, quantization=table)

    def reshape(self, x, *shape):
        dtype = "int32" if self.graph.tensors[x].type == schema.TensorType.INT32 else "float32"
        return self.call("RESHAPE", x, self.constant(shape), dtype=dtype)
