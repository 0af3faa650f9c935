import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import SGD, AdamW
from support.training_cases import Run

VERSION_1 = Path(__file__).with_name("stored") / "checkpoint-1.safetensors"


@pytest.mark.parametrize("sgd", [False, True])
@pytest.mark.parametrize("backend", [None, "numpy"])
async def test_resuming_is_as_never_stopping(tmp_path, backend, sgd):
    expected = await Run("gpt", backend, sgd=sgd).train(6)
    first, path = Run("gpt", backend, sgd=sgd), tmp_path / "mon essai é.safetensors"
    losses = await first.train(3)
    await first.sync()
    lw.Checkpoint.of(first.network, first.optimizer, {"best": np.float32(0.5), "text": "é\n"}).save(path)
    second, checkpoint = Run("gpt", backend, seed=1, sgd=sgd), lw.Checkpoint.load(path)
    checkpoint.restore(second.network, second.optimizer)
    assert losses + await second.train(3) == expected
    assert checkpoint.settings == {"best": 0.5, "text": "é\n"}


def test_safetensors_own_library_reads_and_rewrites_it():
    weights = {"a": lw.Tensor.parameter([1, 2, 3]), "b": lw.Tensor.parameter(4, dtype="float64")}
    data = lw.Checkpoint.of(weights, AdamW(weights.values())).to_bytes()
    arrays = safetensors.numpy.load(data)
    assert (arrays["weights/a"].tolist(), arrays["weights/b"].dtype, len(arrays)) == ([1, 2, 3], "f8", 6)
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    assert lw.Checkpoint.load(safetensors.numpy.save(arrays, metadata)).weights["b"] == 4
    for changes, words in (
        ({"version": "2"}, "version '2': update"),
        ({"format": "pt"}, "not a litewebnn checkpoint"),
        ({"optimizer": metadata["optimizer"].replace("[0.0, 0.0]", "0")}, "damaged"),
    ):
        with pytest.raises(lw.FileError, match=words):
            lw.Checkpoint.load(safetensors.numpy.save(arrays, metadata | changes))


def test_version_1_opens():
    checkpoint, layer = lw.Checkpoint.load(VERSION_1), nn.Linear(2, 1)
    optimizer = AdamW(layer.parameters())
    checkpoint.restore(layer, optimizer)
    assert layer.weight.tolist() == [pytest.approx([0.9, 1.9])]
    assert optimizer.checkpoint().m[1] == pytest.approx([0.1])
    assert (optimizer.step_count, optimizer.learning_rate, checkpoint.settings) == (1, 0.1, {"epoch": 3})
    assert lw.rng().random() == np.random.default_rng(7).random()


@pytest.mark.parametrize("kind", ["adamw", "sgd"])
@pytest.mark.parametrize("backend", [None, "numpy"])
async def test_a_run_of_the_first_release_goes_on(backend, kind):
    """That release took the checkpoint after three steps, and put the losses of its next four in the settings."""
    checkpoint = lw.Checkpoint.load(VERSION_1.with_name(f"separable-{kind}-1.safetensors"))
    run = Run("separable", backend, seed=1, sgd=kind == "sgd")
    checkpoint.restore(run.network, run.optimizer)
    assert await run.train(4) == pytest.approx(checkpoint.settings, abs=1e-6)


def test_the_first_releases_run_on_a_dynamic_range_model_goes_on():
    """Its checkpoint lacks the model's integer weights. These are the losses that it had next."""
    body = nn.Pretrained(lw.load(VERSION_1.with_name("dynamic_range.tflite")))
    network = nn.Sequential(body, nn.Linear(16, 2))
    optimizer = AdamW(network.parameters())
    body.load_state_dict({name: 0 * values for name, values in body.state_dict().items()})
    lw.Checkpoint.load(VERSION_1.with_name("dynamic_range-1.safetensors")).restore(network, optimizer)
    for expected in 0.7153537, 0.7321578, 0.7227857:
        optimizer.zero_grad()
        loss = nn.cross_entropy(network(lw.rng().normal(size=(4, 32)).astype(np.float32)), [0, 1, 0, 1])
        loss.backward()
        optimizer.step()
        assert loss.item() == pytest.approx(expected, abs=1e-6)


async def test_buffers_and_momentum_resume():
    async def run(steps, checkpoint=None):
        network = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3, momentum=None))
        network.register_buffer("mask", [True, False])
        optimizer = SGD(network.parameters(), 0.1, 0.5 if checkpoint else 0.9, weight_decay=0.1)
        if checkpoint:
            lw.Checkpoint.load(checkpoint).restore(network, optimizer)
            with pytest.raises(lw.AutogradError, match=r"a momentum of 0\.9, not 0"):
                lw.Checkpoint.load(checkpoint).restore(network, SGD(network.parameters()))
        async with lw.compile_step(lambda x: network(x).relu().mean(), optimizer) as step:
            for _ in range(steps):
                await step(lw.rng().random((4, 2)))
        return lw.Checkpoint.of(network, optimizer).to_bytes()

    start = await run(0)
    whole = await run(4, start)
    assert await run(2, await run(2, start)) == whole
    assert safetensors.numpy.load(whole)["weights/1.num_batches_tracked"] == 4


def test_an_interrupted_save_leaves_the_last_one(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path, layer = tmp_path / "run.safetensors", nn.Linear(2, 1)
    lw.Checkpoint.of(layer, settings="old").save(path)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lw.Checkpoint.of(layer, settings="new").save(path)
    assert (lw.Checkpoint.load(path).settings, [*tmp_path.iterdir()]) == ("old", [path])


def test_every_prefix_is_refused():
    data = VERSION_1.read_bytes()
    for size in range(len(data)):
        with pytest.raises(lw.FileError):
            lw.Checkpoint.load(data[:size])


async def test_mistakes_change_nothing():
    checkpoint, layer = lw.Checkpoint.load(VERSION_1), nn.Linear(2, 1)
    before = layer.state_dict()
    for network, optimizer, words in [
        (nn.Linear(3, 1), None, r"'weight': \[1, 2\] doesn't fit a parameter of \[1, 3\]"),
        (nn.Linear(2, 1, bias=False), None, "no parameter for the weights 'bias'"),
        (nn.Sequential(layer), None, "no weights for the parameter '0.weight'"),
        (layer, AdamW([layer.bias, layer.weight]), r"has the parameters \['bias', 'weight'\]"),
        (layer, AdamW(nn.Linear(2, 1).parameters()), "that the network doesn't have"),
    ]:
        with pytest.raises(lw.Error, match=words):
            checkpoint.restore(network, optimizer)
    np.testing.assert_equal(layer.state_dict(), before)
    with pytest.raises(lw.ArgumentError, match="JSON data"):
        lw.Checkpoint.of(layer, settings={"layer": layer})
    with pytest.raises(lw.FileError, match="outside a browser"):
        await checkpoint.store("run")
