"""Has the browser decode a sound file."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from litewebnn.errors import FileError

_LEAST_RATE, _MOST_RATE = 8000, 96000
"""Every browser's audio contexts take the rates from one to the other."""


class Decoded(NamedTuple):
    """Each of `channels` is a `Float32Array`, which stays outside Python's memory."""

    rate: int
    channels: list[Any]

    @property
    def length(self) -> int:
        return int(self.channels[0].length)

    def frames(self, start: int, stop: int) -> NDArray[np.float32]:
        """That stretch, as [samples, channels]."""
        planes = np.empty((len(self.channels), stop - start), np.float32)
        for channel, plane in zip(self.channels, planes):
            channel.subarray(start, stop).assign_to(plane)
        return planes.T


async def decode(file: bytes | bytearray | memoryview, rate: int, failure: str) -> Decoded:
    """The file's sound, at the nearest rate that browsers have. If it has none, the error says `failure`."""
    import js
    from pyodide.ffi import JsException, to_js

    rate, data = min(max(rate, _LEAST_RATE), _MOST_RATE), to_js(file).buffer
    try:
        if hasattr(js, "OfflineAudioContext"):
            sound = await js.OfflineAudioContext.new(1, 1, rate).decodeAudioData(data)
            return Decoded(rate, [sound.getChannelData(i) for i in range(sound.numberOfChannels)])
        # A worker has no audio context, and WebCodecs reads no file's container. So `worker.js` asks its page.
        if hasattr(js, "decodeSoundOnPage"):
            return Decoded(rate, list(await js.decodeSoundOnPage(data, rate)))
    except JsException as error:
        raise FileError(f"{failure} ({error.message})") from None
    raise FileError(f"{failure} (a worker decodes sound only if PythonWorker started it)")
