"""`Task`: what all kinds have in common."""

import asyncio
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Array
from litewebnn.model import Model
from litewebnn.runtime.report import Report
from litewebnn.runtime.session import Session
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.spec import Fact, Reading, Spec

Medium = Literal["picture", "sound", "text"]


class Task:
    """A model with the work on both sides of it. Await a call of it for an answer."""

    kind: ClassVar[str]
    families: ClassVar[tuple[str, ...]] = ()
    """What `family=` may name for this kind."""
    takes: Medium = "picture"

    def __init__(self, parts: Parts, reading: Reading):
        """Check all that can be checked without compiling."""
        self.model = parts.model
        self.spec = Spec()
        """Each fact about the model that the answers rest on, with its evidence."""
        self.spec.settle("kind", Fact(reading.kind, reading.basis, reading.evidence))
        if reading.family:
            self.spec.settle("family", Fact(reading.family, reading.basis, reading.evidence))
        self._models: Sequence[Model] = ()
        """What `compile` makes `_sessions` of."""
        self._sessions: Sequence[Session] = ()
        self._lock = asyncio.Lock()

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """Each account of the model that this kind of task has evidence for."""
        raise NotImplementedError

    async def __call__(self, given: Any, /, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    async def compile(self, **options: Any) -> Self:
        """Compile the task's models anew, with the options of `Model.compile`."""
        old, self._sessions = self._sessions, [await model.compile(**options) for model in self._models]
        for session in old:
            await session.close()
        return self

    @property
    def report(self) -> Report:
        """Where the nodes of its models run, and why."""
        return Report.total([session.report for session in self._sessions])

    async def close(self) -> None:
        """Free the backends."""
        async with self._lock:
            for session in self._sessions:
                await session.close()

    async def _run(self, inputs: Sequence[Any], which: int = 0) -> list[Array]:
        """The real values of the outputs of one of `_models`. No earlier answer bears on them."""
        if not self._sessions:
            raise BackendError("the task isn't compiled: await task.compile()")
        async with self._lock:  # or else a call that waits would start from the state that the last one left
            session = self._sessions[which]
            session.reset()
            outputs = await session.run(*inputs)
        return [info.dequantize(array) for info, array in zip(session.outputs, outputs.values())]

    def __repr__(self) -> str:
        return f"<Task of {self.kind}, which takes {'a picture' if self.takes == 'picture' else self.takes}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def checked_count(count: int | None) -> int | None:
    if count is not None and not (isinstance(count, Integral) and count > 0):
        raise ArgumentError(f"count must be an integer of 1 or more, or None, not {count!r:.60}")
    return count
