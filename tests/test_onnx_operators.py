"""ONNX's operators against ONNX's own cases, and against ONNX Runtime where those leave something out."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import passes
from support import onnx_models
from support.in_page import run_file, run_or_refuse
from support.onnx_cases import Case, by_verdict, in_onnxruntime
from support.onnx_models import MAKERS, Input, check, floats, ints, one_node


@pytest.mark.parametrize("form", [lambda case: case, Case.with_weights], ids=["inputs", "weights"])
@pytest.mark.parametrize(("verdict", "least"), [("passes", 0.9), ("lacks", 0.4)])
async def test_none_of_onnxs_cases_is_wrong(verdict, least, form):
    tried = [*map(form, by_verdict()[verdict])]
    results = await run_or_refuse([(case.data, [case.inputs]) for case in tried], "numpy")
    answered = [(case, result[0][0]) for case, result in zip(tried, results) if result]
    for case, outputs in answered:
        case.check(outputs)
    assert len(answered) >= least * len(tried) > 100


async def test_where_onnxruntime_and_a_case_disagree_we_follow_one_of_them():
    for case in by_verdict()["fails"]:
        if result := (await run_or_refuse([(case.data, [case.inputs])], "numpy"))[0]:
            try:
                case.check(result[0][0])
            except AssertionError:
                case._replace(outputs=in_onnxruntime(case.data, case.inputs)).check(result[0][0])


@pytest.mark.parametrize("name", MAKERS)
async def test_agrees_with_onnxruntime(name):
    data, inputs = MAKERS[name]()
    (outputs,), _ = await run_file(data, [inputs], "numpy")
    check(name, outputs, in_onnxruntime(data, inputs))


def work_of(name):
    return [node.op.name for node in passes.simplify(lw.load(MAKERS[name]()[0]).graph).work]


@pytest.mark.parametrize("name", [name for name in MAKERS if name.startswith(("gelu with", "hard swish"))])
def test_an_activation_that_is_spelled_out_is_one_node(name):
    assert work_of(name) == ["gelu" if "gelu" in name else "hard_swish"]


def test_a_scan_is_one_graph():
    assert lw.load(MAKERS["scan"]()[0]).program().is_whole and "loop" in work_of("scan")


async def test_random_numbers_have_their_distribution_and_never_repeat():
    data, inputs = one_node("RandomNormalLike", Input(floats(100, 100)), mean=2.0, scale=3.0)
    ((first,), (second,)), _ = await run_file(data, [inputs, inputs], "numpy")
    assert abs(first.mean() - 2) < 0.2 and abs(first.std() - 3) < 0.2 and (first != second).mean() > 0.99
    seeded, _ = one_node("RandomUniform", shape=[50], low=-1.0, seed=7.0)
    (a, b), (c, _) = [(await run_file(seeded, [[], []], "numpy"))[0] for _ in range(2)]
    assert np.array_equal(a, c) and not np.array_equal(a, b) and -1 <= a[0].min() < 0 < a[0].max() < 1


@pytest.mark.parametrize(
    ("kind", "operands"),
    [
        ("Gather", [floats(3, 2), Input(ints(0, 3))]),
        ("GatherElements", [floats(3), Input(ints(-4))]),
        ("GatherND", [floats(3, 2), Input(ints([0, 2]))]),
        ("ScatterND", [floats(3), Input(ints([3])), floats(1)]),
        ("Div", [ints(1, 2), Input(ints(1, 0))]),
    ],
)
async def test_a_value_that_has_no_answer_ends_the_run(kind, operands):
    data, inputs = onnx_models.one_node(kind, *operands)
    with pytest.raises(lw.RangeError, match=f"{kind} 'y0'"):
        await run_file(data, [inputs], "numpy")
