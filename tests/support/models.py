"""The shared real models as test cases."""

from functools import cache
from typing import NamedTuple

import numpy as np

from support.oracle import FLOAT_MODEL, LiteRt, assert_close, photo
from support.shared import listed, manifest, shared


def _float_models():
    waiting = ("mnist_lstm_f32", "face_landmark_with_attention")
    for name, entry in manifest().items():
        is_float = name.startswith("models/") and entry["kind"] in ("float32", "fp16-weights")
        if is_float and not any(stem in name for stem in waiting):
            yield name


FLOAT_MODELS = listed(_float_models)


class Case(NamedTuple):
    data: bytes
    inputs: list
    expected: list

    def check(self, outputs):
        assert_close(outputs, self.expected, FLOAT_MODEL)


def _input(spec, random):
    shape = spec["shape"]
    if spec["dtype"] != "float32":
        return random.integers(0, 1000, shape).astype(spec["dtype"])
    if len(shape) == 4 and shape[3] == 3:
        return photo("astronaut", *shape[1:3]).astype(np.float32) / 255
    return random.random(shape, np.float32)


@cache
def case(name):
    data, entry = shared(name).read_bytes(), manifest()[name]
    random = np.random.default_rng(0)
    inputs = [_input(spec, random) for spec in entry["inputs"]]
    return Case(data, inputs, LiteRt(data, "ref" if "ref" in entry["litert_runs"] else "xnnpack").run(inputs))
