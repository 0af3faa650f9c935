"""Holds a Whisper's encoder and a step of its decoder for `runs.py` to time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import litewebnn as lw
from benchmark.page import runs
from litewebnn.graph import Array
from litewebnn.runtime.carry import sharing


async def prepare(url: str, features: Array, tokens: list[int], settings: Mapping[str, Any]) -> Array:
    """The logits after `tokens`. Keys and values stay on the device, as in the task."""
    model = await lw.fetch(url)
    kept = [info for info in model.program("decode").inputs if info.name not in ("token", "position")]
    encoder = await lw.Model(sharing(model.program("encode"), kept)).compile(**settings)
    decoder = await lw.Model(sharing(model.program("decode"), kept)).compile(state=encoder.state, **settings)
    await encoder.run(features)
    for position, token in enumerate(tokens):
        step = {"token": np.array([token], np.int32), "position": np.array([position], np.int32)}
        logits: Array = (await decoder.run(step))["logits"]
    runs.hold("encoder", [(encoder, {"input_features": features})])
    runs.hold("decoder step", [(decoder, step)])
    return logits
