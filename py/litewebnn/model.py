"""`Model`: what loading, building and declaring all give."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

from litewebnn.backends.protocol import DeviceKind, Layout
from litewebnn.errors import ArgumentError
from litewebnn.files import write_bytes
from litewebnn.graph import Graph, Operand
from litewebnn.io import meanings
from litewebnn.io.labels import without_labels
from litewebnn.io.normalization import Normalization
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.pixel_input import program_for_rgba
from litewebnn.runtime.program import Program
from litewebnn.runtime.session import Session
from litewebnn.runtime.settings import Choice, Settings
from litewebnn.runtime.state import State
from litewebnn.source import Source


class Model:
    """A network with its weights. It doesn't change, and may be compiled any number of times."""

    exporter: ClassVar[Callable[["Model", Path, str | None, Mapping[str, str], Range | None], str | None]]
    """`litewebnn.export` sets it, since exports are built on models."""

    def __init__(
        self,
        main: Program,
        signatures: Mapping[str, Program] = {},
        files: Mapping[str, bytes] = {},
        source: Source | None = None,
    ):
        self._main = main
        self.signatures = dict(signatures)
        """The named ways into the model, each with its own `inputs` and `outputs`."""
        self.files = dict(files)
        """What is packed into the model's file, such as a vocabulary, by name."""
        self.source = source
        """The file that the model was loaded from, if any, as its format has read it."""

    @property
    def file(self) -> bytes | None:
        """The bytes of the model's file, if it has one. One that lies in a bundle is copied out for this."""
        return bytes(self.source.data) if self.source else None

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._main.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._main.outputs

    @property
    def labels(self) -> tuple[str, ...] | None:
        """Those of the first output that the model's file has labels for."""
        return next((info.labels for info in self.outputs if info.labels), None)

    @property
    def normalization(self) -> Normalization | None:
        """That of the first input that the model's file tells one for."""
        return next((info.normalization for info in self.inputs if info.normalization), None)

    @property
    def graph(self) -> Graph:
        """The graph before any pass. Print it to see its nodes."""
        return self._main.graph

    @property
    def tensors(self) -> Mapping[str, Operand]:
        """A file's weights and inner tensors by name, in order. It is empty if the model has state or branches."""
        return self._main.tensors

    async def compile(
        self,
        backend: Choice = "auto",
        *,
        signature: str | None = None,
        device: DeviceKind | None = None,
        layout: Layout = "preferred",
        state: State | None = None,
        carry: Mapping[str, str] = {},
        threads: int | None = None,
    ) -> Session:
        """Make a session that runs the model.

        `backend` is "auto" for WebNN wherever it is right and pays, or without it a GPU that has proved
        faster on this device, and NumPy for the rest; "webnn" or "webgpu" to raise rather than fall back; "numpy"; or
        a list of those, to try in just that order. `signature` names one of `signatures`. `device` asks WebNN for the
        "cpu", the "gpu" or the "npu". `layout="declared"` keeps the graph's own layouts. `carry` names outputs, each
        with the input that takes it in the next run: they start as zeros, and stay on the device. A session has a
        state of its own, unless it is given another session's `state`. The fallback works on so many `threads` where
        the page is cross-origin isolated: by default the cores, up to 8.
        """
        settings = Settings.checked(backend, device, layout, threads)
        if not isinstance(state, State | None):
            raise ArgumentError(f"state must be another session's state, not a {type(state).__name__}")
        return await Session.start(self.program(signature), settings, state or State(), carry)

    def with_pixel_input(
        self, width: int | None = None, height: int | None = None, *, range: Range | None = None
    ) -> "Model":
        """This model of one picture, taking uint8 RGBA [height, width, 4], by default at its own size.

        Resizing, normalization and quantization are then part of its graph, and in a browser `run`
        also takes a canvas, a video, a video frame, a bitmap or `ImageData`. `range` is as for an
        input's `from_picture`.
        """
        if len(self.inputs) != 1 or not self._main.is_whole:
            raise ArgumentError("with_pixel_input needs a model of one input, with no control flow or state")
        return Model(program_for_rgba(self._main, width, height, range), files=self.files)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        weights: Literal["int8", "float16", "float32"] | None = None,
        labels: Iterable[str] | None = None,
        normalization: Range | None = None,
        free_batch: bool = False,
    ) -> None:
        """Write the model as a .tflite file that LiteRT runs. If that fails, an old file there stays whole.

        `weights` stores them in 8 or 16 bits; inputs and outputs stay as they are. `labels` name the classes, and
        `normalization` is the `range` that pictures need. With `free_batch`, a model of one example takes any number.
        """
        data = self.to_bytes(
            weights=weights, labels=labels, normalization=normalization, free_batch=free_batch
        )
        write_bytes(path, data)

    def to_bytes(
        self,
        *,
        weights: Literal["int8", "float16", "float32"] | None = None,
        labels: Iterable[str] | None = None,
        normalization: Range | None = None,
        free_batch: bool = False,
    ) -> bytes:
        """The file that `save` writes. A loaded model keeps its file's operators, unless they have to change.

        A node that LiteRT can't express raises `UnsupportedError`.
        """
        keeps_operators = self.source and self.source.is_tflite and weights is None and not free_batch
        file = self.file if keeps_operators else None
        if file and labels is None and normalization is None:
            return file
        from litewebnn.tflite import writer  # a page that saves nothing needn't wait for this import

        def described(program: Program) -> Program:
            inputs, outputs = program.inputs, program.outputs
            return replace(
                program,
                inputs=inputs if normalization is None else meanings.normalized(inputs, normalization),
                stated_outputs=outputs if labels is None else meanings.labelled(outputs, labels),
            )

        if file:
            return writer.amended(file, self._main, described(self._main), self.files)
        files = without_labels(self.files, (info.labels for info in self.outputs))
        return writer.write(described(self._main), self.signatures, files, weights, free_batch)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        signature: str | None = None,
        carry: Mapping[str, str] = {},
        range: Range | None = None,
    ) -> str | None:
        """Write static files that run the model from JavaScript, on WebNN or the kernels, with no Python.

        They have just `signature`, or else all. `carry` is as for `compile`. With a `range`, as for an input's
        `from_picture`, they take pictures even if the model's file tells none. If some run at the stored shapes
        needs Python after all, this gives the reason.
        """
        return Model.exporter(self, Path(folder), signature, carry, range)

    def program(self, signature: str | None = None) -> Program:
        """One of `signatures`, or the model's main way in."""
        if signature is not None and signature not in self.signatures:
            raise ArgumentError(f"the model has no signature {signature!r}; it has {list(self.signatures)}")
        return self._main if signature is None else self.signatures[signature]

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ends)) for ends in (self.inputs, self.outputs))
        return f"<{type(self).__name__} ({inputs}) -> ({outputs})>"
