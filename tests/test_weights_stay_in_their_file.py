"""Loading a model copies none of its weights, whatever holds the model and however narrow they are."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.tasks.parts import opened
from support.chat_files import litertlm
from support.generated_llm import TINY, generated
from support.litert_cases.maker import quantization
from support.programs import File
from support.tiny_files import options

WIDTH = 2048


def dense_layer():
    file = File()
    weights = file.constant(np.ones((WIDTH, WIDTH), np.int8), quantization=quantization(1))
    x = file.input(np.zeros((1, WIDTH), np.float32))
    return file.returns(
        file.call("FULLY_CONNECTED", x, weights, None, table=options("FullyConnected"))
    ).bytes()


def task_bundle(model):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.tflite", model)
    return file.getvalue()


def peak_of_loading(data):
    opened(data)  # for the imports
    tracemalloc.start()
    try:
        opened(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("bundle", [litertlm, task_bundle, lambda model: task_bundle(task_bundle(model))])
def test_a_bundles_model_is_not_copied_out(bundle):
    model = dense_layer()
    assert peak_of_loading(bundle(model)) < len(model) / 8
    assert opened(bundle(model)).model.file == model


def test_weights_of_4_bits_are_not_unpacked_nor_their_scales_widened():
    data = generated(TINY._replace(width=1024, hidden=8192, layers=1))
    assert peak_of_loading(data) < len(data) / 16


async def test_bytes_that_the_caller_can_change_are_copied():
    data = bytearray(dense_layer())
    model = lw.load(memoryview(data).toreadonly())
    data[:] = bytes(len(data))
    (y,) = (await (await model.compile()).run(np.ones((1, WIDTH), np.float32))).values()
    assert (y == WIDTH).all()


def test_a_damaged_model_in_a_task_bundle_is_noticed():
    data = bytearray(task_bundle(dense_layer()))
    data[len(data) // 2] ^= 1
    with pytest.raises(lw.LiteRtError, match="CRC"):
        opened(data)
