"""Files that grow in one direction. Each maker takes the count of its branches, ends or links."""

import numpy as np

from support.programs import File, floats, whole
from support.tiny_files import options

MAKERS = {}


def maker(make):
    MAKERS[make.__name__] = make
    return make


def _branch(file, x, number):
    return file.call("TANH", file.call("MUL", x, file.constant([number + 2], "float32")))


def _joined(file, parts):
    return file.call("CONCATENATION", *parts, table=options("Concatenation"))


@maker
def a_concat_of_branches(count):
    file = File()
    x = file.input(floats(4))
    return file.returns(_joined(file, [_branch(file, x, i) for i in range(count)]))


@maker
def a_concat_of_inputs(count):
    file = File()
    return file.returns(_joined(file, [file.input(floats(4)) for _ in range(count)]))


@maker
def a_sum_of_branches(count):
    file = File()
    x = file.input(floats(4))
    return file.returns(file.call("ADD_N", *(_branch(file, x, i) for i in range(count))))


@maker
def a_wide_split(count):
    file = File()
    inputs = [file.constant(0), file.input(floats(4 * count))]
    parts = file.operator(
        "SPLIT", inputs, [file.tensor() for _ in range(count)], options("Split", numSplits=count)
    )
    return file.returns(*(file.call("TANH", part) for part in parts))


@maker
def an_unpack_and_a_pack(count):
    file = File()
    outputs = [file.tensor() for _ in range(count)]
    rows = file.operator("UNPACK", [file.input(floats(count, 4))], outputs, options("Unpack", num=count))
    return file.returns(file.call("PACK", *reversed(rows), table=options("Pack", valuesCount=count)))


@maker
def many_inputs_and_outputs(count):
    file = File()
    return file.returns(*(_branch(file, file.input(floats(4)), i) for i in range(count)))


@maker
def a_long_chain(count):
    file = File()
    x = file.input(floats(4))
    for i in range(count):
        x = _branch(file, x, i)
    return file.returns(x)


@maker
def a_chain_of_constants(count):
    """Each link's weight is made of the one before."""
    file = File()
    x, weight = file.input(floats(4)), file.constant(floats(4))
    for _ in range(count):
        weight = file.call("COS", weight)
        x = file.call("MUL", x, weight)
    return file.returns(x)


@maker
def skips_around_a_chain(count):
    """As in a U-Net, the tensors of the first half all live until the second half reads them."""
    file = File()
    down = [file.input(floats(4))]
    for _ in range(count):
        down.append(file.call("SOFTMAX", down[-1], table=options("Softmax", beta=1)))
    x = down.pop()
    while down:
        x = file.call("SOFTMAX", file.call("ADD", x, down.pop()), table=options("Softmax", beta=1))
    return file.returns(x)


@maker
def many_lookups(count):
    file = File()
    table, index = file.input(floats(count, 4)), file.input(whole([1]))
    indices = (file.call("ADD", index, file.constant([i]), dtype="int32") for i in range(count))
    return file.returns(
        _joined(file, [file.call("GATHER", table, i, table=options("Gather")) for i in indices])
    )


@maker
def backends_in_turns(count):
    """Only NumPy computes in float64."""
    file = File()
    x = file.input(floats(4))
    for _ in range(count):
        x = file.call("TANH", file.call("CAST", file.call("CAST", x, dtype="float64")))
    return file.returns(x)


@maker
def many_loops(count):
    file = File()
    x, limit = file.input(floats(3)), file.input(whole(2))
    for _ in range(count):
        x = file.loop([file.constant(0), limit, x], ["int32", "int32", "float32"], 1, 2)[2]
    file.returns(x)
    file.counting_condition(floats(3))
    turn, limit, x = file.counter_and(floats(3))
    return file.returns(file.next(turn), limit, file.call("COS", x))


@maker
def a_loop_of_many_tensors(count):
    file = File()

    def begin():
        return file.input(whole(0)), file.input(whole(2)), *(file.input(floats(3)) for _ in range(count))

    file.returns(*file.loop(begin(), ["int32", "int32", *["float32"] * count], 1, 2)[2:])
    file.subgraph()
    file.returns(file.call("LESS", *begin()[:2], dtype="bool"))
    file.subgraph()
    turn, limit, *tensors = begin()
    return file.returns(file.next(turn), limit, *(file.call("COS", x) for x in tensors))


@maker
def many_ifs(count):
    file = File()
    flag, x = file.input(np.array(True)), file.input(floats(4))
    for _ in range(count):
        x = file.call("IF", flag, x, table=options("If", thenSubgraphIndex=1, elseSubgraphIndex=1))
    file.returns(x).subgraph()
    return file.returns(_branch(file, file.input(floats(4)), 0))


@maker
def many_variables(count):
    file = File()
    x = file.input(floats(2))
    file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    for i in range(count):
        handle = file.variable(f"v{i}")
        x = file.call("ADD", file.call("READ_VARIABLE", handle), x)
        file.operator("ASSIGN_VARIABLE", [handle, x], [])
    file.returns(x)
    file.subgraph()
    for i in range(count):
        file.operator("ASSIGN_VARIABLE", [file.variable(f"v{i}"), file.constant(np.zeros(2, "f"))], [])
    return file
