"""Seeded random graphs, with their answers by the kernels alone, with no pass."""

import numpy as np

import litewebnn as lw
from litewebnn.graph.ir import as_list
from support.dice import Dice
from support.random_calls import CALLS, DATA_TYPES, need

# Backends may round floats differently, so an operator with jumps only gets values that are exact in all.
JUMPS = set("sign ceil floor round_even arg_max arg_min cast quantize_linear pow".split())
JUMPS |= set("equal not_equal greater greater_or_equal lesser lesser_or_equal".split())
EXACT = set("abs neg identity relu clamp max min where reshape transpose expand tile reverse concat".split())
EXACT |= set(
    "split slice pad triangular gather gather_elements gather_nd scatter_elements scatter_nd".split()
)
EXACT |= set("reduce_max reduce_min max_pool2d dequantize_linear sign ceil floor round_even".split())
# Faults hide between neighbours, so some graphs are mostly of the operators that real ones have in a row.
IMAGES = "conv2d conv2d conv2d add mul relu clamp pad transpose max_pool2d average_pool2d concat".split()
INDICES = "add sub mul div reshape reshape reduce_sum cast max slice".split()


class RandomGraph(Dice):
    """2 to 12 nodes with shared operands and several outputs, or one node of `only` that operator."""

    def __init__(self, seed, only=None):
        super().__init__(seed)
        self.builder = lw.GraphBuilder()
        self.usual_layout = self.pick(["nchw", "nhwc"])
        self.feeds, self.values, self.shaken, self.inexact, self.made = {}, {}, {}, set(), []
        common = self.pick([[], [], IMAGES, IMAGES, INDICES])
        self.usual_dtype = self.pick(["int32", "int64"]) if common is INDICES else "float32"
        self.names = [only] if only else [*CALLS, *common * 12]
        self.grow(1 if only else self.int(2, 12))
        read = {operand for x in self.made for operand in x.node.inputs}
        outputs = [x for x in self.made if x not in read or self.is_also_output()]
        outputs += [self.pick(list(self.values))] * (self.int(0, 7) == 0)
        self.outputs = {f"y{i}": x for i, x in enumerate(outputs)}
        self.model = self.builder.build(self.outputs)

    def grow(self, count):
        while count:
            name = self.pick(self.names)
            count -= bool(self.attempt(lambda name=name: self.call(name, self.recent())))

    def is_also_output(self):
        return self.int(0, 3) == 0

    def recent(self):
        return self.pick(self.made[-3:]) if self.made and self.int(0, 9) else self._fresh()

    def attempt(self, add):
        """What `add()` gives. If it fails, None, and the graph is as it was."""
        state = self.builder._inputs, self.feeds, self.values
        before, count = [set(entries) for entries in state], len(self.made)
        try:
            return add()
        except lw.Error:
            for entries, keys in zip(state, before):
                for key in entries.keys() - keys:
                    del entries[key]
            del self.made[count:]
            return None

    def call(self, name, x):
        """Add a call of `name` on `x`. It fails if that doesn't suit it, or could jump with a rounding."""
        y = as_list(CALLS[name](self, getattr(self.builder, name), x))[0]
        need(name not in JUMPS or self.inexact.isdisjoint(y.node.inputs))
        return self.add(y, is_exact=name in EXACT)

    def add(self, result, is_exact=True):
        """Add the node that makes `result`. It fails if that is large, or rounding could change it much."""
        node = result.node
        need(all(y.size < 4000 and y.rank <= 8 for y in node.outputs))
        with np.errstate(all="ignore"):
            results = list(zip(node.outputs, node.compute(self.values), node.compute(self.shaken)))
            for y, value, shaken in results:
                need(np.abs(value.astype(float)).max() < 1000 or y.dtype.kind == "u")
                need(y.dtype.kind != "f" or error(shaken, value) < self.tolerance([y]) / 10)
        for y, value, shaken in results:
            if y.dtype.kind == "f" and not (is_exact and self.inexact.isdisjoint(node.inputs)):
                self.inexact.add(y)
                noise = (
                    np.finfo(y.dtype).eps * max(1, np.abs(value).max()) * self.random.uniform(-1, 1, y.shape)
                )
                shaken = np.asarray(shaken + noise, y.dtype)
            self.values[y], self.shaken[y] = value, shaken
            self.made.append(y)
        return result

    def _fresh(self):
        dtype = self.pick([self.usual_dtype] * 12 + list(DATA_TYPES))
        return self.leaf(
            self.data(self.shape(self.pick([4] * 10 + [2, 3, *range(9)])), dtype), constant=False
        )

    def tolerance(self, operands):
        """The distance allowed, as a share of the largest value."""
        return 2e-2 if any(x.dtype == "float16" for x in [*operands, *self.values]) else 1e-4

    def shape(self, rank):
        return tuple(self.int(1, 6 if rank <= 4 else 2) for _ in range(rank))

    def axis(self, x):
        need(x.rank)
        return self.int(0, x.rank - 1)

    def axes(self, x):
        return self.shuffled(range(x.rank))[: self.int(0, x.rank)]

    def layout(self, x):
        need(x.rank == 4)
        return self.pick([self.usual_layout] * 4 + ["nchw", "nhwc"])

    def data(self, shape, dtype):
        """Small values, with ties and zeros. Now and then they are all positive, for logarithms and roots."""
        kind = np.dtype(dtype).kind
        least = 1 if self.int(0, 3) == 0 else 0 if kind == "u" else -8
        return np.asarray(self.random.integers(least, 9, shape) / (4 if kind == "f" else 1), dtype)

    def leaf(self, array, constant=None):
        if constant is not False and self.int(0, 2):
            x = self.builder.constant(array)
        else:
            name = f"x{len(self.feeds)}"
            x, self.feeds[name] = self.builder.input(name, array.shape, array.dtype), array
        self.values[x] = self.shaken[x] = array
        return x

    def operand(self, shape, dtype):
        """An operand of this type: one that the graph has, or a new one."""
        found = [x for x in self.values if x.shape == shape and x.dtype == dtype]
        return self.pick(found) if found and self.flag() else self.leaf(self.data(shape, dtype))

    def partner(self, x, dtype=None):
        """An operand that broadcasts with `x`."""
        thinned = tuple(self.pick([1, size]) for size in x.shape[self.int(0, x.rank) :])
        channels = tuple(size if axis == "c" else 1 for size, axis in zip(x.shape, self.usual_layout))
        return self.operand(self.pick([x.shape, thinned, *[channels] * (x.rank == 4)]), dtype or x.dtype)

    def indices(self, shape, size):
        """Indices that may be negative or out of range."""
        dtype = self.pick(["int32", "uint32", "int64"])
        return self.leaf(
            np.asarray(self.random.integers(0 if dtype == "uint32" else -size - 2, size + 2, shape), dtype)
        )

    def disguised(self, places, sizes):
        """Indices for `places`, some counted from the end, and some of the outermost out of range."""
        dtype, change = self.pick(["int32", "uint32", "int64"]), self.random.random(places.shape) < 0.3
        places = np.where(change & (places == np.subtract(sizes, 1)), places + 5, places)
        if dtype != "uint32":
            places = np.where(change & (places < sizes), places - sizes - 3 * (places == 0), places)
        return self.leaf(places.astype(dtype))

    async def disagreements(self, **settings):
        """How a compiled run differs from the kernels' own, and the run's report."""
        async with await self.model.compile(**settings) as session:
            outputs = await session.run(self.feeds)
        return [f"{found} with {settings}" for found in self.differences(outputs)], session.report

    def differences(self, outputs):
        """How `outputs` differ from the kernels' own."""
        found = []
        for name, x in self.outputs.items():
            actual, expected = outputs[name], self.values[x]
            if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
                found.append(f"{name} is {actual.dtype}{actual.shape}, not {x.type}")
            elif not (
                error(actual, expected) <= self.tolerance([x])
                if x in self.inexact
                else (actual == expected).all()
            ):
                found.append(f"{name} ({x}) is off by {error(actual, expected):.3g}")
        return found


def error(actual, expected):
    expected = expected.astype(float)
    return np.abs(actual - expected).max() / max(1, np.abs(expected).max())


async def check(seeds, runs, only=None, kind=RandomGraph):
    """What went wrong in the graphs of `seeds` under the settings in `runs`, and the seeds that fell back."""
    wrong, fell_back = [], set()
    for seed in seeds:
        graph = kind(seed, only)
        for settings in runs:
            found, report = await graph.disagreements(**settings)
            wrong += [f"seed {seed}: {', '.join(found)}\n{graph.model.graph}"] * bool(found)
            fell_back |= {seed for _ in report.fallbacks}
    return wrong, fell_back
