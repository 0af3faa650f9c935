"""The shared files under Pyodide, against LiteRT."""

import re

import pytest

from support.in_page import run_file
from support.models import FORMATS, MODELS, REPORTS, case
from support.shared import manifest, shared

PRODUCTS = ("conv2d", "conv_transpose2d", "matmul", "gemm")


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("name", [*MODELS, *FORMATS, *REPORTS])
async def test_agrees_with_litert(python, name, backend):
    file = case(name)
    is_float = name in MODELS and manifest()[name]["kind"] in ("float32", "fp16-weights")
    outputs, report = await python(
        run_file, file.data, file.runs, "webnn" if is_float and backend == "auto" else backend
    )
    file.check(outputs)
    assert backend == "auto" or not report.nodes["webnn"]
    assert all(re.search("takes no|no such operator|a loop's body", why) for _, why in report.fallbacks)


async def test_the_models_run_on_webnn(python, figure):
    reports = [
        (await python(run_file, path.read_bytes(), [], "auto"))[1] for path in shared("models").iterdir()
    ]
    assert not [node for report in reports for node, _ in report.fallbacks if node.startswith(PRODUCTS)]
    shares = [report.nodes["webnn"] / sum(report.nodes.values()) for report in reports]
    webnn, numpy = (sum(report.nodes[backend] for report in reports) for backend in ("webnn", "numpy"))
    figure(
        f"Models: {webnn} nodes on WebNN and {numpy} on NumPy; the least share in one is {min(shares):.1%}"
    )
    assert min(shares) >= 0.95
