"""Writes a model as static files that run on WebNN with no Python, and that start Python where they must.

`webnn_bridge/exported.js` describes the format.
"""

import hashlib
import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from litewebnn import ops, passes
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.plan import make_plan
from litewebnn.backends.webnn.target import Target
from litewebnn.errors import UnsupportedError, located
from litewebnn.graph import Array, Graph, Node, stored
from litewebnn.hosting import notebooks, site, wheel
from litewebnn.io.tensors import TensorInfo
from litewebnn.passes.sealing import sealed
from litewebnn.runtime.program import Program
from litewebnn.tflite import reader, support
from litewebnn.tflite.converters import converter_of

VERSION = 2
_copy = sealed(ops.identity, folds=False)


def lower_as_usual(graph: Graph) -> tuple[Graph, dict[Node, str]]:
    """A model's graph as Chromium would get it, and the reason for each node that would fall back."""
    return lower(passes.simplify(graph), Target.usual())


def export(program: Program, file: bytes | None, signature: str | None, folder: Path) -> str | None:
    """Write the files. Give the reason why they always need Python, if they do."""
    if odd := [info for info in (*program.inputs, *program.outputs) if info.dtype.kind not in "biuf"]:
        raise UnsupportedError(f"can't export a model with {odd[0]}: JavaScript has no typed array for it")
    files = site.runtime(more=notebooks.wheels() if notebooks.are_in(folder) else ())
    for name, source in ("model.js", "exported.js"), ("model.d.ts", "exported.d.ts"):
        files[name] = wheel.assets("webnn_bridge")[source].replace(b'"./', b'"./webnn_bridge/')
    manifest = manifest_of(program, signature)
    lowered, reason = _for_webnn(program)
    if lowered:
        plan = make_plan(lowered, Target.usual())
        manifest["weights"], files["weights.bin"] = _with_arrays(
            plan.data(), [x.evaluate() for x in plan.weights]
        )
    manifest["needsPython"] = reason
    if file is not None:
        _check_operators(file, signature)
        files["model.tflite"] = file
    else:
        with located("can't export this model, though the one that it came from may be"):
            manifest["source"], files["source.bin"] = source_of(program.graph)
    manifest["files"] = {
        name: {"size": len(files[name]), "sha256": hashlib.sha256(files[name]).hexdigest()}
        for name in ("weights.bin", "source.bin", "model.tflite")
        if name in files
    }
    files["model.json"] = json.dumps(manifest, separators=(",", ":")).encode()
    site.write(files, folder)
    return reason


def manifest_of(program: Program, signature: str | None) -> dict[str, Any]:
    ends = {"inputs": [*map(_described, program.inputs)], "outputs": [*map(_described, program.outputs)]}
    return {"version": VERSION, **ends, "signature": signature}


def source_of(graph: Graph) -> tuple[dict[str, Any], bytes]:
    arrays: list[Array] = []
    return _with_arrays(stored.to_data(graph, arrays), arrays)


def _with_arrays(data: dict[str, Any], arrays: Sequence[Array]) -> tuple[dict[str, Any], bytes]:
    """A plan or a graph as it stands in the manifest, and the file of its arrays."""
    parts = [array.tobytes().ljust(-(-array.nbytes // 8) * 8, b"\0") for array in arrays]
    starts = accumulate(map(len, parts), initial=0)
    return data | {"weights": [[start, array.nbytes] for start, array in zip(starts, arrays)]}, b"".join(
        parts
    )


def _for_webnn(program: Program) -> tuple[Graph | None, str | None]:
    if not program.is_whole or any(node.op is ops.loop for node in program.graph.work):
        return None, "it has control flow, state, or shapes that depend on values"
    graph, reasons = lower_as_usual(program.graph)
    for node, reason in reasons.items():
        return None, f"of {node}: {reason}"
    # With no Python to hand them on, inputs and constants that are outputs go through a node, as repeats do.
    outputs = [
        x if x.node and not x.is_constant and x not in graph.outputs[:i] else _copy(x)
        for i, x in enumerate(graph.outputs)
    ]
    return Graph(graph.inputs, outputs), None


def _check_operators(data: bytes, signature: str | None) -> None:
    file = reader.read(data)
    subgraph = (file.main if signature is None else file.signatures[signature]).subgraph
    support.check(subgraph)
    for operator in subgraph.reachable():
        if (converter := converter_of(operator)) and converter.is_registered:
            raise UnsupportedError(
                f"can't export {operator.kind}: its function is in this program, not in the file"
            )


def _described(info: TensorInfo) -> dict[str, Any]:
    described: dict[str, Any] = {"name": info.name, "dataType": info.dtype.name, "shape": info.shape}
    described["shapeSignature"] = info.shape_signature
    if info.quantization:
        scale, zero_point = (np.asarray(values).tolist() for values in info.quantization)
        described["quantization"] = {"scale": scale, "zeroPoint": zero_point}
    extras: dict[str, Sequence[Any] | dict[str, Any] | None] = {
        "labels": info.labels,
        "normalization": info.normalization._asdict() if info.normalization else None,
    }
    return described | {name: value for name, value in extras.items() if value}
