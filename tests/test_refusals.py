"""What can't run is refused by name, and takes nothing else with it."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import litewebnn as lw
from litewebnn.interpreter import Interpreter
from support.in_page import run_file
from support.litert_cases.maker import quantization
from support.oracle import LiteRt
from support.tiny_files import TinyFile, options

X = np.float32([-1, 2])


def signed(*kinds):
    """A signature for each kind of operator, by its name. One that is unknown is set up by Flex too."""
    file = TinyFile()
    file.model.signatureDefs = []
    for index, kind in enumerate(kinds):
        if index:
            file.subgraph()
        if kind != "NEG":
            file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=len(kinds)))
        x, y = file.input(X), file.tensor("variant" if kind == "FlexSave" else "float32")
        file.returns(*file.operator(kind, [x], [y]))
        ends = [schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)]
        file.model.signatureDefs.append(schema.SignatureDefT(*ends, kind, index))
    file.subgraph()
    file.operator("FlexRestore", [], [])
    return file.bytes()


@pytest.mark.parametrize("kinds", [("NEG", "FlexSave"), ("FlexSave", "NEG")])
async def test_one_signature_does_not_block_another(kinds):
    model, interpreter = lw.load(signed(*kinds)), Interpreter(model_content=signed(*kinds))
    assert (await (await model.compile(signature="NEG")).run(X))["y"].tolist() == [1, -2]
    assert interpreter.get_signature_runner("NEG")(x=X)["y"].tolist() == [1, -2]

    assert [info.name for info in model.signatures["FlexSave"].outputs] == ["y"]
    with pytest.raises(lw.UnsupportedError, match="FlexSave, FlexRestore"):
        await model.compile(signature="FlexSave")
    with pytest.raises(RuntimeError, match="FlexSave"):
        interpreter.get_signature_runner("FlexSave")(x=X)


def test_a_refused_signature_is_not_exported(tmp_path):
    with pytest.raises(lw.UnsupportedError, match="Mine"):
        lw.load(signed("NEG", "Mine")).export(tmp_path, signature="Mine")


def test_a_file_of_which_nothing_runs_is_refused_at_once():
    with pytest.raises(lw.UnsupportedError, match=r"FlexSave.*Mine"):
        lw.load(signed("FlexSave", "Mine"))


def custom(kind, make_inputs, **settings):
    file = TinyFile()
    inputs, table = make_inputs(file), list(flexbuffers.Dumps(settings))
    return file.returns(*file.operator(kind, inputs, [file.tensor()], customOptions=table))


async def test_a_sound_that_is_shorter_than_the_window_is_no_error():
    file = custom("AudioSpectrogram", lambda file: [file.input(X[:, None])], window_size=5, stride=1)
    ((ours,),), _ = await run_file(file.bytes(), [file.feeds], "numpy")
    assert ours.shape == LiteRt(file.bytes()).run(file.feeds)[0].shape == (1, 0, 5)


FAILING = {
    "off by 3, where the model allows 1": custom(
        "NumericVerify",
        lambda file: [file.input(np.int8([-2, 10]), quantization=quantization(0.5)), file.input(X)],
        tolerance=2.0,
        log_if_failed=True,
    ),
    "windows of 1 samples": custom(
        "AudioSpectrogram", lambda file: [file.input(X[:, None])], window_size=1, stride=1
    ),
    "the sample rate must be positive, not 0": custom(
        "Mfcc",
        lambda file: [file.input(np.ones((1, 1, 9), np.float32)), file.input(np.int32([0]))],
        lower_frequency_limit=20,
        upper_frequency_limit=4000,
        filterbank_channel_count=4,
        dct_coefficient_count=2,
    ),
}


@pytest.mark.parametrize("words", FAILING)
async def test_what_litert_fails_on_is_named(words):
    file = FAILING[words]
    with pytest.raises(RuntimeError):
        LiteRt(file.bytes()).run(file.feeds)
    with pytest.raises(lw.Error, match=words):
        await run_file(file.bytes(), [file.feeds], "numpy")
