"""Graphs that have a quicker spelling on LiteRT, and their near misses, with inputs that hold special values."""

from functools import partial

import numpy as np

from support.fault_cases import Case
from support.reference import computed

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-8, -1e-8, 3e9, -3e9, 1e38, -1e38]


def numbers(b):
    return b.fed([*SPECIAL, *np.linspace(-6, 6, 1000)])


def power(b, exponent):
    return b.pow(numbers(b), b.constant(exponent, "float32"))


def mirrored(b, before, after):
    return b.pad(b.fed(np.resize(SPECIAL, (2, 4, 5, 3))), before, after, mode="reflection")


def transposed(b, window, strides, side=16, is_fixed=True, has_bias=True, **options):
    """Of small whole numbers, whose sums are exact in any order, and an infinity that must not spread."""
    draw = partial(np.random.default_rng(0).integers, -4, 5)
    image, filter = draw((2, 3, side, side + 1)).astype("float32"), draw((3, 2, *window))
    image[1, 0, 2, 1] = np.inf
    filter = (b.constant if is_fixed else b.fed)(filter, "float32")
    bias = b.constant([3, -5], "float32") if has_bias else None
    return b.conv_transpose2d(b.fed(image), filter, strides=strides, bias=bias, **options)


SHORTENED = {
    "erf": lambda b: b.erf(numbers(b)),
    **{f"power {n}": partial(power, exponent=n) for n in (-2, -1, 3, 4, [[3]])},
    "mirrored image": partial(mirrored, before=[0, 3, 1, 0], after=[0, 2, 4, 0]),
    "mirrored ends": partial(mirrored, before=[1, 0, 0, 2], after=[0, 0, 0, 1]),
    "windows side by side": partial(transposed, window=[2, 3], strides=[2, 3], side=3),
    "overlapping windows": partial(transposed, window=[4, 4], strides=[2, 2], padding=[1, 1, 1, 1]),
    "uneven windows": partial(transposed, window=[6, 3], strides=[2, 3], padding=[2, 0, 1, 3]),
    "no bias": partial(transposed, window=[2, 4], strides=[1, 2], has_bias=False),
    "output padding": partial(transposed, window=[2, 2], strides=[2, 2], output_padding=[1, 0]),
}
LEFT = {
    "erf of float16": lambda b: b.erf(b.fed([0.5], "float16")),
    "a fractional power": partial(power, exponent=3.5),
    "several powers": lambda b: b.pow(b.fed([1, 2]), b.constant([3, 4], "float32")),
    "a run-time power": lambda b: b.pow(b.fed([1, 2]), b.fed([3])),
    "zero padding": lambda b: b.pad(b.fed([1, 2]), [1], [1]),
    "a window of a stride and a half": partial(transposed, window=[3, 3], strides=[2, 2]),
    "no stride": partial(transposed, window=[2, 2], strides=[1, 1]),
    "a tiny image": partial(transposed, window=[4, 4], strides=[2, 2], side=4),
    "a run-time filter": partial(transposed, window=[2, 2], strides=[2, 2], is_fixed=False),
}


def built(make):
    """The model, its last operator, and its inputs."""
    b = Case()
    y = make(b)
    return b.build({"y": y}), y.node.op, b.feeds


async def check(name):
    model, _, feeds = built(SHORTENED[name])
    (expected,) = computed(model.graph, feeds)
    async with await model.compile("webnn") as session:
        found = (await session.run(*feeds))["y"]
    np.testing.assert_allclose(
        found, expected, rtol=1e-6, atol=np.finfo("float32").tiny
    )  # it flushes subnormals
