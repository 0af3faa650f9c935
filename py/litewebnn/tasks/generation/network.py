"""Runs a language model's signatures around one cache, and knows which tokens that holds."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from litewebnn.errors import BackendError, UnsupportedError
from litewebnn.graph import Array
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.session import Session

_FED = {"tokens", "input_pos", "mask"}
_PREFILL_GAIN = 4
"""About how many tokens a prefill reads in the time that one is decoded."""
_BREATH = 0.03
"""The kernels never wait, so after so many seconds the page gets a turn, in which it may ask to stop."""


def is_language_model(model: Model) -> bool:
    decode = model.signatures.get("decode")
    return bool(decode and any(info.name == "input_pos" for info in decode.inputs))


class Network:
    """`logits` runs only those tokens that the cache doesn't hold yet."""

    def __init__(self, model: Model, options: Mapping[str, Any]):
        if not is_language_model(model):
            raise UnsupportedError(
                "a language model has a signature 'decode' that takes 'tokens' and 'input_pos'"
            )
        decode = model.signatures["decode"]
        inputs, outputs = ({info.name: info for info in ends} for ends in (decode.inputs, decode.outputs))
        self._cache = {name: name for name in inputs if name in outputs and name not in _FED}
        self.context = _context(inputs)
        """How many tokens the cache holds."""
        if self._length(model, "decode") != 1 or "logits" not in outputs:
            raise UnsupportedError(
                "'decode' must take one token as 'tokens', with 'input_pos', a cache and perhaps a 'mask', and give "
                f"'logits'. This one takes {[name for name in inputs if name not in self._cache]}"
            )
        self.vocabulary = math.prod(outputs["logits"].shape)
        self._logits = outputs["logits"]
        names = [name for name in model.signatures if name.startswith("prefill")] + ["decode"]
        self._signatures = {length: name for name in names if (length := self._length(model, name))}
        self._model, self._options = model, options
        self.sessions: dict[int, Session] = {}
        """By the number of tokens that each takes. A prefill is compiled when it is first needed."""
        self._held: list[int] = []
        self._turn, self._breathed = asyncio.Lock(), 0.0

    def _length(self, model: Model, signature: str) -> int:
        """How many tokens a signature takes; 0 if it needs more than text, such as a picture."""
        program = model.signatures[signature]
        shapes = {info.name: info.shape for info in program.inputs}
        length = math.prod(shapes.get("tokens", [0]))
        sizes = {"tokens": length, "input_pos": length, "mask": length * self.context}
        is_plain = all(name in self._cache or math.prod(shapes[name]) == sizes.get(name) for name in shapes)
        return length if is_plain and length <= self.context and self._cache.keys() <= shapes.keys() else 0

    async def session(self, length: int) -> Session:
        if length not in self.sessions:
            shared = {"state": self.sessions[1].state} if self.sessions else {}
            self.sessions[length] = await self._model.compile(
                **{**self._options, **shared, "signature": self._signatures[length], "carry": self._cache}
            )
        return self.sessions[length]

    async def close(self) -> None:
        async with self._turn:
            while self.sessions:
                await self.sessions.popitem()[1].close()

    async def logits(self, ids: list[int], is_wanted: Callable[[], bool]) -> Array | None:
        """Those of the token after `ids`, if they are still wanted after each run."""
        async with self._turn:
            if not self.sessions:
                raise BackendError("the task is closed")
            last, held = len(ids) - 1, self._held
            del held[last:]
            if held != ids[: len(held)]:
                del held[next(i for i, (old, new) in enumerate(zip(held, ids)) if old != new) :]
            while left := last - len(held):
                await self._run(ids[:last], min(self._signatures, key=lambda length: _cost(length, left)))
                if not is_wanted():
                    return None
            logits: Array = (await self._run(ids, 1))["logits"]
            return self._logits.dequantize(logits).ravel() if is_wanted() else None

    async def _run(self, ids: list[int], length: int) -> dict[str, Any]:
        """Run the next `length` of `ids`. Where they are too few, the padding's places are masked until rewritten."""
        if time.monotonic() - self._breathed > _BREATH:
            await asyncio.sleep(0)
            self._breathed = time.monotonic()
        session = await self.session(length)
        start = min(len(self._held), self.context - length)  # a write past the end would be moved back
        tokens = ids[start : start + length]
        try:
            outputs = await session.run(
                {info.name: _feed(info, tokens, start, length) for info in session.inputs}
            )
        except BaseException:  # the cache may be half written, or lost with its device
            self._held.clear()
            session.reset()
            raise
        self._held[start:] = tokens
        return outputs


def _cost(length: int, count: int) -> float:
    """The time to read `count` tokens with a signature that takes `length`."""
    return math.ceil(count / length) * (1 + (length - 1) / _PREFILL_GAIN)


def _context(inputs: Mapping[str, TensorInfo]) -> int:
    """Keys are [1, places, heads, size] or [1, heads, places, size], and there are more places than heads."""
    if "mask" in inputs:
        return math.prod(inputs["mask"].shape)
    keys = [
        info.shape for name, info in inputs.items() if name.startswith("kv_cache_k") and len(info.shape) == 4
    ]
    if not keys:
        raise UnsupportedError(
            "'decode' has neither a 'mask' nor a 'kv_cache_k_0' to tell its context's size by"
        )
    return max(max(shape[1:3]) for shape in keys)


def _feed(info: TensorInfo, tokens: list[int], start: int, length: int) -> Array:
    if info.name == "tokens":
        return np.array(tokens + [0] * (length - len(tokens)), info.dtype).reshape(info.shape)
    if info.name == "input_pos":
        return np.arange(start, start + length, dtype=info.dtype).reshape(info.shape)
    seen = np.tri(length, math.prod(info.shape) // length, start, bool).reshape(info.shape)
    return seen if info.dtype == bool else np.where(seen, 0, -np.inf).astype(info.dtype)
