"""Exports on arm64 reach SDOT, and give the bits of x86-64 in each of V8's tiers."""

import numpy as np
import pytest

from litewebnn import load, ops
from litewebnn.io.quantization import Quantization
from support import arm64, byte_cases
from support.exports import loaded
from support.shared import shared
from support.simd_cases import Case


def layers(c, has_pairs):
    """Each kernel that takes dot products. Half of the inputs are -128, and half of the weights the lowest possible.

    Without `has_pairs` no two bytes of -128 are neighbours, which is what SDOT needs. Nibbles may always be any.
    """

    def lowest_half(shape, bits=8):
        lowest = -(2 ** (bits - 1))
        is_lowest = c.random.random(shape) < 0.5
        if bits == 8 and not has_pairs:
            is_lowest &= np.indices(shape).sum(0) % 2 == 0
        return c.constant(np.where(is_lowest, lowest, c.random.integers(lowest + 1, -lowest, shape)), "int8")

    def values(*shape):
        return np.maximum(c.random.integers(-384, 128, shape), -128)

    outputs = []
    x = Quantization(0.02, 3).dequantize(c.whole(values(1, 12, 12, 64), "int8"))
    for shape, groups in ((64, 1, 1, 64), 1), ((64, 4, 5, 1), 64):
        filter = Quantization(0.01, 0).dequantize(lowest_half(shape))
        y = c.conv2d(x, filter, groups=groups, input_layout="nhwc", filter_layout="ohwi")
        outputs.append(byte_cases.stored(c, y, "int8"))
    outputs.append(byte_cases.stored(c, c.average_pool2d(x, window_dimensions=[3, 3], layout="nhwc"), "int8"))
    for rows, count in (1, 1024), (16, 64):
        x = c.fed(values=values(rows, 256) / 128)
        for bits, blocks in (8, 1), (4, 8):
            weights, scale = lowest_half((count, 256), bits), c.fixed(count, blocks)
            outputs.append(ops.quantized_product(x, weights, scale, bits=bits, rounds_input=True))
    return c.build({f"y{i}": y for i, y in enumerate(outputs)}), c.feeds


@pytest.fixture(scope="module")
async def exports(browser, tmp_path_factory):
    """Each one's folder, its inputs, and the outputs that this machine's browser gives."""
    real = load(shared("models/mnist_conv_int8.tflite"))
    noise = [np.random.default_rng(0).integers(-128, 128, x.shape).astype(x.dtype) for x in real.inputs]
    found = []
    for model, inputs in layers(Case(0), False), layers(Case(1), True), (real, noise):
        folder = tmp_path_factory.mktemp("export")
        assert model.export(folder) is None
        async with loaded(browser, folder, backend="wasm") as exported:
            found.append((folder, inputs, (await exported.run(inputs))[0]))
    return found


def check(exports, processor, *flags, count=1):
    results, printed = arm64.run([(folder, xs, count) for folder, xs, _ in exports], processor, *flags)
    for outputs, (*_, expected) in zip(results, exports, strict=True):
        assert [y.tobytes() for y in outputs] == [y.tobytes() for y in expected]
    return printed


def test_the_default_tiers_come_to_sdot(exports):
    """V8 optimizes only what it has run for long, so code with SDOT in it is a kernel that was chosen."""
    printed = check(exports[:1], arm64.WITH_SDOT, "--print-wasm-code", "--wasm-sync-tier-up", count=40)
    assert (
        len(arm64.functions_with("sdot", printed)) >= 5
    )  # one row and several, of bytes and nibbles; depthwise


@pytest.mark.parametrize(
    ("processor", "tier"),
    [
        (arm64.WITH_SDOT, "--liftoff-only"),
        (arm64.WITH_SDOT, "--no-liftoff"),
        (arm64.WITHOUT_SDOT, "--no-liftoff"),
    ],
)
def test_each_tier_and_processor_gives_the_same_bits(exports, processor, tier):
    check(exports, processor, tier)
