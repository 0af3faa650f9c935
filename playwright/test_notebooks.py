"""Each notebook runs in the offline JupyterLite."""

import base64
import re

import pytest

from litewebnn.cli import main
from litewebnn.hosting.server import Folder
from support.visiting import visit

OUTPUTS = """() => jupyterapp.shell.currentWidget.model.toJSON().cells
    .filter(cell => cell.cell_type === "code").map(cell => cell.outputs)"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my site")
    assert main(["site", str(folder), "--jupyterlite"]) == main(["site", str(folder)]) == 0
    return Folder(folder)


async def run(browser, files, path):
    """What each code cell showed, as text: its markup if it has any."""
    async with visit(browser, files, path) as page:
        await page.wait_for_function(
            "globalThis.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        assert not await page.evaluate("crossOriginIsolated")  # or the kernel may hang as it starts
        await page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        cells = await page.evaluate(OUTPUTS)
        assert await page.eval_on_selector_all(
            ".jp-OutputArea img", "all => all.length && all.every(image => image.naturalWidth)"
        )
    shown = []
    for outputs in cells:
        assert not [
            output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"
        ]
        parts = (output.get("text") or min(output["data"].items())[1] for output in outputs)
        shown.append("".join("".join(part) for part in parts))
    return shown


def placed(report, backend):
    return re.search(
        r"<b>[1-9]\d* nodes on WebNN, 0 on NumPy"
        if backend == "WebNN"
        else "<b>0 nodes on WebNN.*navigator.ml",
        report,
    )


async def test_run_a_model(visitor, files):
    model, report, _, face, profile, interpreter = await run(visitor[0], files, "")
    assert "<code>regressors</code>" in model and placed(report, visitor[1]) and "simd" in profile
    assert [*map(int, re.search(r"at \[ ?(\d+)\. +(\d+)", face).groups())] == pytest.approx(
        [225, 125], abs=12
    )
    assert "<rect" in face and "data:image/png" in face and interpreter == "The same best guess: True\n"


async def test_build_a_graph(browser, files):
    graph, report, edges, error, saved = await run(
        browser, files, "jupyter/lab/index.html?path=2-build-a-graph.ipynb"
    )
    assert b">Sobel<" in base64.b64decode(re.search('base64,(.*?)"', graph)[1]) and placed(report, "WebNN")
    assert (
        "data:image/png" in edges and "takes 1 channels" in error and saved == "The saved file agrees: True\n"
    )


async def test_train_and_fine_tune(visitor, files):
    shown = await run(visitor[0], files, "jupyter/lab/index.html?path=3-train-and-fine-tune.ipynb")
    tensor, training, painting, module, tuning, verdict = shown
    first, last = map(float, re.search(r"fell from (\S+) to (\S+)", training).groups())
    assert "float64[3, 6]" in tensor and "frozen" in module and "data:image/png" in painting
    assert (
        last < first / 10
        and "400 of 400" in training
        and "<polyline" in training
        and placed(training, visitor[1])
    )
    assert "60 of 60" in tuning and int(re.match(r"Right on (\d+) of 20", verdict)[1]) >= 18
