"""The shared files as test cases: their inputs, LiteRT's answers, and the rule that ours must meet."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support import samples
from support.oracle import FLOAT_MODEL, LiteRt, assert_close, assert_quantized_close
from support.shared import listed, manifest, shared
from support.tiny_files import one_operator, options, packed

RUNS = 3
"""Each model runs this often in one session, so that its state is compared too."""


def _files(folder, runnable):
    def names():
        for name, entry in manifest().items():
            if (
                name.startswith(folder)
                and (bool(entry["litert_runs"]) or "person_detect" in name) == runnable
            ):
                yield name

    return listed(names)


MODELS = _files("models/", runnable=True)
FORMATS = _files("format/", runnable=True)
UNRUNNABLE = _files("format/", runnable=False)
REPORTS = listed(lambda: (f"reports/{path.name}" for path in shared("reports").glob("*.tflite")))


class Case(NamedTuple):
    data: bytes
    runs: list
    check: Callable
    """Takes the outputs of each run."""


def _as_litert_reads_it(name):
    """LiteRT refuses a rank-1 bias that names a quantized axis of 3, so its copy of the file says 0."""
    data = shared(name).read_bytes()
    if "person_detect" not in name:
        return data
    model = schema.ModelT.InitFromPackedBuf(data)
    for tensor in model.subgraphs[0].tensors:
        if len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    return packed(model)


def _per_channel_product(name):
    """LiteRT's int16 BATCH_MATMUL takes per-channel scales for 0, and gives zeros. So its float one is the oracle."""
    data, spec = shared(name).read_bytes(), manifest()[name]["inputs"][0]
    (x,), litert = samples.inputs(name, [spec], 0), LiteRt(data)
    assert not litert.run([x])[0].any()
    weights, output = litert.interpreter.get_tensor_details()[1], litert.interpreter.get_output_details()[0]
    real = litert.interpreter.get_tensor(weights["index"]) * weights["quantization_parameters"]["scales"]
    twin = one_operator("BATCH_MATMUL", x * np.float32(spec["scale"]), real, table=options("BatchMatMul"))
    (product,) = LiteRt(twin.bytes()).run(twin.feeds)
    expected = np.rint(product / output["quantization"][0]).astype(np.int16).reshape(output["shape"])
    return Case(data, [[x]], lambda runs: assert_close(runs[0], [expected], 0, steps=1))


def _same_mask(ours, reference, xnnpack):
    """LiteRT's own kernels give another class to 1.5% of the pixels."""
    assert max((ours == theirs).mean() for theirs in (reference, xnnpack)) > 0.985


def _same_direction(ours, reference, xnnpack):
    """LiteRT's own kernels give vectors whose cosine is 0.9945."""
    cosines = [np.vdot(ours, x) / np.linalg.norm(ours) / np.linalg.norm(x) for x in (reference, xnnpack)]
    assert min(cosines) > 0.99 and max(cosines) > 0.995


def _same_joints(ours, reference, xnnpack):
    """The head and the shoulders, which are in the photo. LiteRT's own kernels put a shoulder 0.029 apart."""
    for theirs in reference, xnnpack:
        np.testing.assert_allclose(ours[0, 0, :7, :2], theirs[0, 0, :7, :2], atol=0.04)
        assert np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs)


ANSWERS = {
    "models/deeplabv3_dm05_uint8.tflite": _same_mask,
    "models/minilm_dynrange.tflite": _same_direction,
    "models/movenet_lightning_int8.tflite": _same_joints,
}
"""The rule for quantized models allows these over 30% of error, so their answers to real inputs are held too."""


@cache
def case(name):
    data = shared(name).read_bytes()
    if name.startswith("reports/"):
        arrays = np.load(shared(name).with_suffix(".npz"))
        inputs, expected = (
            [arrays[key] for key in sorted(arrays) if key.startswith(side)] for side in ("in", "out")
        )
        return Case(data, [inputs], lambda runs: assert_close(runs[0], expected, 1e-4))

    if "static_w8_a16" in name:
        return _per_channel_product(name)

    entry, theirs = manifest()[name], _as_litert_reads_it(name)
    is_stateful = any(word in kind for kind in entry["ops"] for word in ("LSTM", "SVDF", "VARIABLE"))
    runs = [samples.inputs(name, entry["inputs"], seed) for seed in range(RUNS if is_stateful else 1)]
    litert = LiteRt(theirs, "ref" if "ref" in entry["litert_runs"] or not entry["litert_runs"] else "xnnpack")
    expected = [litert.run(inputs) for inputs in runs]
    is_quantized = any(word in entry["kind"] for word in ("int8", "int16", "int4", "dynamic-range"))
    others = [*map(LiteRt(theirs, "xnnpack").run, runs)] if is_quantized else expected

    def check(actual):
        for ours, reference, other in zip(actual, expected, others, strict=True):
            if not is_quantized:
                assert_close(ours, reference, FLOAT_MODEL)
            elif sum(entry["ops"].values()) == 1:
                assert_close(ours, reference, 2e-2, steps=1)
            else:
                assert_quantized_close(ours, reference, other, litert.zero_points())
            if name in ANSWERS:
                ANSWERS[name](*ours, *reference, *other)

    return Case(data, runs, check)
