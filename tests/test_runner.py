"""What a schedule and a runner decide about state, and how much work the stages of a long program take."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.export.entries import entries_of
from litewebnn.runtime import replay
from litewebnn.runtime.compiled import Compiled
from support.oracle import LiteRt, assert_close
from support.programs import File, floats, whole
from support.tiny_files import options, schema


def signature(file, name, inputs, outputs):
    """Give the latest subgraph a signature. Its ends are dicts from names to tensors."""
    ends = ([schema.TensorMapT(*pair) for pair in side.items()] for side in (inputs, outputs))
    own = schema.SignatureDefT(*ends, name, len(file.model.subgraphs) - 1)
    file.model.signatureDefs = [*(file.model.signatureDefs or ()), own]


def branch(file, flag, x):
    return file.call("IF", flag, x, table=options("If", thenSubgraphIndex=1, elseSubgraphIndex=2), shape=[2])


def with_sides(file, x):
    for kind in "COS", "NEG":
        file.subgraph()
        file.returns(file.call(kind, file.input(x)))
    return file


def test_the_main_graph_of_an_export_carries_what_its_signature_does_past_a_branch():
    file = File()
    flag, before = file.input(np.array(True), name="flag"), file.input(floats(2))
    after = branch(file, flag, before)
    shown = file.call("NEG", after, name="shown")
    signature(file.returns(after, shown), "step", {"old": before, "if": flag}, {"y": shown, "new": after})
    main = entries_of(lw.load(with_sides(file, floats(2)).bytes()), None, {"new": "old"})[None]
    assert [info.name for info in (*main.inputs, *main.outputs)] == ["flag", "shown"]


def two_signatures(first, second):
    file = File()
    for name, x in ("first", first), ("second", second):
        before = file.input(x)
        after = file.call("ADD", before, file.constant(1, x.dtype), dtype=x.dtype)
        shown = file.call("NEG", after, dtype=x.dtype)
        signature(file.returns(after, shown), name, {"old": before}, {"new": after, "y": shown})
        if name == "first":
            file.subgraph()
    return lw.load(file.bytes())


@pytest.mark.parametrize(("other", "error"), [(whole([0, 0]), lw.DTypeError), (floats(3), lw.ShapeError)])
def test_the_signatures_of_an_export_agree_on_what_they_carry(other, error, tmp_path):
    with pytest.raises(error, match="old"):
        two_signatures(floats(2), other).export(tmp_path, carry={"new": "old"})


async def test_what_another_session_carries_causes_no_compile(monkeypatch):
    model = two_signatures(floats(2), floats(2))
    carrying = await model.compile("numpy", signature="first", carry={"new": "old"})
    plain = await model.compile("numpy", signature="second", state=carrying.state)
    monkeypatch.delattr(Compiled, "of")
    for total in 1, 2:
        assert (await carrying.run())["y"].tolist() == [-total] * 2
        assert (await plain.run(np.float32([4, 5])))["y"].tolist() == [-5, -6]


async def test_a_value_that_outlasts_many_branches_is_copied_once(monkeypatch):
    file = File()
    flag, y, lasting = map(file.input, [np.array(True), floats(2), floats(3)])
    for _ in range(5):
        y = branch(file, flag, y)
    data, copies, hand_over = with_sides(file.returns(y, lasting), floats(2)).bytes(), [], replay._hand_over
    monkeypatch.setattr(replay, "_hand_over", lambda *args: copies.append(args[2]) or hand_over(*args))
    outputs = await (await lw.load(data).compile("numpy")).run(*file.feeds)
    assert_close([*outputs.values()], LiteRt(data).run(file.feeds), 1e-5)
    assert copies == [[0, 1]]


async def test_an_input_that_is_marked_as_a_variable_takes_what_it_is_fed():
    file = File()
    file.returns(file.call("NEG", file.input(floats(2), isVariable=True)))
    session, litert = await lw.load(file.bytes()).compile(), LiteRt(file.bytes())
    for x in floats(2), floats(2) + 1:
        assert_close((await session.run(x)).values(), litert.run([x]), 0)
