"""Graphs for the kernels of spectra, rankings and wide integers. Each takes a `Case` of `simd_cases.py`."""

import numpy as np

from litewebnn import ops

WIDE = ["int64", "int64", "uint32", "int16", "uint16"]


def spoiled(c, values):
    """Now and then with NaNs, infinities and zeros among them."""
    odd = c.random.choice([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0], values.shape)
    return np.where(c.random.random(values.shape) < c.pick([0, 0, 0.1, 0.9]), odd, values)


def top_k(c):
    shape, dtype = (*c.sizes(2)[1:], c.pick([c.size(), 300])), c.pick(["float32", "int32", "uint8", "int16"])
    floats = spoiled(c, c.random.normal(0, 9, shape).round(c.pick([0, 5])))
    x = c.pick([c.typed(dtype, *shape), c.fed(values=floats), c.fed(values=np.sort(floats))])
    return ops.top_k(x, c.pick([1, c.int(1, shape[-1]), shape[-1]]))


def suppress(c):
    """Coarse numbers make ties. Where scores fade, an exponential's last bit could break those, so there are none."""
    size, sigma = c.pick([c.size(), 150]), c.pick([0, 0, 0.3, np.nan])
    digits = 7 if sigma > 0 else c.pick([1, 7])
    boxes, scores = (
        c.random.uniform(-1, 1, shape).round(digits) for shape in ((size, 4), (*c.sizes(2)[1:], size))
    )
    boxes, scores = spoiled(c, boxes), scores if sigma > 0 else spoiled(c, scores)
    settings = c.pick([0.1, 0.5, 0.5, 2, 0, np.nan]), c.pick([-np.inf, -0.5, 0, 0.4, np.nan]), sigma
    operands = (c.fed(values=values) for values in (boxes, scores, *settings))
    places, kept, counts = ops.suppress(*operands, c.pick([c.size(), 200]))
    return [places, c.clamp(kept, min_value=-2, max_value=2), counts]


def fourier(c):
    length = 2 ** c.int(1, 9)
    window = c.constant(c.random.random(c.pick([length, c.int(1, length)])), "float64")
    x = c.fed(*c.sizes(2)[1:], window.size + c.pick([0, c.size(), 200]))
    return ops.fourier(x, window, c.pick([c.size(), 2**40]), length)


def magnitude(c):
    pairs = c.fed(values=c.random.normal(size=(c.pick([c.size(), 301]), 2)) * c.pick([1, 1e30, 1e-30]))
    numbers = ops.bitcast(pairs, "complex64")
    return [ops.magnitude(ops.bitcast(c.reverse(numbers), "float32")), ops.bitcast(pairs, "uint8")]


def wide(c):
    shape, dtype = [*c.sizes(3), c.pick([c.size(), 300])], c.pick(WIDE)
    a, b, flags = (c.typed(own, *(c.pick([1, n, n]) for n in shape)) for own in (dtype, dtype, "uint8"))
    names = "add sub mul div max min equal not_equal greater greater_or_equal lesser lesser_or_equal".split()
    results = [*(getattr(c, name)(a, b) for name in names), c.where(flags, a, b)]
    for other in "float32", "int32", "int8", "uint8", *WIDE:
        results += [c.cast(a, other), c.cast(c.typed(other, 9), dtype)]
    signed = [-a, abs(a), c.sign(a), a // b, a % b] if dtype[0] == "i" else []
    return [*results, c.clamp(a, min_value=1, max_value=9), *signed]


def fold(c):
    shape = *c.sizes(2), c.pick([c.size(), 100]), *c.sizes(2)[1:]
    x, axis = c.typed(c.pick(["int32", "int32", "int8", *WIDE]), *shape), c.int(0, len(shape) - 1)
    axes = c.shuffled(range(x.rank))[: c.int(1, x.rank)]
    return [
        *(getattr(c, f"reduce_{name}")(x, axes=axes) for name in ("sum", "product", "max", "min")),
        c.cumulative_sum(x, axis, exclusive=c.flag(), reversed=c.flag()),
        c.arg_max(x, axis, keep_dimensions=c.flag()),
        c.arg_min(x, axis, output_data_type="int64"),
        c.reduce_product(c.fed(values=c.random.normal(1, 0.01, shape)), axes=axes),
    ]


def many_loops(c):
    shape = [c.int(2, 3) for _ in range(c.int(5, 7))]
    a, b = (c.fed(*(size if axis % 2 == own else 1 for axis, size in enumerate(shape))) for own in (0, 1))
    return [a * b, c.where(c.lesser(a, b), a, c.fed())]


def subgraph(c):
    """It must not overwrite what it is given, and what follows must not overwrite what it hands through."""
    x, part, start = c.fed(c.size() + 1) * 2, c.fed(1), c.whole([1])

    def inner(x, part, start, factor):
        return [
            ops.update_slice(x, part, start),
            c.reverse(c.reverse(x)) * factor,
            ops.cut(x, 0, 0, x.size),
            factor,
        ]

    results = ops.as_one(inner, x, part, start, c.fixed(x.size))
    return [*(ops.update_slice(y, part, c.whole([0])) for y in results), *[x + 1] * c.flag()]


KERNELS = {
    "top k": ("top_k", top_k),
    "suppression": ("suppress", suppress),
    "Fourier transform": ("fourier", fourier),
    "magnitude": ("magnitude", magnitude),
    "wide integers": ("wide", wide),
    "fold": ("fold", fold),
    "subgraph": ("copy", subgraph),
    "many loops": ("mixed", many_loops),
}
