"""Models with a value that only a run can check. Each gives its file, good inputs, bad ones, and the value at fault."""

import numpy as np
import pytest

from support.oracle import LiteRt, assert_close
from support.programs import File, a_list_of_fixed_length, floats, whole
from support.tiny_files import options

CASES = {}


def case(name, kind, good, bad, culprit, before=(), after=(), dtype="int32", result="float32", table=None):
    """One operator, whose one input stands between constants."""

    def make():
        file, arrays = File(), [np.array(values, dtype) for values in (good, bad)]
        inputs = [
            *map(file.constant, before),
            file.input(arrays[0], name="given"),
            *map(file.constant, after),
        ]
        file.returns(file.call(kind, *inputs, dtype=result, table=table))
        return file, arrays[:1], arrays[1:], culprit

    CASES[name] = make


TABLE, GATHER, INTEGERS = [floats(3, 4)], options("Gather"), {"result": "int32"}
case("an index past the end", "GATHER", [2, 0], [1, 50_000], 50_000, TABLE, table=GATHER)
case("a negative index", "GATHER", [2, 0], [-100, 0], -100, TABLE, table=GATHER)
case("the index -1", "GATHER", 2, -1, -1, TABLE, table=GATHER)
case("a 64-bit index", "GATHER", [2], [2**24 + 1], 2**24 + 1, TABLE, dtype="int64", table=GATHER)
case(
    "a batch of indices",
    "GATHER",
    [[3]] * 3,
    [[0], [0], [4]],
    4,
    TABLE,
    table=options("Gather", axis=1, batchDims=1),
)
case("a row", "GATHER_ND", [[2]], [[3]], 3, TABLE)
case("a coordinate", "GATHER_ND", [[2, 3], [0, 1]], [[0, 0], [5, 0]], 5, TABLE)
case("a negative coordinate", "GATHER_ND", [[2, 3]], [[2, -1]], -1, TABLE)
case("a coordinate that would wrap", "GATHER_ND", [[2, 3]], [[0, 4]], 4, TABLE)
case("an id", "EMBEDDING_LOOKUP", [2], [3], 3, after=TABLE)
case("a place to scatter to", "SCATTER_ND", [[2], [2]], [[0], [9]], 9, after=[floats(2), [3]])
case("a coordinate to scatter to", "SCATTER_ND", [[1, 2]], [[7, 0]], 7, after=[floats(1), [2, 3]])
case("a segment", "UNSORTED_SEGMENT_SUM", [1, -1, 0], [0, 2, 1], 2, TABLE, [whole(2)])
case("the start of a window", "SLICE", [1, 2], [0, 3], 3, TABLE, [[2, 2]])
case("a divisor", "DIV", [2, -3], [1, 0], 0, [[7, 7]], **INTEGERS)
case("a divisor that rounds down", "FLOOR_DIV", [2, -3], [1, 0], 0, [[7, 7]], **INTEGERS)
case("a float divisor that rounds down", "FLOOR_DIV", [2, -3], [1, 0], 0, [floats(2)], dtype="float32")
case("a modulus", "FLOOR_MOD", [2, -3], [0, 1], 0, [[7, 7]], **INTEGERS)
case("an exponent", "POW", [2, 0], [1, -2], -2, [[7, 7]], **INTEGERS)


def an_index_that_is_computed():
    file = File()
    index = file.call("CAST", file.call("EXP", file.input(floats(2))), dtype="int32")
    rows = file.call("GATHER", file.constant(floats(3, 4)), index, table=GATHER)
    return file.returns(rows, index), [np.float32([0, 1])], [np.float32([0, 2])], 7


def a_write_in_a_loop():
    return a_list_of_fixed_length()[0], [whole(5), floats(5, 3)], [whole(7), floats(5, 3)], 5


CASES |= {make.__name__: make for make in (an_index_that_is_computed, a_write_in_a_loop)}
ON_NUMPY = ("a place to scatter to", "a coordinate to scatter to", "a segment")


def prepared(name):
    """The file, its good and bad inputs, and a check of what came of each. LiteRT itself takes just the good ones."""
    file, good, bad, culprit = CASES[name]()
    expected = LiteRt(file.bytes()).run(good)
    with pytest.raises(RuntimeError):
        LiteRt(file.bytes()).run(bad)

    def check(message, outputs):
        assert f" {culprit}, which" in message and ("'given'" in message or " 't" in message)
        assert_close(outputs, expected, 1e-4)

    return file.bytes(), good, bad, check
