"""Runs a language model's signatures around one cache, and knows which tokens that holds."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from litewebnn.errors import BackendError, UnsupportedError
from litewebnn.graph import Array
from litewebnn.model import Model
from litewebnn.runtime.session import Session
from litewebnn.tasks.generation import feeds
from litewebnn.tasks.generation.recurrent import Snapshots, padding_ids
from litewebnn.tasks.ports import is_language_model

_PREFILL_GAIN = 4
"""About how many tokens a prefill reads in the time that one is decoded."""
_SECONDS_BETWEEN_YIELDS = 0.03
"""The kernels never wait, so the event loop is given this regular chance to handle a request to stop."""


class Network:
    """A language model's sessions. `logits` runs only those tokens that the cache doesn't hold yet."""

    def __init__(self, model: Model, options: Mapping[str, Any]):
        if not is_language_model(model):
            raise UnsupportedError(
                "a language model has a signature 'decode' that takes 'tokens' and 'input_pos'"
            )
        decode = model.signatures["decode"]
        inputs, outputs = ({info.name: info for info in ends} for ends in (decode.inputs, decode.outputs))
        self._cache = {name: name for name in inputs if name in outputs and name not in feeds.NAMES}
        self._layout = feeds.Layout.of(inputs, model.files)
        self.context = self._layout.context
        """How many tokens the cache holds."""
        if self._length(model, "decode") != 1 or "logits" not in outputs:
            raise UnsupportedError(
                "'decode' must take one token as 'tokens', with 'input_pos', a cache and perhaps masks and a "
                "'param_tensor', and give 'logits'. This one takes "
                f"{[name for name in inputs if name not in self._cache]}"
            )
        self.vocabulary = math.prod(outputs["logits"].shape)
        self._logits = outputs["logits"]
        names = [name for name in model.signatures if name.startswith("prefill")] + ["decode"]
        self._signatures = {length: name for name in names if (length := self._length(model, name))}
        self._model, self._options = model, options
        self.sessions: dict[int, Session] = {}
        """The sessions, by the number of tokens that each takes. A prefill is compiled when it is first needed."""
        self._held: list[int] = []
        self._recurrent = {name for name in self._cache if not self._layout.can_rewind(inputs[name])}
        self._snapshots = Snapshots(self._recurrent)
        prefills = [model.signatures[name] for length, name in self._signatures.items() if length > 1]
        self._padding = {id for each in prefills for id in padding_ids(each)} if self._recurrent else set()
        # A ring buffer is written only as far as `param_tensor` says.
        are_rings = all(self._layout.is_ring(inputs[name]) for name in self._recurrent)
        self._skips_padding = len(self._padding) == 1 or (are_rings and "param_tensor" in inputs)
        self._lock, self._yielded = asyncio.Lock(), 0.0

    def _length(self, model: Model, signature: str) -> int:
        """How many tokens a signature takes; 0 if it needs more than text, such as a picture."""
        inputs = {info.name: info for info in model.signatures[signature].inputs}
        length = math.prod(inputs["tokens"].shape) if "tokens" in inputs else 0
        is_plain = all(name in self._cache or self._layout.can_feed(inputs[name], length) for name in inputs)
        return length if is_plain and length <= self.context and self._cache.keys() <= inputs.keys() else 0

    async def session(self, length: int) -> Session:
        if length not in self.sessions:
            shared = {"state": self.sessions[1].state} if self.sessions else {}
            self.sessions[length] = await self._model.compile(
                **{**self._options, **shared, "signature": self._signatures[length], "carry": self._cache}
            )
        return self.sessions[length]

    async def close(self) -> None:
        async with self._lock:
            self._snapshots.clear()
            while self.sessions:
                await self.sessions.popitem()[1].close()

    async def logits(self, ids: list[int], is_wanted: Callable[[], bool]) -> Array | None:
        """The logits of the token after `ids`, if they are still wanted after each run."""
        async with self._lock:
            if not self.sessions:
                raise BackendError("the task is closed")
            before_last = ids[:-1]
            self._rewind(before_last)
            is_new_prompt = len(self._held) < len(before_last)
            while len(self._held) < len(before_last):
                length, count = self._next_run(before_last)
                # A later prompt tends to part from this one near its end, or within the reply.
                if length > 1:
                    self._save()
                await self._run(ids[: len(self._held) + count], length)
                if not is_wanted():
                    return None
            if is_new_prompt:
                self._save()
            logits: Array = (await self._run(ids, 1))["logits"]
            return self._logits.dequantize(logits).ravel() if is_wanted() else None

    def _rewind(self, ids: list[int]) -> None:
        """Leave the cache with a start of `ids`, as long a one as it can keep."""
        held = self._held
        if held == ids[: len(held)]:
            return
        shared = next((i for i, (old, new) in enumerate(zip(held, ids)) if old != new), len(ids))
        del held[self._snapshots.restore(self.sessions[1].state, shared) if self._recurrent else shared :]

    def _save(self) -> None:
        if self._recurrent:
            self._snapshots.save(self.sessions[1].state, len(self._held))

    def _next_run(self, ids: list[int]) -> tuple[int, int]:
        """The length of the signature that goes on reading `ids` soonest, and how many of them it is to read."""
        start = len(self._held)
        count, lengths = len(ids) - start, [*self._signatures]
        if self._recurrent:
            # A prefill would skip a real token that has the padding's id, so such a token is decoded.
            count = next((i for i, id in enumerate(ids[start:]) if id in self._padding), count) or 1
            # The state mustn't read a token twice, nor padding that the model doesn't know for such.
            can_pad = self._skips_padding and ids[start] not in self._padding
            longest = self.context - start if can_pad else count
            lengths = [length for length in lengths if length <= longest]
        length = min(lengths, key=lambda length: _cost(length, count))
        return length, min(length, count)

    async def _run(self, ids: list[int], length: int) -> dict[str, Any]:
        """Run those of `ids` that the cache lacks, padded to `length`. Padding stays masked until it is overwritten."""
        if time.monotonic() - self._yielded > _SECONDS_BETWEEN_YIELDS:
            await asyncio.sleep(0)
            self._yielded = time.monotonic()
        session = await self.session(length)
        start = min(len(self._held), self.context - length)  # a write past the end would be moved back
        tokens, pad = ids[start:], min(self._padding, default=0)
        try:
            outputs = await session.run(
                {info.name: self._layout.feed(info, tokens, start, length, pad) for info in session.inputs}
            )
        except BaseException:  # the cache may be half written, or lost with its device
            self._held.clear()
            self._snapshots.clear()
            session.reset()
            raise
        self._held[start:] = tokens
        return outputs


def _cost(length: int, count: int) -> float:
    """The time to read `count` tokens with a signature that takes `length`."""
    return math.ceil(count / length) * (1 + (length - 1) / _PREFILL_GAIN)
