"""WebGPU: Python writes the shaders and a list of dispatches, and `engines/webgpu.js` replays them.

`lower` applies `rules/`, `fusion` groups the nodes, `kernels/` and `formulas` write a `Shader` for each group, `plan`
gives the tensors their buffers, and `device` runs it all. All but that are imported when they are needed.
"""

from typing import Any

from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend, Options
from litewebnn.backends.webgpu.device import Gpu, Target
from litewebnn.graph import Dims, Graph, Node
from litewebnn.io.resident import Resident


class WebGPU(Backend):
    name, title, is_remote = "webgpu", "WebGPU", True
    is_automatic = False  # `runtime/trial.py` says what it gets
    _gpu: Gpu | None = None

    async def open(self, options: Options) -> Gpu:
        if not self._gpu or self._gpu.is_lost:
            opened = await Gpu.open()
            if self._gpu and not self._gpu.is_lost:  # another compile was quicker
                return self._gpu
            self._gpu = opened
        return self._gpu

    def lower(self, graph: Graph, target: Target, options: Options) -> tuple[Graph, dict[Node, str]]:
        from litewebnn.backends.webgpu.lower import lower

        return lower(graph, target)

    def plan(self, graph: Graph, target: Target) -> Plan:
        from litewebnn.backends.webgpu.plan import make_plan

        return make_plan(graph, target)

    def usual_target(self) -> Target:
        return Target()

    def take_picture(self, picture: Any, shape: Dims) -> Resident | None:
        return self._gpu.take_picture(picture, shape) if self._gpu and not self._gpu.is_lost else None
