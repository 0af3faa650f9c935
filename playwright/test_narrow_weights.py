"""Narrow weights stay narrow, and exist once, in the kernels' memory. `dev.py billion` runs this model at full size."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from support import language_models
from support.exports import loaded
from support.generated_llm import TINY, generated
from support.litert_cases.maker import quantization
from support.oracle import assert_quantized_close
from support.programs import File
from support.tiny_files import options


@pytest.fixture(scope="module")
def data():
    return generated(TINY)


@pytest.fixture(scope="module")
def check(data):
    expected, _ = language_models.litert_logits(data, "builtin")
    return lambda actual: assert_quantized_close(actual, expected, expected, [0] * len(expected))


@pytest.mark.parametrize("backend", ["numpy", "webnn"])
async def test_a_generated_model_follows_litert(python, data, check, backend):
    actual, reports, _ = await python(language_models.logits, data, backend)
    check(actual)
    assert all(dict(report.segments).keys() == {backend} for report in reports)


async def test_its_export_follows_litert_and_fetches_4_bits_a_weight(browser, data, check, tmp_path):
    model = lw.load(data)
    assert model.export(tmp_path, carry=language_models.cache_of(model)) is None
    async with loaded(browser, tmp_path, backend="wasm") as exported:
        check(
            [
                y
                for outputs in await exported.call(*language_models.fed_calls(model))
                for y in outputs.values()
            ]
        )
    fetched = [
        path for path in tmp_path.rglob("*.bin") if any(url.endswith(path.name) for url in exported.requests)
    ]
    assert 0.5 < sum(path.stat().st_size for path in fetched) / TINY.weights < 0.6


async def run_with_held_bytes(data, inputs):
    """A run's outputs, and the bytes of the weights that the kernels hold for it."""
    from litewebnn.backends import FALLBACK

    session = await lw.load(data).compile("numpy")
    outputs = await session.run(*inputs)
    return [*outputs.values()], sum(
        np.prod(x.shape) * x.dtype.itemsize for x in FALLBACK[0]._kernels.weights._made.values()
    )


@pytest.mark.parametrize(("kind", "vocabulary", "width"), [("int8", 33_001, 510), ("int4", 66_001, 512)])
async def test_a_table_that_both_ends_use_is_held_once(python, kind, vocabulary, width):
    stored = np.random.default_rng(0).integers(
        -128, 128, (vocabulary, width // (1 + (kind == "int4"))), np.int8
    )
    file, ids = File(), np.array([0, 7, 8, 12_345, 7, vocabulary - 1], np.int32)
    table = file.constant(
        stored,
        quantization=quantization(1),
        shape=[vocabulary, width],
        type=getattr(schema.TensorType, kind.upper()),
    )
    rows = file.call("EMBEDDING_LOOKUP", file.input(ids), table)
    file.returns(rows, file.call("FULLY_CONNECTED", rows, table, None, table=options("FullyConnected")))
    (found, logits), held = await python(run_with_held_bytes, file.bytes(), [ids])
    picked = stored[ids]
    expected = np.stack([picked << 4 >> 4, picked >> 4], -1).reshape(6, -1) if kind == "int4" else picked
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(logits.argmax(1), ids)
    assert held < 1.1 * stored.nbytes
