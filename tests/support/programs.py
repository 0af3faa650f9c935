"""Tiny models that are more than one static graph. Each gives its file, and the inputs of several runs."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.oracle import LiteRt, assert_close
from support.tiny_files import TinyFile, options

PROGRAMS = {}


def program(make):
    PROGRAMS[make.__name__] = make
    return make


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def whole(value):
    return np.array(value, np.int32)


class File(TinyFile):
    def call(self, kind, *inputs, dtype="float32", table=None, **fields):
        return self.operator(kind, inputs, [self.tensor(dtype, **fields)], table)[0]

    def dynamic(self, array):
        return self.input(array, shapeSignature=[-1] * array.ndim)

    def loop(self, inputs, dtypes, condition, body):
        table = options("While", condSubgraphIndex=condition, bodySubgraphIndex=body)
        return self.operator("WHILE", inputs, [*map(self.tensor, dtypes)], table)

    def counter_and(self, array):
        """Begin a subgraph of a loop over a counter, its limit, and one array."""
        self.subgraph()
        return self.input(whole(0)), self.input(whole(0)), self.input(array)

    def counting_condition(self, array):
        count, limit, _ = self.counter_and(array)
        self.returns(self.call("LESS", count, limit, dtype="bool"))

    def next(self, count):
        return self.call("ADD", count, self.constant(1), dtype="int32")

    def variable(self, name):
        return self.call("VAR_HANDLE", dtype="resource", table=options("VarHandle", sharedName=name))


@program
def a_loop_whose_tensor_grows():
    file = File()
    inputs = [file.constant(0), file.input(whole(0)), file.input(floats(2))]
    *_, grown = file.loop(inputs, ["int32", "int32", "float32"], 1, 2)
    file.returns(file.call("TANH", grown))
    file.counting_condition(floats(2))
    count, limit, x = file.counter_and(floats(2))
    last = file.call("SLICE", x, file.constant([0]), file.constant([1]))
    joined = file.call("CONCATENATION", file.call("SIN", x), last, table=options("Concatenation"))
    file.returns(file.next(count), limit, joined)
    return file, [[whole(turns), floats(2)] for turns in (3, 12, 1)]


def write_at(file, items, count, item):
    """As LiteRT's converter writes an item of a list."""
    concat = {"table": options("Concatenation")}

    def vector(first, *rest):
        first = file.call("RESHAPE", first, file.constant([1]), dtype="int32")
        return file.call("CONCATENATION", first, file.constant(rest), dtype="int32", **concat)

    before = file.call("SLICE", items, file.constant([0, 0]), vector(count, -1))
    after = file.call("SLICE", items, vector(file.next(count), 0), file.constant([-1, -1]))
    return file.call("CONCATENATION", before, item, after, **concat)


@program
def a_list_of_fixed_length():
    file = File()
    inputs = [file.constant(0), file.input(whole(0)), file.input(floats(5, 3))]
    file.returns(file.loop(inputs, ["int32", "int32", "float32"], 1, 2)[2])
    file.counting_condition(floats(5, 3))
    count, limit, items = file.counter_and(floats(5, 3))
    total = file.call("SUM", items, file.constant([0]), table=options("Reducer", keepDims=True))
    file.returns(file.next(count), limit, write_at(file, items, count, file.call("TANH", total)))
    return file, [[whole(turns), floats(5, 3)] for turns in (5, 0, 2)]


@program
def fixed_loops_in_a_loop_with_a_variable():
    file = File()
    file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=4))
    inputs, dtypes = (
        [file.constant(0), file.input(whole(0)), file.input(floats(3))],
        ["int32", "int32", "float32"],
    )
    file.returns(file.loop(inputs, dtypes, 1, 2)[2])
    file.counting_condition(floats(3))
    count, limit, x = file.counter_and(floats(3))
    file.returns(file.next(count), limit, file.loop([file.constant(0), count, x], dtypes, 5, 3)[2])
    count, limit, x = file.counter_and(floats(3))
    handle = file.variable("total")
    total = file.call("ADD", file.call("READ_VARIABLE", handle, shape=[3]), x)
    file.operator("ASSIGN_VARIABLE", [handle, total], [])
    file.returns(file.next(count), limit, file.call("MUL", total, file.constant(0.5, "float32")))
    file.subgraph()
    file.operator("ASSIGN_VARIABLE", [file.variable("total"), file.constant(floats(3))], [])
    file.counting_condition(floats(3))
    return file, [[whole(turns), floats(3)] for turns in (4, 1, 3)]


@program
def a_fixed_loop_that_reads_odd_types():
    """No device takes strings, and WebNN none of the others."""
    file = File()
    odd = [np.array([b"one", b"two"]), np.int16([3, -4]), np.complex64([1j, 2]), np.float64([0.5, 2])]

    def begin():
        return [*map(file.input, [whole(0), whole(3), floats(2), *odd])]

    outputs = file.loop(begin(), [array.dtype for array in file.feeds], 1, 2)
    file.returns(file.call("NEG", outputs[2]))
    file.subgraph()
    file.returns(file.call("LESS", *begin()[:2], dtype="bool"))
    file.subgraph()
    count, limit, x, words, *numbers = begin()
    is_one = file.call("EQUAL", words, file.constant(odd[0][:1]), dtype="bool")
    for each in is_one, *numbers:
        x = file.call("ADD", x, file.call("CAST", each))
    file.returns(file.next(count), limit, x, words, *numbers)
    return file, [file.feeds]


@program
def a_branch_inside_a_loop():
    file = File()
    inputs = [file.constant(0), file.input(whole(0)), file.input(floats(3))]
    file.returns(file.loop(inputs, ["int32", "int32", "float32"], 1, 2)[2])
    file.counting_condition(floats(3))
    count, limit, x = file.counter_and(floats(3))
    is_odd = file.call("CAST", file.call("FLOOR_MOD", count, file.constant(2), dtype="int32"), dtype="bool")
    y = file.call("IF", is_odd, x, table=options("If", thenSubgraphIndex=3, elseSubgraphIndex=4))
    file.returns(file.next(count), limit, y)
    for kind in "COS", "SQUARE":
        file.subgraph()
        file.returns(file.call(kind, file.input(floats(3))))
    return file, [[whole(turns), floats(3)] for turns in (5, 0, 2)]


@program
def a_loop_inside_a_composite():
    file = File()
    table = options("StableHLOComposite", name="twice", decompositionSubgraphIndex=1, compositeAttributes=[])
    file.returns(file.call("NEG", file.call("STABLEHLO_COMPOSITE", file.input(floats(3)), table=table)))
    file.subgraph()
    inputs = [file.constant(0), file.constant(2), file.input(floats(3))]
    file.returns(file.loop(inputs, ["int32", "int32", "float32"], 2, 3)[2])
    file.counting_condition(floats(3))
    count, limit, x = file.counter_and(floats(3))
    file.returns(file.next(count), limit, file.call("COS", x))
    return file, [[floats(3)]]


@program
def a_running_total():
    file = File()
    file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    handle = file.variable("total")
    total = file.call("ADD", file.call("READ_VARIABLE", handle), file.input(floats(2)))
    file.operator("ASSIGN_VARIABLE", [handle, total], [])
    file.returns(total, file.call("READ_VARIABLE", handle))
    file.subgraph()
    file.operator("ASSIGN_VARIABLE", [file.variable("total"), file.constant([10, 20], "float32")], [])
    return file, [[floats(2) * i] for i in (1, 2, 3)]


@program
def shape_arithmetic():
    file = File()
    x = file.dynamic(floats(1, 1))
    shape = file.call("SHAPE", x, dtype="int32", table=options("Shape", outType=2))
    file.returns(
        file.call(
            "RESHAPE", file.call("EXP", x), file.call("REVERSE_V2", shape, file.constant([0]), dtype="int32")
        )
    )
    return file, [[floats(*shape)] for shape in ((2, 3), (5, 1), (2, 3))]


@program
def a_selection_that_may_be_empty():
    """The boxes above a threshold, as a detector ends."""
    file = File()
    x = file.dynamic(floats(4, 3))
    scores = file.call("REDUCE_MAX", x, file.constant([1]), table=options("Reducer"))
    passed = file.call("GREATER", scores, file.input(np.array(0, np.float32)), dtype="bool")
    rows = file.call("GATHER_ND", x, file.call("WHERE", passed, dtype="int64"))
    total = file.call("SUM", file.call("EXP", rows), file.constant([0]), table=options("Reducer"))
    padded = file.call("CONCATENATION", rows, file.constant(floats(1, 3)), table=options("Concatenation"))
    file.returns(rows, total, file.call("SOFTMAX", padded, table=options("Softmax", beta=1)))
    return file, [[floats(6, 3), np.array(least, np.float32)] for least in (0.5, 2, -2, 0.5)]


@program
def an_empty_batch():
    file = File()
    x = file.dynamic(floats(1, 4))
    y = file.call(
        "FULLY_CONNECTED",
        x,
        file.constant(floats(3, 4)),
        None,
        table=options("FullyConnected", keepNumDims=True),
    )
    file.returns(
        file.call("TRANSPOSE", y, file.constant([1, 0])), file.call("PAD", y, file.constant([[1, 1], [0, 0]]))
    )
    return file, [[floats(0, 4)], [floats(2, 4)]]


@program
def a_row_that_is_wholly_masked():
    file = File()
    masked = file.call(
        "ADD", file.input(floats(2, 3)), file.constant([[0, -np.inf, 0], [-np.inf] * 3], "float32")
    )
    file.returns(file.call("SOFTMAX", masked, table=options("Softmax", beta=1)))
    return file, [file.feeds]


@program
def integers_with_leftover_scales():
    file = File()
    x = file.input(
        whole([2**24 + 1, -3]), quantization=schema.QuantizationParametersT(scale=[0.5], zeroPoint=[0])
    )
    file.returns(file.call("ADD", x, file.constant([2, 3]), dtype="int32"))
    return file, [file.feeds]


@program
def an_image_smaller_than_the_window():
    file = File()
    table = options("Pool2D", padding=1, strideW=1, strideH=1, filterWidth=3, filterHeight=3)
    file.returns(file.call("MAX_POOL_2D", file.dynamic(floats(1, 1, 1, 1)), table=table))
    return file, [[floats(1, 2, 4, 2)], [floats(1, 3, 4, 2)]]


@program
def a_long_signal_mirrored_both_ways():
    file, signal = File(), floats(2, 1500)
    x, ends = file.input(signal), file.constant([[0, 0], [3, 0]])
    once = file.call("MIRROR_PAD", x, ends, table=options("MirrorPad", mode=0))
    ends = file.constant([[1, 0], [2, 5]])
    return file.returns(file.call("MIRROR_PAD", once, ends, table=options("MirrorPad", mode=1))), [[signal]]


@program
def constant_strings():
    file = File()
    words = np.frombuffer(np.array([2, 16, 19, 23], np.int32).tobytes() + "oneté\0".encode(), np.uint8)
    table = file.constant(words, shape=[2])
    file.graph.tensors[table].type = file.graph.tensors[file.tensor("string")].type
    file.returns(
        file.call("GATHER", table, file.input(whole([1, 0, 1])), dtype="string", table=options("Gather"))
    )
    return file, [file.feeds]


def prepared(name):
    """A program's file, its runs, and a check of their outputs against LiteRT's."""
    file, runs = PROGRAMS[name]()
    expected = [*map(LiteRt(file.bytes()).run, runs)]

    def check(actual):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_close(ours, theirs, 1e-4)

    return file.bytes(), runs, check
