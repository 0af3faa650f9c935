"""The kernels' backend, with guard bytes around all that a kernel is given."""

from unittest.mock import patch

import numpy as np

from litewebnn.backends import FALLBACK
from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Options
from litewebnn.backends.wasm import Wasm, records
from litewebnn.backends.wasm import plan as planning
from litewebnn.backends.wasm.device import Kernels, Threaded
from litewebnn.graph import TensorType
from litewebnn.io.resident import read
from litewebnn.passes import memory
from litewebnn.runtime.session import Session
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.state import State

GUARD = 256
CANARY = 0x7FC0DEAD
"""A NaN, so a stray read that counts spoils the result, as a stray write spoils the guard."""


def spaced(sizes):
    """Offsets with a guard before each block, and the size of the whole."""
    ends = np.cumsum([GUARD, *(-(-size // 8) * 8 + GUARD for size in sizes)]).tolist()
    return ends[:-1], ends[-1]


class Guarded(Wasm):
    """Runs each plan twice, and the bits must agree.

    Once is as usual, on one thread. Then each block lies apart in one image of memory, which is inspected afterwards,
    and threads share even the smallest step.
    """

    def __init__(self, files=(), threads=3):
        kernels, self.target, self.used, self.last = Kernels(files), None, set(), None
        self.one, self.many = (Threaded(kernels, Options(threads=count)) for count in (1, threads))
        self.threads, self.caveat = self.many.threads, ""

    async def open(self, options):
        return self

    async def hold(self, array):
        return array

    async def compile(self, model, *before, rest=FALLBACK[1:]):
        return await Session.start(model.program(), Settings((*before, self, *rest)), State())

    def plan(self, graph, target):
        blocks = []

        def apart(lives, sizes):
            offsets, total = spaced(sizes.values())
            blocks.extend(zip(offsets, sizes.values()))
            return dict(zip(sizes, offsets)), total

        with (
            patch.object(memory, "place", apart),
            patch.multiple(planning, _COST_OF_A_PART=1, _LEAST_SHARED=0),
        ):
            guarded = super().plan(graph, target)
        self.used.update(guarded.body["words"][:: records.WORDS])
        return super().plan(graph, target), guarded, blocks

    async def load(self, plans):
        usual, guarded, blocks = plans
        image = await Image.of(self.many, guarded, blocks)
        self.last = image if guarded.body["grid"] > 1 else self.last  # it keeps the workers for the next
        return Twice(await self.one.load(usual), image)


class Image:
    """A plan whose one input and output is all the memory of another."""

    @classmethod
    async def of(cls, device, plan, blocks):
        self, body = cls(), plan.body
        ports = [*plan.inputs, *plan.outputs]
        scratch = body["scratch"] * device.threads.number
        starts, size = spaced([body["arena"] + scratch, *(x.nbytes for x in (*ports, *plan.weights))])
        for output, source in enumerate(body["inPlace"], 1 + len(plan.inputs)):
            starts[output] = starts[output if source is None else 1 + source]
        self.inputs = starts[1 : 1 + len(plan.inputs)]
        self.outputs = [*zip(starts[1 + len(plan.inputs) :], plan.outputs)]
        self.blank = np.full(size // 4, CANARY, np.uint32).view(np.uint8)
        for start, weight in zip(starts[1 + len(ports) :], plan.weights):
            put(self.blank, start, weight.evaluate())
        self.is_fixed = np.ones(size, bool)
        written = [(starts[0] + offset, count) for offset, count in [*blocks, (body["arena"], scratch)]]
        for start, count in [*written, *((start, type.nbytes) for start, type in self.outputs)]:
            self.is_fixed[start : start + count] = False

        words, links = [*body["words"]], [*body["links"]]
        for i in range(0, len(links), 2):
            words[links[i]] += starts[links[i + 1]]
            links[i + 1] = 1
        whole = [TensorType((size,), np.dtype(np.uint8))]
        linked = body | {"words": words, "links": links, "arena": 0, "scratch": 0, "inPlace": [0]}
        self.executable = await device.load(Plan(whole, whole, [], linked))
        return self

    async def run(self, arrays):
        before = self.blank.copy()
        for start, array in zip(self.inputs, arrays):
            put(before, start, array)
        (after,) = await self.executable.run([before], (), ())
        assert (after == before)[self.is_fixed].all(), "a kernel wrote out of bounds"
        return [
            after[at : at + type.nbytes].view(type.dtype).reshape(type.shape) for at, type in self.outputs
        ]


def put(image, start, array):
    image[start : start + array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)


class Twice:
    size = 0

    def __init__(self, usual, image):
        self.usual, self.image = usual, image

    async def run(self, inputs, keep, donated):
        arrays = await read(inputs)
        usual = await self.usual.run(arrays, (), ())
        np.testing.assert_equal(
            await self.image.run(arrays), usual, "a kernel read out of bounds, or threads changed a bit"
        )
        return usual
