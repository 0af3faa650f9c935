import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from support.litert_cases.maker import makes
from support.tiny_files import options


def words(numbers):
    return np.asarray(np.char.add(b"word", np.asarray(numbers).astype("S2")))


@makes("HASHTABLE HASHTABLE_IMPORT HASHTABLE_FIND HASHTABLE_SIZE", "string int64")
def hashtable(m):
    """A form is the keys' type. The table is filled once, or at each run, which changes nothing after the first."""
    m.runs, kinds = 2, [words, np.int64][:: 1 if m.form == "string" else -1]
    key_type, value_type = (TensorType.STRING if kind is words else TensorType.INT64 for kind in kinds)
    table = options("Hashtable", tableId=m.int(-9, 9), keyDtype=key_type, valueDtype=value_type)

    def handle():
        return m.operator("HASHTABLE", [], [m.tensor("resource", [1])], table)[0]

    def fill(add):
        m.operator(
            "HASHTABLE_IMPORT", [handle(), *(add(kind(m.values(8, "int64", 0, 9))) for kind in kinds)], []
        )

    main = m.graph
    if m.flag():
        m.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
        m.subgraph()
        fill(m.constant)
        m.graph = main
    else:
        fill(m.pick([m.input, m.constant]))
        fill(m.constant)
    keys, default = m.input(kinds[0](m.values(m.some_shape(1, 2), "int64", 0, 12))), kinds[1]([77])
    m.returns(
        *m.operator("HASHTABLE_FIND", [handle(), keys, m.constant(default)], [m.tensor(default.dtype)]),
        *m.operator("HASHTABLE_SIZE", [handle()], [m.tensor("int64")]),
    )


@makes("HASHTABLE_LOOKUP", "float32 int32 q8 string")
def hashtable_lookup(m):
    keys = np.sort(m.random.choice(12, 6, replace=False)) - 3
    values = m.constant(words(keys)) if m.form == "string" else m.data((6, *m.some_shape(0, 2)))
    inputs = [m.input(m.values(7, "int32", -5, 10)), m.given(keys), values]
    m.finish(inputs, [m.result(values), m.tensor("uint8")])


@makes("LSH_PROJECTION", "uint8 int32 float32 q16 string")
def lsh_projection(m):
    """The hash has a way for each of five ranges of length."""
    rows, length = m.int(1, 5), m.pick([1, 3, 4, 9, 12, 13, 28, 29, 60, 61, 124, 150])
    x = (
        m.input(words(m.values(rows, "int32", 0, 99)))
        if m.form == "string"
        else m.data((rows, length), 0, 99)
    )
    seeds = m.given(m.values(m.pick([(3, 5), (1, 32), (2, 31)]), "float32", -1, 1), "float32")
    weights = [m.input(m.values(rows, "float32", -1, 1))] if m.flag() else []
    m.finish([seeds, x, *weights], m.tensor("int32"), "LSHProjection", type=m.int(1, 2))


@makes("SKIP_GRAM", "string")
def skip_gram(m):
    text = b"".join(m.pick([b"a", b"be", b"sea", b" ", b" ", b"\t"]) for _ in range(m.int(1, 24)))
    settings = {"ngramSize": m.int(1, 3), "maxSkipSize": m.int(0, 2), "includeAllNgrams": m.flag()}
    m.finish([m.input(np.array([text]))], m.result(), "SkipGram", **settings)
