"""`Task`: what all kinds have in common."""

import asyncio
import os
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from litewebnn import browser
from litewebnn.browser import resampler
from litewebnn.errors import ArgumentError, BackendError
from litewebnn.model import Model
from litewebnn.runtime.report import Report
from litewebnn.runtime.session import Session
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Exported, LoadedPipeline, Pipeline, Reader, Sessions, Tracer
from litewebnn.tasks.spec import Fact, Reading, Spec
from litewebnn.tasks.tracker import ELAPSED, Memory, Tracker

if TYPE_CHECKING:
    from litewebnn.export.writer import Writer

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
        self._shared_signatures: Sequence[str] = ()
        """Those of the first model that the pipeline runs too. They share its state."""
        self._sessions: Sessions = {}
        self._pipelines: dict[str, LoadedPipeline] = {}
        """Those that have been used, by their names in `_traces`."""
        self._threads: int | None = None
        self._lock = asyncio.Lock()

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """Each account of the model that this kind of task has evidence for."""
        raise NotImplementedError

    async def __call__(self, given: Any, /, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    async def compile(self, **options: Any) -> Self:
        """Compile the task's models anew, with the options of `Model.compile`."""
        new: dict[int | str, Session] = {
            i: await model.compile(**options) for i, model in enumerate(self._models)
        }
        for name in self._shared_signatures:
            shared: dict[str, Any] = {"signature": name, "state": new[0].state}
            new[name] = await self._models[0].compile(**options | shared)
        await self.close()  # it waits for the calls under way
        self._sessions, self._threads = new, options.get("threads")
        return self

    def tracker(self) -> Tracker:
        """A tracker for the frames of one video. For landmarks it follows each figure, and smooths its points."""
        if self.takes != "picture":
            raise ArgumentError(f"a tracker is for the frames of a video, and this task takes {self.takes}")
        return Tracker(self._answer)

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write static files with `loadTask`, which gives this task's answers in JavaScript, with no Python."""
        if browser.IN_BROWSER:
            raise BackendError("export works outside a browser, where it can fetch the runtime")
        from litewebnn.export.writer import Writer  # a page's wheel doesn't have it

        writer = Writer()
        writer.add_model(self.model)
        self.add_to(writer)
        writer.write(Path(folder))

    def add_to(self, writer: "Writer") -> None:
        """Give an export its `loadTask`."""
        from litewebnn.tasks.exporting import add_task

        add_task(writer, self.exported())

    def exported(self) -> Exported:
        """All that an export of the task needs."""
        pipelines = {name: self._pipeline(name) for name in self._exported_pipelines()}
        return Exported(
            self.kind, self._reader(), self.spec, self._models, pipelines, self._shared_signatures
        )

    @property
    def report(self) -> Report:
        """Where the nodes of its models run, and why."""
        return Report.total([session.report for session in self._sessions.values()])

    async def close(self) -> None:
        """Free the backends."""
        async with self._lock:
            for session in self._sessions.values():
                await session.close()
            self._pipelines.clear()

    def _trace(self, tracer: Tracer) -> Any:
        """The work of a call in graph operators, and its answer as `forms.flattened` takes it."""
        raise NotImplementedError

    def _trace_frame(self, tracer: Tracer) -> Any:
        """The same for a tracker's frame. Most kinds have nothing to remember from one to the next."""
        return self._trace(tracer)

    async def _medium(self, given: Any) -> Any:
        """The object from which the pipeline reads what a call was given."""
        return await Picture.of(given)

    def _reader(self) -> Reader:
        """What stands for `_medium` in an export."""
        module = b64encode(resampler.MODULE.read_bytes()).decode()
        return Reader("picture", "tasks.AnyPicture", settings={"resampler": module})

    def _result(self, plain: Any, medium: Any) -> Any:
        """What a call gives, from the plain form of its answer."""
        raise NotImplementedError

    def _traces(self) -> dict[str, Callable[[Tracer], Any]]:
        """What makes each of the task's pipelines, by name."""

        def track(tracer: Tracer) -> Any:
            tracer.option(ELAPSED)
            return self._trace_frame(tracer)

        return {"run": self._trace} | ({"track": track} if self.takes == "picture" else {})

    def _exported_pipelines(self) -> list[str]:
        return [*self._traces()]

    def _pipeline(self, name: str) -> Pipeline:
        tracer = Tracer(self._models)
        return tracer.finish(self._traces()[name](tracer))

    async def _loaded(self, name: str) -> LoadedPipeline:
        """A pipeline on its devices. The caller holds the lock."""
        if name not in self._pipelines:
            self._pipelines[name] = await LoadedPipeline.of(self._pipeline(name), self._threads)
        return self._pipelines[name]

    async def _answer(
        self, given: Any, options: Mapping[str, Any], memory: Memory | None = None, **reading: Any
    ) -> Any:
        """The result of a call, or with a tracker's `memory` that of a frame. `_medium` takes `reading`."""
        if not self._sessions:
            raise BackendError("the task isn't compiled: await task.compile()")
        name, memory = "run" if memory is None else "track", memory or Memory()
        async with self._lock:
            medium = await self._medium(given, **reading)
            pipeline = await self._loaded(name)
            plain, memory.state = await pipeline.run(medium, self._sessions, options, memory.state)
        return self._result(plain, medium)

    def __repr__(self) -> str:
        return f"<Task of {self.kind}, which takes {'a picture' if self.takes == 'picture' else self.takes}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
