"""A task's call as data: one graph around its models, and the form of its answer.

The graph calls its host to read the input and to run each model. All else in it runs on the kernels, or on NumPy
outside a browser. `webnn_bridge/tasks/task.js` runs the same graph in an export.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import ops, passes
from litewebnn.backends import FALLBACK
from litewebnn.backends.host import FUNCTIONS, HOST
from litewebnn.backends.protocol import Callee, Options
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Array, Dims, Graph, Operand, TensorType, constant
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime import devices
from litewebnn.runtime.replay import Replay
from litewebnn.runtime.schedule import Usage
from litewebnn.runtime.session import Session
from litewebnn.runtime.settings import Settings
from litewebnn.tasks import forms
from litewebnn.tasks.options import Option
from litewebnn.tasks.spec import Spec

State = Sequence[Operand]
Sessions = Mapping[int | str, Session]
"""The session of each of a task's models by its place, and of each of the first one's signatures by its name."""
_ON = np.ones((), np.uint8)
"""The value of a pipeline's outermost scope."""


class Pipeline(NamedTuple):
    """The graph takes a scope, the medium's `inputs`, the `options`, and the state that the last call gave.

    It gives the outputs that `form` reads, and then the next state, which has `state_count` tensors.
    """

    graph: Graph
    inputs: Sequence[str]
    options: Sequence[Option]
    state_count: int
    form: forms.Form


class Reader(NamedTuple):
    """How an export reads what a call is given: by `openReader` of the `script` in `webnn_bridge/tasks/`."""

    script: str
    given: str
    """The TypeScript type of what it reads."""
    options: Mapping[str, str] = {}
    """The type of each option of a call that goes to the reader, and not to the graph."""
    settings: Mapping[str, Any] = {}
    files: Mapping[str, bytes] = {}
    """The reader gets the number of each as its setting `files`."""
    libraries: Sequence[str] = ()
    """The ones of Hugging Face's that it imports: see `hosting/text.py`."""
    lists: Literal["listed", "stacked"] | None = None
    """If a call takes a list: whether it gives a list of answers, or one whose tensors have the rows of all."""


class Exported(NamedTuple):
    """A task as data. Its pipelines run its `models`."""

    kind: str
    reader: Reader
    spec: Spec
    models: Sequence[Model]
    pipelines: Mapping[str, Pipeline]
    signatures: Sequence[str] = ()
    """Those of the `models` that the pipelines run too."""
    batch_sizes: Mapping[int, int] = {}
    """For a task of text, those of `text/batches.py`."""


class Tracer:
    """Makes a `Pipeline`. A task's functions compute with operands, and ask this for all that comes from outside."""

    def __init__(self, models: Sequence[Model]):
        self._models = models
        self._scope = self._outermost = Operand((), np.dtype(np.uint8))
        self._inputs: dict[str, Operand] = {}
        self._options: dict[Option, Operand] = {}
        self._state: dict[Operand, Operand] = {}

    def input(self, name: str, shape: Dims = (), dtype: DTypeLike = "float32") -> Operand:
        """A value that the call's medium has under this name, such as a picture's size."""
        return self._inputs.setdefault(name, Operand(shape, np.dtype(dtype)))

    def option(self, option: Option) -> Operand:
        return self._options.setdefault(option, Operand(option.shape, np.dtype(option.data_type)))

    def state(self, shape: Dims = (), dtype: DTypeLike = "float32") -> Operand:
        """A tensor that lasts from one frame to the next. It starts as zeros, and `update` gives its next value."""
        tensor = Operand(shape, np.dtype(dtype))
        self._state[tensor] = tensor
        return tensor

    def update(self, tensor: Operand, value: Operand) -> None:
        assert self._state[tensor].type == value.type
        self._state[tensor] = value

    def call(
        self, name: str, inputs: Sequence[Operand], results: Sequence[tuple[Dims, DTypeLike]], **settings: Any
    ) -> list[Operand]:
        """Call a method of the medium. The call is made only if the answer or the state depends on a result."""
        types = [TensorType(tuple(shape), np.dtype(dtype)) for shape, dtype in results]
        return ops.host(self._scope, inputs, json.dumps({"name": name, "settings": settings}), types)

    def run(self, model: Model, *inputs: Operand) -> list[Operand]:
        """The real values of a model's outputs. No earlier run bears on them."""
        types = [(info.shape, info.storage_type) for info in model.outputs]
        outputs = self.call("run", inputs, types, model=self._models.index(model))
        return [*map(_real, outputs, model.outputs)]

    def run_cut(
        self, model: Model, length: Operand, inputs: Sequence[Operand], output: int, shape: tuple[int, int]
    ) -> tuple[Operand, Operand]:
        """Run a model of any length on the first `length` numbers of each input's row.

        It gives the real values of one output as the first rows of a matrix of that shape, and the count of those rows.
        """
        info, settings = (
            model.outputs[output],
            {"model": self._models.index(model), "output": output, "shape": shape},
        )
        rows, count = self.call(
            "run_cut", [length, *inputs], [(shape, info.storage_type), ((), "int32")], **settings
        )
        return _real(rows, info), count

    def run_in_order(self, model: Model, signature: str | None, *inputs: Operand) -> list[Operand]:
        """Run the task's first model anew, or one of its signatures on the state that earlier runs have left.

        All later calls of this scope wait for the run, even if they take none of its outputs.
        """
        types = [(info.shape, info.storage_type) for info in model.program(signature).outputs]
        *outputs, self._scope = self.call(
            "run_in_order", inputs, [*types, ((), "uint8")], signature=signature
        )
        return outputs

    def repeat(
        self, goes_on: Callable[..., Operand], step: Callable[..., State], state: State
    ) -> list[Operand]:
        """The last state of `while goes_on(*state): state = step(*state)`."""
        outer = self._scope

        def iteration(scope: Operand, *before: Operand) -> State:
            self._scope = scope
            after = step(*before)
            self._scope = outer
            return [goes_on(*after), *after]

        return ops.looped(iteration, [goes_on(*state).logical_and(outer), *state])[1:]

    def each(self, count: Operand, step: Callable[..., State], state: State) -> list[Operand]:
        """The last state of `for i in range(count): state = step(i, *state)`."""
        return self.repeat(
            lambda i, *_: i.lesser(count), lambda i, *rest: [i + 1, *step(i, *rest)], [count.like(0), *state]
        )[1:]

    def when(self, condition: Operand, then: Callable[[], State], otherwise: State) -> list[Operand]:
        """What `then` gives if the condition holds, and `otherwise` if not. Only then are its calls made."""
        return self.repeat(
            lambda go, *_: go, lambda *_: [constant(0, "uint8"), *then()], [condition, *otherwise]
        )[1:]

    def in_scope(self, x: Operand) -> Operand:
        """`x` as a value of the present branch. Work on any value from outside a branch is moved out of it."""
        return x * self._scope.cast(x.dtype)

    def finish(self, answer: Any) -> Pipeline:
        """`answer` is as `forms.flattened` takes it."""
        form = forms.flattened(answer, outputs := list[Operand]())
        inputs = [self._outermost, *self._inputs.values(), *self._options.values(), *self._state]
        graph = Graph(inputs, [*outputs, *self._state.values()])
        return Pipeline(graph, [*self._inputs], [*self._options], len(self._state), form)


def _real(y: Operand, info: TensorInfo) -> Operand:
    """An output's real values. A quantized int16 one is held in floats."""
    if info.quantization:
        return info.quantization.dequantize(ops.cast_to(y, "int32") if y.dtype.kind == "f" else y)
    return ops.cast_to(y, "float32" if y.dtype.kind == "f" else "int32")


class LoadedPipeline:
    """A pipeline on its devices."""

    def __init__(self, pipeline: Pipeline, replay: Replay):
        self.pipeline, self.replay = pipeline, replay
        self._options = {option.name: option for option in pipeline.options}
        self._defaults = {name: option.full(option.default) for name, option in self._options.items()}
        self._latest: dict[str, tuple[float | None, Array]] = {}
        """The last number or None that each option was given, and its input. A video's frames repeat those."""

    @classmethod
    async def of(cls, pipeline: Pipeline, threads: int | None) -> Self:
        kernels, numpy = FALLBACK
        settings = Settings((kernels, HOST, numpy), Options(threads=threads))
        usage = Usage(kept=forms.kept_outputs(pipeline.form))
        replay, _ = await devices.load(passes.simplify(pipeline.graph), settings, usage)
        return cls(pipeline, replay)

    async def run(
        self,
        medium: Any,
        sessions: Sessions,
        options: Mapping[str, Any],
        state: Sequence[Array] = (),
        batched: list[Array] | None = None,
    ) -> tuple[Any, Sequence[Array]]:
        """The answer in its plain form, and the next state. `medium` has the inputs and the functions of the call.

        `batched` has the outputs of the model's first run, if that has been done as a part of a batch.
        """
        graph, names, _, state_count, form = self.pipeline
        values = [
            _ON,
            *(np.asarray(getattr(medium, name), x.dtype) for name, x in zip(names, graph.inputs[1:])),
        ]
        values += (self._defaults | {name: self._option(name, x) for name, x in options.items()}).values()
        values += state or [np.zeros(*x.type) for x in graph.inputs[len(values) :]]
        token = FUNCTIONS.set(_Functions(medium, sessions, batched))
        try:
            outputs: list[Any] = await self.replay.run(values)
        finally:
            FUNCTIONS.reset(token)
        return forms.filled(form, outputs, medium), outputs[len(outputs) - state_count :]

    def _option(self, name: str, given: Any) -> Array:
        if (latest := self._latest.get(name)) and latest[0] is given:
            return latest[1]
        if name not in self._options:
            raise ArgumentError(f"the options are {[*self._options]}, and not {name!r}")
        value = self._options[name].as_input(given)
        if given is None or isinstance(given, int | float):
            self._latest[name] = given, value
        return value


async def run_model(session: Session, inputs: Sequence[Array]) -> list[Array]:
    """Run a model on inputs in the data types of a pipeline."""
    outputs = await session.run(
        *(x.astype(info.dtype, copy=False) for x, info in zip(inputs, session.inputs))
    )
    return [*outputs.values()]


class _Functions:
    """What a pipeline may call: the three ways to run a model, and the methods of its medium."""

    def __init__(self, medium: Any, sessions: Sessions, batched: list[Array] | None):
        self._medium, self._sessions, self._batched = medium, sessions, batched
        self.immediate = getattr(medium, "immediate", None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._medium, name)

    def callee(self, name: str, settings: Mapping[str, Any]) -> Callee | None:
        return self._sessions[settings["model"]].as_callee() if name == "run" else None

    async def run(self, *inputs: Array, model: int) -> list[Array]:
        if outputs := self._batched:
            self._batched = None
            return outputs
        self._sessions[model].reset()
        return await run_model(self._sessions[model], inputs)

    async def run_in_order(self, *inputs: Array, signature: str | None) -> list[Any]:
        running = run_model(self._sessions[signature], inputs) if signature else self.run(*inputs, model=0)
        return [*await running, 1]

    async def run_cut(self, length: Array, *inputs: Array, model: int, output: int, shape: Dims) -> list[Any]:
        cut = (x if x.size == 1 else x[..., :length] for x in inputs)
        rows = (await self.run(*cut, model=model))[output].reshape(-1, shape[1])
        if len(rows) > shape[0]:
            raise ShapeError(f"the model gave {len(rows):,} rows, where at most {shape[0]:,} were expected")
        return [np.pad(rows, [(0, shape[0] - len(rows)), (0, 0)]), len(rows)]
