"""Writes a model as a package of static files. `webnn_bridge/export/formats.d.ts` describes what they hold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from litewebnn import passes
from litewebnn.backends.wasm.device import builds
from litewebnn.errors import UnsupportedError, located
from litewebnn.export import orders
from litewebnn.export.entries import Entries, entries_of, for_pictures, takes_rgba
from litewebnn.export.package import Files, write
from litewebnn.export.routes import Route
from litewebnn.export.sources import Sources
from litewebnn.export.typings import declarations
from litewebnn.graph import Array, stored
from litewebnn.io import ranges
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.program import Fixed, Program, Stage


class Python(NamedTuple):
    """Why an export has Python in it, and whether some run at the stored shapes needs that."""

    reason: str
    is_usual: bool


def export(
    model: Model, folder: Path, signature: str | None, carry: Mapping[str, str], range: Range | None
) -> Python | None:
    entries, files, sources = entries_of(model, signature, carry), Files(), Sources()
    inputs = [info for program in entries.values() for info in program.inputs]
    of_pixels = {info: program for info in inputs if (program := for_pictures(info, range))}
    stages = [program.whole() for program in (*entries.values(), *of_pixels.values())]
    variables = {key: value for program in entries.values() for key, value in program.variables.items()}
    routes = {name: Route(targets, variables, sources) for name, targets in orders.targets().items()}
    for route in routes.values():
        for stage in stages:
            route.add(stage)
    python = _why_python(entries, routes[orders.LAST_RESORT].reasons)

    def described(info: TensorInfo) -> dict[str, Any]:
        if info not in of_pixels:
            return _described(info) | ({"picture": {"shape": info.shape}} if takes_rgba(info) else {})
        (rgba,), number = of_pixels[info].inputs, len(entries) + [*of_pixels].index(info)
        picture = {"shape": rgba.shape, "entry": number, "range": ranges.chosen(info, range)}
        return _described(info) | {"picture": picture}

    def entry(name: str | None, stage: Stage | None) -> dict[str, Any]:
        """Past a branch, only the stage with all its sides knows the outputs' shapes."""
        program = entries[name]
        outputs = replace(program, function=Fixed(stage)).outputs if stage else program.outputs
        return {
            "name": name,
            "inputs": [*map(described, program.inputs)],
            "outputs": [*map(_described, outputs)],
        }

    graphs = [passes.simplify(stage.graph) if stage else None for stage in stages[: len(entries)]]
    manifest = {
        "entries": [*map(entry, entries, stages)],
        "routes": _stored_routes(routes, sources, files),
        "orders": orders.orders(
            graphs, gpu_runs_all=routes[orders.ON_TRIAL].engines == {routes[orders.ON_TRIAL].lead}
        ),
        "kernels": {
            file.stem: files.add(file.read_bytes(), "wasm") for file in (*builds(False), *builds(True))
        },
        "python": python and _for_python(model, entries, files) | {"carry": dict(carry)},
    }
    write(folder, manifest, files, partial(declarations, entries, [*of_pixels, *filter(takes_rgba, inputs)]))
    return python


def _stored_routes(routes: Mapping[str, Route], sources: Sources, files: Files) -> dict[str, Any]:
    """A route that would need Python where the kernels don't, or that leaves all the work to them, is only a reason."""
    found: dict[str, Any] = {}
    for name, route in routes.items():
        lost = (
            why for why, other in zip(route.reasons, routes[orders.LAST_RESORT].reasons) if why and not other
        )
        is_idle = name != orders.LAST_RESORT and route.lead not in route.engines
        reason = (
            next(lost, None) or route.reasons[0] or (is_idle and "the kernels do all of this model better")
        )
        facts = {"backend": route.lead, "lacks": route.reasons, "engines": sorted(route.engines), "files": []}
        found[name] = {"reason": reason} if reason else facts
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


def _why_python(entries: Entries, reasons: Sequence[str | None]) -> Python | None:
    def named(name: str | None, reason: str) -> str:
        return reason if name is None else f"in the signature {name!r}, {reason}"

    for name, reason in zip(entries, reasons):
        if reason:
            return Python(named(name, reason), is_usual=True)
    for name, program in entries.items():
        for info in program.inputs:
            if -1 in info.shape_signature:
                reason = f"the input {info.name!r} may have other shapes than {list(info.shape)}"
                return Python(named(name, reason), is_usual=False)
    return None


def _for_python(model: Model, entries: Entries, files: Files) -> dict[str, Any]:
    if not model.source:
        with located("can't export this model, though the one that it came from may be"):
            source, data = source_of(model.program())
        return {"file": files.add(data, "bin"), "source": source}
    if kinds := [kind for name in entries for kind in model.source.registered_operators(name)]:
        raise UnsupportedError(f"can't export {kinds[0]}: its function is in this program, not in the file")
    return {"file": files.add(bytes(model.source.data), "tflite")}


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
