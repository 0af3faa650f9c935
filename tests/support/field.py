"""The files of `field/` as test cases: calls of each signature, LiteRT's answers, and the rule for ours."""

import json
import zipfile
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from support import samples
from support.oracle import FLOAT_MODEL, LiteRt, assert_close, assert_quantized_close, photo
from support.shared import listed, shared


def _models():
    for path in shared("field/models").iterdir():
        if path.suffix == ".task":
            with zipfile.ZipFile(path) as bundle:
                yield from (f"{path.name}/{name}" for name in bundle.namelist() if name.endswith(".tflite"))
        else:
            yield path.name


def _cases(suffix):
    return {path.stem for path in shared("field/cases").glob(f"*{suffix}")}


MODELS = listed(_models)
CASES = listed(lambda: _cases(".npz") - {"conv_crash"} | {"resize_recompile"})
"""`conv_crash` is tried in a tab of its own."""
SCRIPTS = listed(lambda: _cases(".py") - {"resize_recompile"})
"""That one's script only compares times."""
KERNELS = {"hair_segmentation.tflite": "xnnpack", "tiny_llm_int4.tflite": "builtin"}
"""For the files that LiteRT's reference kernels don't run."""


class Calls(NamedTuple):
    data: bytes
    calls: list
    check: Callable
    """Takes the outputs of each call, by name."""


def _sound(samples, start=0):
    """A chord that swells and fades, in a little noise."""
    times = np.arange(start, start + samples) / 16000
    chord = sum(np.sin(2 * np.pi * hertz * times) for hertz in (220, 277, 660)) * np.sin(4 * times) / 4
    return chord + np.random.default_rng(start).normal(0, 0.01, samples)


def _input(model, name, detail, turn, position):
    """A likely value for an input that the call before didn't give. `position` counts a language model's tokens."""
    shape, dtype, random = tuple(detail["shape"]), np.dtype(detail["dtype"]), np.random.default_rng(turn)
    if name.startswith(("state_", "kv_cache")):
        return np.zeros(shape, dtype)
    if name == "input_pos":
        return np.arange(position, position + shape[0], dtype=dtype)
    if name == "mask":
        return np.where(np.tri(*shape[2:], position), 0, -np.inf).astype(dtype)[None, None]
    if model.startswith("speech") and dtype == np.int32:
        return np.int32([16000])
    if dtype == np.int32:
        return random.integers(1, 256, shape, dtype)
    if model.startswith(("speech", "basic_pitch")):
        return _sound(np.prod(shape), turn * 9000).astype(dtype).reshape(shape)
    if len(shape) < 4 or min(shape[-3:-1]) < 50:
        return (random.uniform(-1, 1, shape) * (127 if dtype == np.int8 else 1)).astype(dtype)
    # The astronaut's flat black makes ties for an argmax, and the last bit of the input then moves LiteRT's answer.
    pixels = photo("chelsea" if model.startswith("hair") else "astronaut", *shape[-3:-1])
    pixels = np.pad(pixels, [(0, 0)] * 3 + [(0, 1)])[..., : shape[-1]].reshape(shape)
    return (
        pixels.astype(dtype) if model.startswith("yolox") else samples.stored(pixels, {"dtype": dtype.name})
    )


def _same_answer(name, ours, theirs, other):
    """What a quantized model makes of a real photo."""
    if name.startswith("movinet"):  # on the first frame, LiteRT's own kernels name two classes
        assert ours["logits"].argmax() in (theirs["logits"].argmax(), other["logits"].argmax())
    if name.startswith("ssd"):  # the best box, and its class
        np.testing.assert_allclose(ours["output_3"][0, 0], theirs["output_3"][0, 0], atol=0.05)
        assert ours["output_2"][0, 0] == theirs["output_2"][0, 0]


@cache
def calls(name):
    if name == "resize_recompile":
        return _sizes_in_turn(name)
    return _case(name) if name in CASES else _model(name)


def _model(name):
    """Each signature is called in turn, again if there may be state. An output feeds the input of its name."""
    file, _, member = name.partition("/")
    path = shared(f"field/models/{file}")
    data = zipfile.Path(path, member).read_bytes() if member else path.read_bytes()
    entries = json.loads(shared("field/manifest.json").read_bytes())
    (entry,) = (entry for entry in entries if entry["file"] == f"models/{file}")
    is_quantized = entry["kind"] in ("int8", "dynamic-range")
    litert = LiteRt(data, KERNELS.get(name, "ref"))
    signatures = [*litert.interpreter.get_signature_list()] or [None]
    turns = (
        12 if name.startswith("mww") else 2 if name.startswith(("movinet", "recommendation", "tiny")) else 1
    )

    calls, expected, position = [], [{}], 0
    for turn, signature in enumerate(signatures * turns):
        inputs = {
            key: expected[-1][key] if key in expected[-1] else _input(name, key, detail, turn, position)
            for key, detail in litert.details(signature)[0].items()
        }
        position += len(inputs.get("input_pos", ()))
        calls.append((signature, inputs))
        expected.append(litert.call(signature, inputs))
    others = [*map(LiteRt(data, "xnnpack").call, *zip(*calls))] if is_quantized else expected[1:]

    def check(actual):
        for (signature, _), ours, theirs, other in zip(calls, actual, expected[1:], others, strict=True):
            assert sorted(ours) == sorted(theirs)
            arrays = [[outputs[key] for key in theirs] for outputs in (ours, theirs, other)]
            if is_quantized:
                zero_points = [detail["quantization"][1] for detail in litert.details(signature)[1].values()]
                assert_quantized_close(*arrays, zero_points)
                _same_answer(name, ours, theirs, other)
            else:
                assert_close(*arrays[:2], FLOAT_MODEL)

    return Calls(data, calls, check)


def _case(name):
    """A small file with LiteRT's values beside it, for one run or for two."""
    path = shared(f"field/cases/{name}.tflite")
    arrays, data = np.load(path.with_suffix(".npz")), path.read_bytes()
    runs = [run for run in ("", "second_") if f"{run}in0" in arrays]
    (key,) = LiteRt(data).details(None)[0]

    def check(actual):
        for run, ours in zip(runs, actual, strict=True):
            assert_close(ours.values(), [arrays[f"{run}out0"]], FLOAT_MODEL)

    return Calls(data, [(None, {key: arrays[f"{run}in0"]}) for run in runs], check)


def _sizes_in_turn(name):
    data = shared(f"field/cases/{name}.tflite").read_bytes()
    litert = LiteRt(data)
    (key,) = litert.details(None)[0]
    calls = [(None, {key: _sound(size).astype(np.float32)}) for size in (1280, 1760, 1280)]

    def check(actual):
        for call, ours in zip(calls, actual, strict=True):
            assert_close(ours.values(), litert.call(*call).values(), FLOAT_MODEL)

    return Calls(data, calls, check)
