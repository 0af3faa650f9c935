"""A WebNN context, and the graphs and tensors on it, by way of the bridge."""

import json
import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from litewebnn import browser
from litewebnn.backends.webnn.plan import Plan
from litewebnn.backends.webnn.target import Target
from litewebnn.errors import BackendError, DeviceLost
from litewebnn.graph import Array


class Device:
    """Owns its context, and destroys it when closed or dropped."""

    def __init__(self, handle: Any):
        self._handle = handle
        self._run = handle.run
        self.target = Target(json.loads(handle.limits()))
        self.close = weakref.finalize(self, handle.close)

    @classmethod
    async def open(cls, kind: str | None) -> Self:
        """`kind` is "cpu", "gpu" or "npu", or None to leave the choice to the browser."""
        if not browser.IN_BROWSER:
            raise BackendError("WebNN needs a browser, and this Python runs outside one")
        bridge = await browser.module("webnn.js")
        with browser.failures_as(BackendError):
            return cls(await bridge.openDevice(kind))

    async def build(self, plan: Plan) -> int:
        """Build a graph, and give the number to run it by."""
        with browser.failures_as(BackendError, "WebNN refused to build it"):
            return int(await self._handle.build(json.dumps(plan.steps), [*map(_bytes, plan.weights)]))

    async def run(self, graph: int, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        """Write the host's `inputs`, run the graph, and fill the host's `outputs`."""
        with browser.failures_as(DeviceLost, "WebNN failed while it ran"):
            await self._run(graph, [*map(_bytes, inputs), *map(_bytes, outputs)])

    def write_carried(self, graph: int, arrays: Sequence[Array]) -> None:
        with browser.failures_as(DeviceLost, "WebNN didn't take the state"):
            self._handle.writeCarried(graph, [*map(_bytes, arrays)])

    async def read_carried(self, graph: int, arrays: Sequence[Array]) -> None:
        with browser.failures_as(DeviceLost, "WebNN didn't give the state back"):
            await self._handle.readCarried(graph, [*map(_bytes, arrays)])

    def advance(self, graph: int) -> None:
        """Make the carried outputs of the last run the inputs of the next."""
        self._handle.advance(graph)


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
