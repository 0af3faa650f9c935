"""Decides which of an export's routes a page tries, in which order. `webnn_bridge/export/failover.js` follows that."""

from collections.abc import Sequence
from typing import Any, get_args

from litewebnn.backends import WEBGPU, WEBNN
from litewebnn.backends.protocol import Backend, DeviceKind, Options
from litewebnn.backends.webnn.target import Target
from litewebnn.export.weights import KERNELS
from litewebnn.graph import Graph
from litewebnn.runtime.costs import passed_over, trial_name
from litewebnn.runtime.settings import Settings

LAST_RESORT = "wasm"
ON_TRIAL = "webgpu"


def targets() -> dict[str, dict[Backend, Any]]:
    """Each route's backends, with what to lower for.

    WebNN has a route for LiteRT, which Chromium runs on Linux, Android and ChromeOS, and one that any system takes.
    """
    return {
        "webnn": {WEBNN: Target.usual(), KERNELS: None},
        "portable": {WEBNN: Target.portable(), KERNELS: None},
        ON_TRIAL: {WEBGPU: WEBGPU.usual_target(), KERNELS: None},
        LAST_RESORT: {KERNELS: None},
    }


_ASKED_FOR: dict[str, list[dict[str, Any]]] = {
    "webnn": [{"route": "webnn", "layout": "nhwc"}, {"route": "portable"}],
    "webgpu": [{"route": ON_TRIAL}],
    "wasm": [{"route": LAST_RESORT}],
}
"""The attempts for each value of `backend`. Only LiteRT prefers that layout, so it tells which library WebNN has."""


def orders(graphs: Sequence[Graph | None], gpu_runs_all: bool) -> dict[str, Any]:
    """The attempts for each backend, and those of "auto" for each device. `graphs` are the entries', simplified."""
    devices = None, *get_args(DeviceKind)
    automatic = {device or "any": _automatic(graphs, Options(device), gpu_runs_all) for device in devices}
    return {"named": _ASKED_FOR, "auto": automatic}


def _automatic(graphs: Sequence[Graph | None], options: Options, gpu_runs_all: bool) -> list[dict[str, Any]]:
    first = graphs[0]
    reasons = passed_over(first, WEBNN, Target.usual(), Settings((), options)) if first else {}
    is_passed_over = first and reasons and len(reasons) == len(first.work)
    lead = [{"reason": next(iter(reasons.values()))}] if is_passed_over else _ASKED_FOR["webnn"]
    # All the entries move to the GPU together, so the times of one must hold for the others.
    name, *others = {graph and trial_name(graph, options) for graph in graphs}
    last_resort = {"route": LAST_RESORT}
    if name and gpu_runs_all and not others:  # should the GPU win and then fail, the kernels start again
        return [*lead, {**last_resort, "trial": {"route": ON_TRIAL, "name": name}}, last_resort]
    return [*lead, last_resort]
