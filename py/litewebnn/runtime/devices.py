"""Opens the devices, places a graph for what they can do, and loads its schedule on them."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from litewebnn.backends.protocol import Backend, Device, Executable
from litewebnn.errors import BackendError
from litewebnn.graph import Graph
from litewebnn.runtime.placement import Offer, place
from litewebnn.runtime.replay import Replay
from litewebnn.runtime.report import Reason, Report
from litewebnn.runtime.schedule import Planned, Usage
from litewebnn.runtime.settings import Settings


class _Refusal(NamedTuple):
    """A device didn't load what its backend had taken."""

    backend: Backend
    objection: str


async def load(graph: Graph, settings: Settings, usage: Usage = Usage()) -> tuple[Replay, Report]:  # noqa: B008
    """Make a simplified graph runnable. If a device refuses it, find the nodes at fault, and place it again."""
    started = time.perf_counter()
    devices: dict[Backend, Device] = {}
    offers = {backend: await _open(backend, settings, devices) for backend in settings.backends}
    retried: set[Backend] = set()
    while True:
        schedule, (plans, constants), log = place(graph, [*offers.values()], settings, usage)
        loaded = await _load_plans(plans, devices)
        if not isinstance(loaded, _Refusal):
            break
        backend, refused = loaded.backend, [each.graph for each in plans if each.backend is loaded.backend]
        narrower = await backend.narrowed(offers[backend].target, refused, settings.options)
        if narrower is None and backend in retried:
            offers[backend] = Offer(backend, absence=Reason(loaded.objection, "refused"))
            continue
        if (
            narrower is None
        ):  # no node is at fault: sessions share a device, and it may have been lost meanwhile
            retried.add(backend)
        target = offers[backend].target if narrower is None else narrower
        offers[backend] = (await _open(backend, settings, devices))._replace(target=target)
    used = [devices[each.backend] for each in plans]
    replay = Replay(schedule, [x.evaluate() for x in constants], used, loaded)
    return replay, log.report(graph, used, (time.perf_counter() - started) * 1000, replay.size)


async def _open(backend: Backend, settings: Settings, devices: dict[Backend, Device]) -> Offer:
    """A backend's offer. Its device goes in `devices`."""
    if backend.name in settings.barred:
        return Offer(backend, absence=Reason(settings.barred[backend.name], "failed"))
    if backend.is_remote and (why := settings.options.cannot_wait):
        return Offer(backend, absence=Reason(f"{backend.title} can't be waited for: {why}", "cannot_wait"))
    try:
        device = devices[backend] = await backend.open(settings.options)
    except BackendError as error:
        return Offer(backend, absence=Reason(str(error), "unavailable"))
    return Offer(backend, device.target, threads=device.threads.number)


async def _load_plans(
    plans: Sequence[Planned], devices: Mapping[Backend, Device]
) -> list[Executable] | _Refusal:
    executables = []
    for backend, plan, _ in plans:
        try:
            executables.append(await devices[backend].load(plan))
        except BackendError as error:
            return _Refusal(backend, str(error))
    return executables
