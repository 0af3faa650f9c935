"""The Python side of an exported model, which `exported.js` starts in a worker where WebNN can't do the work."""

import hashlib
import json
from typing import Any

import numpy as np

from litewebnn.backends.plan import descriptor
from litewebnn.errors import Error, FileError, RangeError, located
from litewebnn.files import read_bytes
from litewebnn.graph import stored
from litewebnn.loading import load
from litewebnn.model import Model
from litewebnn.runtime.program import Program
from litewebnn.runtime.session import Session

__all__ = ["reset", "run", "start"]

_session: Session


async def start(text: str) -> None:
    """Compile the model of a manifest. Its files are in the working folder."""
    global _session
    manifest = json.loads(text)
    name = "source.bin" if manifest.get("source") else "model.tflite"
    data, wanted = read_bytes(name), manifest["files"][name]
    if hashlib.sha256(data).hexdigest() != wanted["sha256"]:
        size = wanted["size"]
        how = "its hash differs" if len(data) == size else f"it has {len(data)} bytes, not {size}"
        raise FileError(f"{name} is not the file that model.json was exported with: {how}")
    if manifest.get("source"):
        _session = await from_source(manifest, data).compile()
    else:
        _session = await load(data).compile(signature=manifest.get("signature"))


@located("the exported model is damaged", FileError)
def from_source(manifest: dict[str, Any], data: bytes) -> Model:
    """The model of a manifest's `source`, with the bytes of its weights."""
    try:
        source = manifest["source"]
        buffers = [np.frombuffer(data, np.uint8, size, start) for start, size in source["weights"]]
        graph = stored.from_data(source, buffers)
        if [descriptor(x.type) for x in graph.inputs] != [
            {key: x[key] for key in ("dataType", "shape")} for x in manifest["inputs"]
        ]:
            raise FileError("its graph and its inputs differ")
        names = ([str(info["name"]) for info in manifest[side]] for side in ("inputs", "outputs"))
        return Model(Program.of(graph, *names))
    except Error:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise FileError(repr(error)) from error


async def run(inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """Tensors come and go as their bytes and their shapes."""
    arrays = (
        np.frombuffer(x["bytes"], info.dtype).reshape(x["shape"]) for x, info in zip(inputs, _session.inputs)
    )
    try:
        outputs = (await _session.run(*arrays)).values()
    except RangeError as error:
        return {"fault": str(error)}
    return {"outputs": [{"bytes": y.tobytes(), "shape": y.shape} for y in outputs]}


def reset() -> None:
    _session.reset()
