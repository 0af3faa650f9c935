"""The Python side of an exported model, for what no route can run. `webnn_bridge/export/python.js` starts it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from litewebnn.errors import Error, FileError, RangeError, located
from litewebnn.export.entries import entries_of
from litewebnn.graph import Array, stored
from litewebnn.io.normalization import Normalization
from litewebnn.io.tensors import TensorInfo
from litewebnn.loading import load
from litewebnn.model import Model
from litewebnn.runtime.program import Program
from litewebnn.runtime.session import Session
from litewebnn.runtime.state import State

__all__ = ["reset", "run", "start"]

_manifest: dict[str, Any] = {}
_programs: list[Program] = []
_sessions: dict[int, Session] = {}
_state = State()


async def start(text: str, file: Array) -> int:
    """Compile the first entry, and say on how many threads."""
    _manifest.update(json.loads(text))
    model = from_source(_manifest, file.tobytes()) if "source" in _manifest else load(file.tobytes())
    _programs.extend(entries_of(model, _manifest["entries"][0]["name"], _manifest["carry"]).values())
    return (await _session(0)).report.threads


async def _session(index: int) -> Session:
    if index not in _sessions:
        _sessions[index] = await Model(_programs[index]).compile(state=_state, **_manifest["settings"])
    return _sessions[index]


@located("the exported model is damaged", FileError)
def from_source(manifest: dict[str, Any], data: bytes) -> Model:
    """The model of a manifest's `source`, with the bytes of its weights."""
    try:
        source = manifest["source"]
        buffers = [np.frombuffer(data, np.uint8, size, start) for start, size in source["weights"]]
        graph = stored.from_data(source, buffers)
        return Model(
            Program.of(graph, *([*map(str, source[side])] for side in ("inputNames", "outputNames")))
        )
    except Error:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise FileError(repr(error)) from error


def _array(given: Mapping[str, Any], info: TensorInfo, port: Mapping[str, Any]) -> Array:
    if not given.get("isPixels"):
        return np.frombuffer(given["bytes"], info.dtype).reshape(given["shape"])
    values = port["picture"]["range"]
    return info.from_picture(given["bytes"].reshape(given["shape"]), values and Normalization(*values))


async def run(entry: int, inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """Tensors come and go as their bytes and their shapes."""
    session = await _session(entry)
    try:
        outputs = await session.run(
            *map(_array, inputs, session.inputs, _manifest["entries"][entry]["inputs"])
        )
    except RangeError as error:
        return {"fault": str(error)}
    return {"outputs": [{"bytes": y.tobytes(), "shape": y.shape} for y in outputs.values()]}


def reset() -> None:
    _sessions[0].reset()
