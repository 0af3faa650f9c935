"""The script of a `PythonWorker`, which imports no other of ours."""

from collections.abc import Mapping, Sequence
from typing import Any

import litewebnn as lw
from litewebnn.graph import Array

session: lw.Session


def placement_of(reports: Sequence[lw.Report]) -> dict[str, int]:
    return {
        "beside WebNN": sum(sum(report.nodes.values()) - report.nodes["webnn"] for report in reports),
        "on WebGPU": sum(report.nodes.get("webgpu", 0) for report in reports),
        "threads": max(report.threads for report in reports),
    }


async def start(path: str, settings: Mapping[str, Any]) -> None:
    global session
    session = await lw.load(path).compile(**settings)


async def run(*inputs: Array) -> list[Array]:
    return [*(await session.run(*inputs)).values()]


def placement() -> dict[str, int]:
    return placement_of([session.report])
