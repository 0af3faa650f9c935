"""Has the browser decode a sound file."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from litewebnn.browser import scripts
from litewebnn.errors import FileError

_LEAST_RATE, _MOST_RATE = 8000, 96000
"""Every browser's audio contexts take the rates from one to the other."""


class Decoded(NamedTuple):
    """A decoded sound. Each of `channels` is a `Float32Array`, which stays outside Python's memory."""

    rate: int
    channels: list[Any]

    @property
    def length(self) -> int:
        return int(self.channels[0].length)

    def frames(self, start: int, stop: int) -> NDArray[np.float32]:
        """The samples from `start` to `stop`, as [samples, channels]."""
        planes = np.empty((len(self.channels), stop - start), np.float32)
        for channel, plane in zip(self.channels, planes):
            channel.subarray(start, stop).assign_to(plane)
        return planes.T


async def decode(file: bytes | bytearray | memoryview, rate: int, failure: str) -> Decoded:
    """The file's sound, at the nearest rate that browsers have. If it has none, the error says `failure`."""
    from pyodide.ffi import JsException, to_js

    rate = min(max(rate, _LEAST_RATE), _MOST_RATE)
    try:
        return Decoded(rate, list(await scripts.load("sounds.js").decodeSound(to_js(file).buffer, rate)))
    except JsException as error:
        raise FileError(f"{failure} ({error.message})") from None
