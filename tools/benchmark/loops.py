"""Models that loop, or whose shapes aren't fixed."""

from functools import partial

import numpy as np

from benchmark import adapting
from benchmark.cases import Case
from benchmark.helpers import SHARED, programs, tiny_files
from benchmark.real_models import Cases, from_file

_FIELD = SHARED / "field"


def small_turns(count: int) -> Case:
    """A WHILE that counts, and scales and shifts sixteen floats in each turn."""
    file, x = programs.File(), np.zeros((1, 16), np.float32)
    inputs = [file.constant(0), file.constant(count), file.input(x)]
    results = [file.tensor("int32"), file.tensor("int32"), file.tensor(shape=x.shape)]
    table = tiny_files.options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    file.returns(file.operator("WHILE", inputs, results, table)[2])
    file.counting_condition(x)
    turn, limit, state = file.counter_and(x)
    scaled = file.call("MUL", state, file.constant(x + 0.999), shape=x.shape)
    file.returns(file.next(turn), limit, file.call("ADD", scaled, file.constant(x + 0.01), shape=x.shape))
    return Case.of(file.bytes(), [x])


def resized() -> Case:
    inputs = [programs.floats(1760)]
    data = (_FIELD / "cases/resize_recompile.tflite").read_bytes()
    return Case.of(adapting.with_true_shapes(data, inputs), inputs)


LOOPS: Cases = {
    "while_recompile": partial(from_file, _FIELD / "cases/while_recompile.tflite"),
    "captcha_ocr_dr": partial(from_file, _FIELD / "models/captcha_ocr_dr.tflite"),
    "long_unroll": partial(from_file, _FIELD / "cases/long_unroll.tflite"),
    "a WHILE of 1,000 turns": partial(small_turns, 1000),
}
CASES = LOOPS | {"resize_recompile": resized}
