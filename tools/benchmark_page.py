"""Our side of `benchmark.py`. It runs in the page."""

import time
from collections.abc import Awaitable, Callable

import numpy as np

import litewebnn as lw
from litewebnn.graph import Array, Operand
from litewebnn.graph.options import arrange

prepared: dict[str, tuple[Callable[..., Awaitable[object]], list[Array]]] = {}


async def prepare(name: str, backend: str, data: bytes, inputs: list[Array]) -> None:
    """Compile a file under `name`."""
    prepared[name] = (await lw.load(data).compile(backend)).run, inputs


async def time_to_compile(data: bytes) -> float:
    """The milliseconds to load a file and compile it."""
    started = time.perf_counter()
    await lw.load(data).compile()
    return (time.perf_counter() - started) * 1000


async def prepare_resnet(layout: str) -> None:
    """ResNet-18 with random weights, built in `layout` with the filter layout that goes with it."""
    b, random = lw.GraphBuilder(), np.random.default_rng(0)
    filters, axis = "oihw" if layout == "nchw" else "hwio", layout.index("c")

    def weights(*shape: int, scale: float = 1) -> Operand:
        return b.constant(random.uniform(0, scale, shape), "float32")

    def conv(x: Operand, channels: int, size: int, stride: int) -> Operand:
        depth = x.shape[axis]
        filter = weights(
            *arrange((channels, size, size, depth), "ohwi", filters), scale=2 / (depth * size**2)
        )
        geometry = {"padding": [size // 2] * 4, "strides": [stride] * 2}
        y = b.conv2d(x, filter, input_layout=layout, filter_layout=filters, **geometry)  # type: ignore[arg-type]
        return b.batch_normalization(y, weights(channels, scale=0.01), weights(channels) + 1, axis=axis)

    image = b.input("image", arrange((1, 224, 224, 3), "nhwc", layout))
    x = b.relu(conv(image, 64, 7, 2))
    x = b.max_pool2d(x, window_dimensions=[3, 3], padding=[1] * 4, strides=[2, 2], layout=layout)
    for channels in 64, 64, 128, 128, 256, 256, 512, 512:
        stride = channels // x.shape[axis]
        y = conv(b.relu(conv(x, channels, 3, stride)), channels, 3, 1)
        x = b.relu(y + (x if stride == 1 else conv(x, channels, 1, stride)))
    scores = b.reduce_mean(x, axes=[layout.index("h"), layout.index("w")]) @ weights(512, 1000)
    prepared[layout] = (
        (await b.build({"scores": scores}).compile("webnn")).run,
        [random.random(image.shape, np.float32)],
    )


def gpt_and_batch() -> tuple[lw.nn.GPT, list[Array]]:
    """The network of `examples/train_gpt.py`, and ids to train it on."""
    lw.seed(0)
    return lw.nn.GPT(65, 64, width=128, heads=4, layers=4), [*lw.rng().integers(65, size=(2, 12, 64))]


async def prepare_training(backend: str) -> None:
    gpt, batch = gpt_and_batch()
    optimizer = lw.optim.AdamW(gpt.parameters(), lw.optim.AdamWConfig(weight_decay=0.1))
    step = lw.compile_step(lambda x, y: lw.nn.cross_entropy(gpt(x), y), optimizer, backend, max_norm=1)
    prepared[f"training on {backend}"] = step, batch


async def repeat(name: str, count: int) -> None:
    run, inputs = prepared[name]
    for _ in range(count):
        await run(*inputs)


def chain(nodes: int) -> lw.Model:
    """Residual blocks, of four nodes each."""
    b, random = lw.GraphBuilder(), np.random.default_rng(0)
    x = b.input("x", [1, 8, 8, 8])
    for _ in range(nodes // 4):
        x = b.relu(x + b.sigmoid(b.conv2d(x, b.constant(random.normal(size=(8, 8, 1, 1)), "float32"))))
    return b.build({"y": x})


async def compile_times(backend: str, *sizes: int) -> list[float]:
    """The median milliseconds to compile a chain of each size. The sizes take turns."""
    models = [chain(nodes) for nodes in sizes]
    rounds = [[(await model.compile(backend)).report.compile_ms for model in models] for _ in range(5)]
    return [float(median) for median in np.median(rounds, axis=0)]


async def measure(name: str, budget: float) -> list[float]:
    """The milliseconds of each run, for about as long as `budget`."""
    run, inputs = prepared[name]
    times: list[float] = []
    while sum(times) < budget:
        started = time.perf_counter()
        await run(*inputs)
        times.append((time.perf_counter() - started) * 1000)
    return times
