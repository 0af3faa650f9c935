"""Where LiteRT refuses an index or a divisor, so do we."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.io.arrays import sample_inputs
from support.in_page import interpreter_refuses, refuse_then_run, traced_models_refuse
from support.out_of_range import CASES, prepared
from support.programs import File, floats
from support.shared import shared
from support.tiny_files import options


@pytest.mark.parametrize("attempt", [refuse_then_run, interpreter_refuses])
@pytest.mark.parametrize("name", CASES)
async def test_a_run_is_refused(name, attempt):
    data, good, bad, check = prepared(name)
    check(*(await attempt(data, good, bad, "numpy"))[:2])


@pytest.mark.parametrize("id", [50_000, -100])
async def test_a_token_that_minilm_lacks(id):
    model = lw.load(shared("models/minilm_dynrange.tflite"))
    ids, *others = sample_inputs(model.inputs)
    with pytest.raises(lw.RangeError, match=f"has the index {id}, which is not from 0 to 30521"):
        await (await model.compile()).run(np.full_like(ids, id), *others)


async def test_traced_models():
    await traced_models_refuse("numpy")


def test_a_constant_index_is_refused_as_the_file_loads():
    file = File()
    file.returns(file.call("GATHER", file.input(floats(3)), file.constant([3]), table=options("Gather")))
    with pytest.raises(lw.LiteRtError, match="has the index 3, which is not from 0 to 2"):
        lw.load(file.bytes())


@pytest.mark.parametrize(
    ("kind", "culprit"), [("SPARSE_TO_DENSE", 4), ("STRIDED_SLICE", -5), ("REVERSE_SEQUENCE", 5)]
)
async def test_where_litert_would_touch_other_memory(kind, culprit):
    file, index = File(), np.int32([culprit])
    if kind == "SPARSE_TO_DENSE":
        y = file.call(kind, file.input(index), *map(file.constant, [[4], floats(1), np.float32(0)]))
    elif kind == "REVERSE_SEQUENCE":
        y = file.call(
            kind, file.constant(floats(1, 4)), file.input(index), table=options("ReverseSequence", seqDim=1)
        )
    else:
        ends = [file.input(index), file.constant([0]), file.constant([1])]
        y = file.call(kind, file.constant(floats(4)), *ends, table=options("StridedSlice", shrinkAxisMask=1))
    with pytest.raises(lw.RangeError, match=f"has the \\w+ {culprit}, which"):
        await (await lw.load(file.returns(y).bytes()).compile()).run(index)
