"""Writes a model as a package of static files. `webnn_bridge/ways.js` describes the manifest in its `model.js`."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from litewebnn import passes
from litewebnn.backends import WEBGPU, WEBNN
from litewebnn.backends.protocol import Options
from litewebnn.backends.wasm.device import builds
from litewebnn.backends.webnn.target import Target
from litewebnn.errors import UnsupportedError, located
from litewebnn.export import entries as ways
from litewebnn.export.entries import Entry
from litewebnn.export.package import Files, write
from litewebnn.export.routes import Route
from litewebnn.export.sources import Sources
from litewebnn.export.typings import declarations
from litewebnn.export.weights import KERNELS
from litewebnn.graph import Array, Graph, stored
from litewebnn.io import ranges
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.placement import passed_over, trial_name
from litewebnn.runtime.program import Program
from litewebnn.tflite import reader
from litewebnn.tflite.converters import converter_of


class Python(NamedTuple):
    """Why an export has Python in it, and whether some run at the stored shapes needs that."""

    reason: str
    is_usual: bool


def export(
    model: Model, folder: Path, signature: str | None, carry: Mapping[str, str], range: Range | None
) -> Python | None:
    entries, files = ways.entries_of(model, signature, carry), Files()
    inputs = [info for entry in entries for info in entry.inputs.values()]
    for_pictures = {info: way for info in inputs if (way := ways.for_pictures(info, range))}
    sources = Sources()
    routes = _routes([*entries, *for_pictures.values()], sources)
    python = _why_python(entries, routes["wasm"].reasons)
    graph = passes.simplify(entries[0].whole.graph) if entries[0].whole else None

    def described(info: TensorInfo) -> dict[str, Any]:
        if info not in for_pictures:
            return _described(info) | ({"picture": {"shape": info.shape}} if ways.takes_rgba(info) else {})
        (rgba,), values = for_pictures[info].inputs.values(), ranges.chosen(info, range)
        return _described(info) | {
            "picture": {
                "shape": rgba.shape,
                "entry": len(entries) + [*for_pictures].index(info),
                "range": values,
            }
        }

    manifest = {
        "entries": [
            {
                "name": entry.name,
                "inputs": [*map(described, entry.inputs.values())],
                "outputs": [_described(info) for _, info in entry.outputs],
                "carry": [*entry.carry.items()],
            }
            for entry in entries
        ],
        "routes": _stored_routes(routes, sources, files),
        "kernels": {
            file.stem: files.add(file.read_bytes(), "wasm") for file in (*builds(False), *builds(True))
        },
        "notOnCpu": graph and _not_on_a_cpu(graph),
        "trial": _trial_name(entries) if routes["webgpu"].engines == {"webgpu"} else None,
        "python": python and _for_python(model, entries, files),
    }
    pictures = [*for_pictures, *filter(ways.takes_rgba, inputs)]
    write(folder, manifest, files, partial(declarations, entries, pictures))
    return python


def _routes(entries: Sequence[Entry], sources: Sources) -> dict[str, Route]:
    """WebNN has one for LiteRT, which Chromium runs on Linux, Android and ChromeOS, and one that any system takes."""
    routes = {
        "webnn": Route({WEBNN: Target.usual(), KERNELS: None}, sources),
        "portable": Route({WEBNN: Target.portable(), KERNELS: None}, sources),
        "webgpu": Route({WEBGPU: WEBGPU.usual_target(), KERNELS: None}, sources),
        "wasm": Route({KERNELS: None}, sources),
    }
    for route in routes.values():
        for entry in entries:
            route.add(entry)
    return routes


def _stored_routes(routes: Mapping[str, Route], sources: Sources, files: Files) -> dict[str, Any]:
    """A route that would need Python where the kernels don't, or that leaves all the work to them, is only a reason."""
    found: dict[str, Any] = {}
    for name, route in routes.items():
        lost = (why for why, other in zip(route.reasons, routes["wasm"].reasons) if why and not other)
        idle = (
            None if name == "wasm" or route.engines - {"wasm"} else "the kernels do all of this model better"
        )
        reason = next(lost, None) or route.reasons[0] or idle
        found[name] = (
            {"reason": reason}
            if reason
            else {"lacks": route.reasons, "engines": sorted(route.engines), "files": []}
        )
    data: dict[str, dict[str, Any]] = {
        name: route.data() | {"sources": {}} for name, route in routes.items() if "files" in found[name]
    }
    for names, content, spans in sources.files({name: routes[name].sources for name in data}):
        number = files.add(content, "bin")
        for name in names:
            found[name]["files"].append(number)
            data[name]["sources"] |= {source: (number, *span) for source, span in spans.items()}
    for name, own in data.items():
        found[name]["plan"] = files.add(json.dumps(own, separators=(",", ":")).encode(), "json")
    return found


def _not_on_a_cpu(graph: Graph) -> str | None:
    """Why "auto" passes WebNN over, unless it is asked for another device."""
    reasons = passed_over(graph, WEBNN, Options(), repeats=False)
    return next(iter(reasons.values()), None) if len(reasons) == len(graph.work) else None


def _trial_name(entries: Sequence[Entry]) -> str | None:
    """All the entries move to the GPU together, so the times of one must hold for the others."""
    name, *others = {entry.whole and trial_name(passes.simplify(entry.whole.graph)) for entry in entries}
    return None if others else name


def _why_python(entries: Sequence[Entry], reasons: Sequence[str | None]) -> Python | None:
    def named(entry: Entry, reason: str) -> str:
        return reason if entry.name is None else f"in the signature {entry.name!r}, {reason}"

    for entry, reason in zip(entries, reasons):
        if reason:
            return Python(named(entry, reason), is_usual=True)
    for entry in entries:
        for info in entry.inputs.values():
            if -1 in info.shape_signature:
                return Python(
                    named(entry, f"the input {info.name!r} may have other shapes than {list(info.shape)}"),
                    False,
                )
    return None


def _for_python(model: Model, entries: Sequence[Entry], files: Files) -> dict[str, Any]:
    if model.file is None:
        with located("can't export this model, though the one that it came from may be"):
            source, data = source_of(model.program())
        return {"file": files.add(data, "bin"), "source": source}
    file = reader.read(model.file)
    for entry in entries:
        for operator in (
            file.main if entry.name is None else file.signatures[entry.name]
        ).subgraph.reachable():
            if (converter := converter_of(operator)) and converter.is_registered:
                raise UnsupportedError(
                    f"can't export {operator.kind}: its function is in this program, not in the file"
                )
    return {"file": files.add(model.file, "tflite")}


def source_of(program: Program) -> tuple[dict[str, Any], bytes]:
    """A graph as it stands in the manifest, and the file of its arrays."""
    arrays: list[Array] = []
    data = stored.to_data(program.graph, arrays)
    data |= {"inputNames": [x.name for x in program.inputs], "outputNames": [y.name for y in program.outputs]}
    parts = [array.tobytes().ljust(-(-array.nbytes // 8) * 8, b"\0") for array in arrays]
    starts = accumulate(map(len, parts), initial=0)
    return data | {"weights": [[start, array.nbytes] for start, array in zip(starts, arrays)]}, b"".join(
        parts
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
