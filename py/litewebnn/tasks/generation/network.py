"""Runs a language model's programs around one cache, and knows which tokens that holds.

`webnn_bridge/tasks/chat_network.js` makes the same runs in an export.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from litewebnn.backends import FALLBACK
from litewebnn.errors import BackendError, RangeError
from litewebnn.model import Model
from litewebnn.runtime.session import Session
from litewebnn.tasks.generation.recurrent import Snapshots
from litewebnn.tasks.generation.sampling import NOT_FINITE, Sampling
from litewebnn.tasks.generation.signatures import Signatures

_SECONDS_BETWEEN_YIELDS = 0.03
"""The kernels never wait, so the event loop is given this regular chance to handle a request to stop."""


class Network:
    """A language model's sessions. `next_id` runs only those tokens that the cache doesn't hold yet."""

    def __init__(self, signatures: Signatures, options: Mapping[str, Any]):
        self._signatures, self._options, self.rules = signatures, options, signatures.rules
        self.sessions: dict[int, Session] = {}
        """The sessions, by the number of tokens that each takes. A prefill is compiled when it is first needed."""
        self._sampler: Session | None = None
        self._held: list[int] = []
        self._snapshots = Snapshots(self.rules.recurrent)
        self._lock, self._yielded = asyncio.Lock(), 0.0

    async def session(self, length: int) -> Session:
        if length not in self.sessions:
            shared = {"state": self.sessions[1].state} if self.sessions else {}
            model = Model(self._signatures.reader(length))
            self.sessions[length] = await model.compile(**{**self._options, **shared})
        return self.sessions[length]

    async def close(self) -> None:
        async with self._lock:
            self._snapshots.clear()
            self._sampler = None
            while self.sessions:
                await self.sessions.popitem()[1].close()

    async def next_id(
        self, ids: list[int], sampling: Sampling, step: int, is_wanted: Callable[[], bool]
    ) -> int | None:
        """The token after `ids`, of which `step` are the reply's own, if it is still wanted after each run."""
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
            outputs = await self._run(ids, 1)
            if outputs["id"][0] < 0:
                raise RangeError(NOT_FINITE)
            if not sampling.is_plain_greedy:
                sampler = self._sampler or await self._new_sampler()
                penalty = np.array([sampling.repetition_penalty], np.float32)
                seen = np.resize(np.array(ids, np.int32), self.rules.context)
                outputs = await sampler.run(*sampling.inputs(step), penalty, seen)
            return int(outputs["id"][0]) if is_wanted() else None

    async def _new_sampler(self) -> Session:
        """It is small, and sorts, so it is for the kernels wherever the model runs."""
        model, threads = Model(self._signatures.sampler()), self._options.get("threads")
        self._sampler = await model.compile(FALLBACK[0].name, state=self.sessions[1].state, threads=threads)
        return self._sampler

    def _rewind(self, ids: list[int]) -> None:
        """Leave the cache with a start of `ids`, as long a one as it can keep."""
        held = self._held
        if held == ids[: len(held)]:
            return
        shared = next((i for i, (old, new) in enumerate(zip(held, ids)) if old != new), len(ids))
        del held[
            self._snapshots.restore(self.sessions[1].state, shared) if self.rules.recurrent else shared :
        ]

    def _save(self) -> None:
        if self.rules.recurrent:
            self._snapshots.save(self.sessions[1].state, len(self._held))

    def _next_run(self, ids: list[int]) -> tuple[int, int]:
        """The length of the program that goes on reading `ids` soonest, and how many of them it is to read."""
        rules, start = self.rules, len(self._held)
        coming = ids[start : start + len(rules.lengths)]
        # A prefill would skip a real token that has the padding's id, so such a token is decoded.
        if not (count := next((i for i, id in enumerate(coming) if id in rules.padding), len(coming))):
            return 1, 1
        length = rules.lengths[count - 1]
        if rules.recurrent and start + length > rules.context:  # the state mustn't read a token twice
            length = rules.unpadded_lengths[count - 1]
        return length, min(length, count)

    async def _run(self, ids: list[int], length: int) -> dict[str, Any]:
        """Run those of `ids` that the cache lacks, padded to `length`. Padding stays masked until it is overwritten."""
        if time.monotonic() - self._yielded > _SECONDS_BETWEEN_YIELDS:
            await asyncio.sleep(0)
            self._yielded = time.monotonic()
        session = await self.session(length)
        start = min(len(self._held), self.rules.context - length)  # a write past the end would be moved back
        tokens, pad = ids[start:], min(self.rules.padding, default=0)
        inputs = [tokens + [pad] * (length - len(tokens))], range(start, start + length), [len(ids)]
        try:
            outputs = await session.run(*(np.array(x, np.int32) for x in inputs))
        except BaseException:  # the cache may be half written, or lost with its device
            self._held.clear()
            self._snapshots.clear()
            session.reset()
            raise
        self._held[start:] = tokens
        return outputs
