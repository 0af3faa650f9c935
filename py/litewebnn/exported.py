"""The Python side of an exported model, which `exported.js` starts in a worker where WebNN can't do the work."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from litewebnn import tflite
from litewebnn.backends.webnn.plan import read_plan
from litewebnn.graph import Graph, Operand
from litewebnn.runtime.model import Model
from litewebnn.runtime.program import Program
from litewebnn.runtime.session import Session

__all__ = ["reset", "run", "start"]

_session: Session


async def start(text: str) -> None:
    """Compile the model of a manifest. Its files are in the working folder."""
    global _session
    manifest = json.loads(text)
    if source := manifest.get("source"):
        data = Path("source.bin").read_bytes()
        used, outputs = read_plan(
            source, [np.frombuffer(data, np.uint8, size, start) for start, size in source["weights"]]
        )
        inputs = [
            used.get(f"input{i}") or Operand(tuple(info["shape"]), np.dtype(info["dataType"]))
            for i, info in enumerate(manifest["inputs"])
        ]
        names = ([info["name"] for info in manifest[side]] for side in ("inputs", "outputs"))
        _session = await Model(Program.of(Graph(inputs, outputs), *names)).compile()
    else:
        _session = await tflite.load("model.tflite").compile(signature=manifest["signature"])


async def run(inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """Tensors come and go as their bytes and their shapes."""
    arrays = (
        np.frombuffer(x["bytes"], info.dtype).reshape(x["shape"]) for x, info in zip(inputs, _session.inputs)
    )
    outputs = (await _session.run(*arrays)).values()
    return {"outputs": [{"bytes": y.tobytes(), "shape": y.shape} for y in outputs]}


def reset() -> None:
    _session.reset()
