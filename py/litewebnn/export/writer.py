"""Writes a model as a package of static files. `webnn_bridge/export/formats.d.ts` describes what they hold."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from litewebnn import passes
from litewebnn.backends.protocol import Backend
from litewebnn.backends.wasm.device import builds
from litewebnn.errors import UnsupportedError, located
from litewebnn.export import orders
from litewebnn.export.entries import Entries, entries_of, for_pictures, takes_rgba
from litewebnn.export.package import Files, ModelModule, TaskModule, version_of, write
from litewebnn.export.routes import Route
from litewebnn.export.sources import Sources
from litewebnn.export.typings import declarations
from litewebnn.export.weights import KERNELS
from litewebnn.graph import Array, stored
from litewebnn.io import ranges
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.program import Fixed, Program, Stage

_WORTH_A_REQUEST, _IN_THE_PLAN = 4096, -1
"""Beside larger weights, a file of fewer bytes goes into the plan of each route that uses it, under this number."""


class Python(NamedTuple):
    """Why an export has Python in it, and whether some run at the stored shapes needs that."""

    reason: str
    is_usual: bool


class Writer:
    """Gathers what an export has: a model for `load`, and perhaps a `task`. Each weight is stored once for all."""

    def __init__(self, sources: Sources | None = None):
        self.task: TaskModule | None = None
        self._model: ModelModule | None = None
        self._files, self._sources = Files(), sources or Sources()
        self._routes: list[tuple[Route, dict[str, Any]]] = []
        """Each route that is to be stored, with its facts in a manifest, to which `write` adds its files."""
        self._has_python = False

    def add_model(
        self,
        model: Model,
        signature: str | None = None,
        carry: Mapping[str, str] = {},
        range: Range | None = None,
    ) -> Python | None:
        """Give the export its `load`."""
        entries = entries_of(model, signature, carry)
        inputs = [info for program in entries.values() for info in program.inputs]
        of_pixels = {info: program for info in inputs if (program := for_pictures(info, range))}
        manifest = self._manifest(entries, orders.targets(), [*of_pixels.values()])
        for entry, program in zip(manifest["entries"], entries.values()):
            for port, info in zip(entry["inputs"], program.inputs):
                if info in of_pixels:
                    (rgba,), number = of_pixels[info].inputs, len(entries) + [*of_pixels].index(info)
                    port["picture"] = {
                        "shape": rgba.shape,
                        "entry": number,
                        "range": ranges.chosen(info, range),
                    }
                elif takes_rgba(info):
                    port["picture"] = {"shape": info.shape}
        if python := _why_python(entries, self._lacks(manifest)):
            self._add_python(manifest, model, entries, carry)
        pictures = [*of_pixels, *filter(takes_rgba, inputs)]
        self._model = ModelModule(manifest, declarations(entries, pictures))
        return python

    def add_file(self, data: bytes, suffix: str) -> int:
        """Store a file for a script to fetch, and give its number."""
        return self._files.add(data, suffix)

    def inner_model(self, model: Model, signatures: Sequence[str] = ()) -> dict[str, Any]:
        """The manifest of a model that a task runs, at its stored shapes. `signatures` compile as they first run."""
        entries = entries_of(
            Model(model.program(), {name: model.program(name) for name in signatures}), None, {}
        )
        manifest = self._manifest(entries, orders.targets(), is_lazy=True)
        for port in (port for entry in manifest["entries"] for port in entry["outputs"]):
            port.pop("labels", None)  # the task has its own
        if any(self._lacks(manifest)):
            self._add_python(manifest, model, entries, {})
        return manifest

    def inner_programs(self, programs: Entries) -> dict[str, Any]:
        """The manifest of programs that share a state and can't fall back on Python. Each compiles on first use."""
        manifest = self._manifest(programs, orders.targets(), is_lazy=True)
        if reason := next(filter(None, self._lacks(manifest)), None):
            raise UnsupportedError(f"can't export this task, whose model needs Python: {reason}")
        return manifest

    def inner_graphs(self, programs: Entries) -> dict[str, Any]:
        """The manifest of graphs that call their host, and run on the kernels."""
        manifest = self._manifest(programs, {orders.LAST_RESORT: {KERNELS: None}})
        if reason := next(filter(None, self._lacks(manifest)), None):
            raise UnsupportedError(f"can't export the work around this model: {reason}")
        return manifest

    def write(self, folder: Path) -> None:
        data: list[dict[str, Any]] = [route.data() | {"sources": {}} for route, _ in self._routes]
        users = {i: route.sources for i, (route, _) in enumerate(self._routes)}
        groups, inlined = [*self._sources.files(users)], [b""] * len(data)
        least = min(_WORTH_A_REQUEST, max((len(content) for _, content, _ in groups), default=0))
        for places, content, spans in groups:
            number = self._files.add(content, "bin") if len(content) >= least else _IN_THE_PLAN
            for i in places:
                start = len(inlined[i]) if number == _IN_THE_PLAN else 0
                data[i]["sources"] |= {key: (number, start + a, start + b) for key, (a, b) in spans.items()}
                if number == _IN_THE_PLAN:
                    inlined[i] += content + bytes(-len(content) % 8)
                else:
                    self._routes[i][1]["files"].append(number)
        for (_, facts), own, small in zip(self._routes, data, inlined):
            own["inlined"] = b64encode(small).decode()
            facts["plan"] = self._files.add(json.dumps(own, separators=(",", ":")).encode(), "json")
        assert self._model
        write(folder, self._model, self.task, self._files, self._has_python)

    def _manifest(
        self,
        entries: Entries,
        targets: Mapping[str, dict[Backend, Any]],
        unlisted: Sequence[Program] = (),
        is_lazy: bool = False,
    ) -> dict[str, Any]:
        """The routes get the `unlisted` programs after the entries."""
        stages = [program.whole() for program in (*entries.values(), *unlisted)]
        variables = {key: value for program in entries.values() for key, value in program.variables.items()}
        routes = {name: Route(own, variables, self._sources, is_lazy) for name, own in targets.items()}
        for route in routes.values():
            for stage in stages:
                route.add(stage)
        graphs = [passes.simplify(stage.graph) if stage else None for stage in stages[: len(entries)]]
        on_trial = routes.get(orders.ON_TRIAL)
        return {
            "entries": [*map(_entry, entries.items(), stages)],
            "routes": {
                name: self._facts(route, routes[orders.LAST_RESORT]) for name, route in routes.items()
            },
            "orders": orders.orders(
                graphs, gpu_runs_all=bool(on_trial and on_trial.engines == {on_trial.lead})
            ),
            "kernels": self._kernels,
            "python": None,
        }

    @cached_property
    def _kernels(self) -> dict[str, Any]:
        codes = {file.stem: file.read_bytes() for file in (*builds(False), *builds(True))}
        numbers = {name: self._files.add(code, "wasm") for name, code in codes.items()}
        return {"version": version_of(codes.values()), "builds": numbers}

    def _facts(self, route: Route, kernels: Route) -> dict[str, Any]:
        """A route that would need Python where the kernels don't, or that leaves all to them, is only a reason."""
        lost = (why for why, other in zip(route.reasons, kernels.reasons) if why and not other)
        is_idle = route is not kernels and route.lead not in route.engines
        reason = (
            next(lost, None) or route.reasons[0] or (is_idle and "the kernels do all of this model better")
        )
        facts = {"backend": route.lead, "lacks": route.reasons, "engines": sorted(route.engines), "files": []}
        if reason:
            return {"reason": reason} | ({"lacks": route.reasons} if route is kernels else {})
        self._routes.append((route, facts))
        return facts

    def _lacks(self, manifest: Mapping[str, Any]) -> list[str | None]:
        """For each entry, why the kernels can't run it."""
        return [*manifest["routes"][orders.LAST_RESORT]["lacks"]]

    def _add_python(
        self, manifest: dict[str, Any], model: Model, entries: Entries, carry: Mapping[str, str]
    ) -> None:
        manifest["python"] = _for_python(model, entries, self._files) | {"carry": dict(carry)}
        self._has_python = True


def export(
    model: Model, folder: Path, signature: str | None, carry: Mapping[str, str], range: Range | None
) -> Python | None:
    writer = Writer()
    python = writer.add_model(model, signature, carry, range)
    writer.write(folder)
    return python


def _entry(named: tuple[str | None, Program], stage: Stage | None) -> dict[str, Any]:
    """Past a branch, only the stage with all its sides knows the outputs' shapes."""
    name, program = named
    outputs = replace(program, function=Fixed(stage)).outputs if stage else program.outputs
    return {
        "name": name,
        "inputs": [*map(_described, program.inputs)],
        "outputs": [*map(_described, outputs)],
    }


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
    return {"file": files.add(bytes(model.source.data), "model")}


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
