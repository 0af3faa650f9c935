"""Built graphs: whether their layout costs time, and how a compile grows with their size."""

from benchmark.bench import LONG_TURN_MS, Bench
from benchmark.ours import WEBNN, Prepared, open_ours
from benchmark.results import table

_LAYOUTS, _COMPILES = "ResNet-18 on WebNN in each layout", "Compiling a chain of residual blocks"


async def graphs(bench: Bench) -> None:
    """a ResNet in each layout, and the compile of 500 and 5,000 nodes"""
    if not (names := bench.chosen([_LAYOUTS, _COMPILES])):
        return
    async with open_ours(bench) as page:
        if _LAYOUTS in names:
            twins = [Prepared(page, layout, WEBNN) for layout in ("nchw", "nhwc")]
            for twin in twins:
                await page.call("networks.prepare_resnet", twin.name)
            nchw, nhwc = await bench.medians([twin.turn for twin in twins], LONG_TURN_MS)
            table(_LAYOUTS, ("nchw", "nhwc", "Ratio"), [(nchw, nhwc, nchw / nhwc)])
        if _COMPILES in names:
            rows = []
            for backend in "webnn", "numpy":
                small, large = await page.call(
                    "networks.compile_times", backend, min(bench.rounds, 3), 500, 5000
                )
                rows.append((backend, round(small), round(large), large / small))
            table(_COMPILES, ("Backend", "500 nodes", "5,000 nodes", "Ratio"), rows)
