"""Times the wait for a first result. It uses only the public names, so that it runs on earlier commits too."""

import time
from pathlib import Path

import numpy as np

import litewebnn as lw


async def _first_result(model: lw.Model, started: float) -> float:
    session = await model.compile("numpy", threads=1)
    await session.run(*(np.zeros(info.shape, info.dtype) for info in session.inputs))
    return (time.perf_counter() - started) * 1000


async def of_file(path: str) -> float:
    """The milliseconds to load a model from its bytes, compile it for the kernels, and run it once."""
    data, started = Path(path).read_bytes(), time.perf_counter()
    return await _first_result(lw.load(data), started)


async def of_chain(blocks: int) -> float:
    """The milliseconds to compile a chain of residual blocks in `nchw` for the kernels, and run it once."""
    return await _first_result(chain(blocks), time.perf_counter())


def chain(blocks: int) -> lw.Model:
    """Residual blocks, of four nodes each."""
    b, random = lw.GraphBuilder(), np.random.default_rng(0)
    x = b.input("x", [1, 8, 8, 8])
    for _ in range(blocks):
        x = b.relu(x + b.sigmoid(b.conv2d(x, b.constant(random.normal(size=(8, 8, 1, 1)), "float32"))))
    return b.build({"y": x})
