"""The networks that are built in Python, and not loaded."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

import litewebnn as lw
from benchmark.page import runs
from benchmark.page.classifiers import CLASSIFIERS
from benchmark.page.compiles import chain
from litewebnn.graph import Array, Operand
from litewebnn.graph.options import arrange

WEIGHT_DECAY = 0.1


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
    session = await b.build({"scores": scores}).compile("webnn")
    runs.hold(layout, [(session, {"image": random.random(image.shape, np.float32)})])


def gpt_and_batch() -> tuple[lw.nn.GPT, list[Array]]:
    """The network of `examples/train_gpt.py`, and ids to train it on."""
    lw.seed(0)
    return lw.nn.GPT(65, 64, width=128, heads=4, layers=4), [*lw.rng().integers(65, size=(2, 12, 64))]


async def prepare_training(name: str, kind: str, settings: Mapping[str, Any]) -> list[float]:
    """Compile the step of the GPT or of a classifier, and give its first two losses."""
    network, batch = gpt_and_batch() if kind == "GPT" else CLASSIFIERS[kind].with_batch()
    optimizer = lw.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    step = lw.compile_step(
        lambda x, y: lw.nn.cross_entropy(network(x), y),
        optimizer,
        max_norm=1 if kind == "GPT" else 0,
        **settings,
    )
    runs.prepared[name] = runs.Job([partial(step, *batch)], lambda: [step.report])
    return [float(await step(*batch)) for _ in range(2)]


async def compile_times(backend: str, count: int, *sizes: int) -> list[float]:
    """The median milliseconds to compile a chain of each size. The sizes take turns."""
    models = [chain(nodes // 4) for nodes in sizes]
    rounds = [[(await model.compile(backend)).report.compile_ms for model in models] for _ in range(count)]
    return [float(median) for median in np.median(rounds, axis=0)]
