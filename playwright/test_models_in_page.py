"""The shared files under Pyodide, against LiteRT."""

import re

import pytest

from support.in_page import run_file
from support.models import FORMATS, MODELS, REPORTS, case
from support.shared import manifest, shared

PRODUCTS = ("conv2d", "conv_transpose2d", "matmul", "gemm")


WEBNN_FIRST = ["webnn", "numpy"]


@pytest.mark.parametrize("backend", [WEBNN_FIRST, "numpy"], ids=["webnn", "numpy"])
@pytest.mark.parametrize("name", [*MODELS, *FORMATS, *REPORTS])
async def test_agrees_with_litert(python, name, backend):
    file = case(name)
    is_float = name in MODELS and manifest()[name]["kind"] in ("float32", "fp16-weights")
    outputs, report = await python(
        run_file, file.data, file.runs, "webnn" if is_float and backend != "numpy" else backend
    )
    file.check(outputs)
    assert backend == WEBNN_FIRST or not report.nodes["webnn"]
    assert all(re.search("takes no|no such operator", why) for _, why in report.fallbacks)


async def test_the_models_run_on_webnn(python, figure):
    reports = [
        (await python(run_file, path.read_bytes(), [], WEBNN_FIRST))[1] for path in shared("models").iterdir()
    ]
    assert not [node for report in reports for node, _ in report.fallbacks if node.startswith(PRODUCTS)]
    shares = [report.nodes["webnn"] / sum(report.nodes.values()) for report in reports]
    webnn, numpy = (sum(report.nodes[backend] for report in reports) for backend in ("webnn", "numpy"))
    figure(
        f"Models: {webnn} nodes on WebNN and {numpy} on NumPy; the least share in one is {min(shares):.1%}"
    )
    assert min(shares) >= 0.95


@pytest.mark.parametrize(
    ("name", "is_passed_over"),
    [("minilm_dynrange", True), ("resnet18_dynrange", True), ("mnist_conv_weightonly_int8", False)],
)
async def test_auto_leaves_a_dynamic_range_model_to_the_kernels(python, name, is_passed_over):
    _, report = await python(run_file, shared(f"models/{name}.tflite").read_bytes(), [], "auto")
    assert (
        (not report.nodes["webnn"])
        == ("dynamic_range" in {x.code for x in report.fallbacks})
        == is_passed_over
    )
