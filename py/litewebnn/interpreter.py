"""LiteRT's Python API, so that a script for `tf.lite.Interpreter` runs with only its import changed.

It is synchronous. It runs on WebNN where the browser can suspend Python (JSPI), and else on the fallback.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import browser, limits
from litewebnn.backends.protocol import DeviceKind
from litewebnn.cache import Cache
from litewebnn.errors import ArgumentError, BackendError, DTypeError, LiteRtError, ShapeError, located
from litewebnn.files import AnyPath, read_bytes
from litewebnn.graph import Array, Dims
from litewebnn.graph.options import integers
from litewebnn.io.inputs import as_strings
from litewebnn.io.resident import Resident, read
from litewebnn.runtime.program import Program
from litewebnn.runtime.report import Report
from litewebnn.runtime.session import Session
from litewebnn.runtime.settings import Choice, Settings
from litewebnn.runtime.state import State
from litewebnn.runtime.waiting import wait
from litewebnn.tflite import reader
from litewebnn.tflite.converters.randomness import streams
from litewebnn.tflite.details import details, operator_details
from litewebnn.tflite.file import Signature, TfliteTensor
from litewebnn.tflite.importer import initial_state, make_program
from litewebnn.tflite.storage import initial_value

__all__ = ["Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]

Details = dict[str, Any]

OpResolverType = Enum("OpResolverType", "AUTO BUILTIN BUILTIN_REF BUILTIN_WITHOUT_DEFAULT_DELEGATES", start=0)

_CANT_WAIT = "Interpreter waits only in a browser with JSPI, outside JavaScript's callbacks"


def load_delegate(library: str, options: object = None) -> NoReturn:
    """Raise the `ValueError` that LiteRT does for a delegate that won't load, so that a script goes on without it."""
    raise ArgumentError(
        f"the delegate {library!r} can't be loaded: a browser has WebNN in the place of delegates"
    )


class Interpreter:
    """Runs a .tflite file, given as a path or as bytes.

    `backend`, `device` and `num_threads` are as for `Model.compile`. The other `experimental_` options are accepted,
    and change nothing.
    """

    def __init__(
        self,
        model_path: AnyPath | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        *,
        backend: Choice = "auto",
        device: DeviceKind | None = None,
        **experimental: bool,
    ):
        if (model_path is None) == (model_content is None):
            raise ArgumentError("give either model_path or model_content")
        if not isinstance(model_content, bytes | bytearray | memoryview | None):
            raise DTypeError(f"model_content must be bytes, not {type(model_content).__name__}")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ArgumentError(f"num_threads must be an integer of 1 or more, not {num_threads!r}")
        if unknown := [name for name in experimental if not name.startswith("experimental_")]:
            raise ArgumentError(f"Interpreter has no option {unknown[0]!r}")
        self._settings = Settings.checked(backend, device, threads=num_threads)
        with (
            limits.within_memory("load the model"),
            located("Interpreter", LiteRtError),
        ):  # a ValueError, as LiteRT's is
            self._file = reader.read(
                bytes(model_content or b"") if model_path is None else read_bytes(model_path)
            )
            self._initial = initial_state(self._file)
        self._state = State()
        self._shapes: dict[TfliteTensor, Dims] = {}
        self._allocated: dict[frozenset[TfliteTensor], dict[TfliteTensor, Dims]] = {}
        self._buffers: dict[TfliteTensor, Array] = {}
        self._preserves = experimental_preserve_all_tensors
        self._main = _Entry(self, self._file.main)
        self._entries: dict[str, _Entry] = {}
        self.report: Report | None = None
        """Where the nodes of the latest run were placed, and why."""

    def allocate_tensors(self) -> None:
        """Work out the shapes, and compile. Call it before the first run, and after resizing an input."""
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [*map(self._details, self._file.main.subgraph.inputs)]

    def get_output_details(self) -> list[Details]:
        return [*map(self._details, self._file.main.subgraph.outputs)]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        return [*map(self._details, self._tensors(subgraph_index))]

    def num_subgraphs(self) -> int:
        return len(self._file.subgraphs)

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Give an input another shape. If `strict`, only the dimensions that the file marks as -1 may change.

        Recurrent state may be resized too, to fit another batch. Outputs follow the inputs, whatever they are told.
        """
        tensor, shape = self._tensor(input_index), _sizes(tensor_size)
        if tensor.data is not None:
            raise BackendError(f"tensor {input_index} ({tensor.name!r}) is a constant, so its size is fixed")
        stated = tensor.shape_signature
        if strict and (
            len(shape) != len(stated) or any(s not in (-1, size) for s, size in zip(stated, shape))
        ):
            raise BackendError(f"a strict resize to {list(shape)} may change only the -1s of {list(stated)}")
        if tensor in self._file.main.subgraph.inputs:
            self._resize(tensor, shape)
        elif tensor in self._initial and shape != self._shape(tensor):
            self._resize(tensor, shape)
            self._initial = self._initial | {tensor: self._zeros(tensor)}
            self._state.written.pop(tensor, None)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy `value`, which has the tensor's data type and shape, into an input or a variable."""
        tensor = self._tensor(tensor_index)
        if tensor not in self._file.main.subgraph.inputs and not tensor.is_variable:
            raise ArgumentError(f"tensor {tensor_index} ({tensor.name!r}) is neither an input nor a variable")
        buffer, array = self._buffer(tensor), _checked(tensor, value)
        if array.shape != buffer.shape:
            raise ShapeError(
                f"tensor {tensor_index} has the shape {list(buffer.shape)}, not {list(array.shape)}"
            )
        buffer[...] = array

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an input, an output, a constant or a variable."""
        return self._copy(self._tensor(tensor_index, subgraph_index))

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's own array, to read or to write in place."""
        tensor = self._tensor(tensor_index)
        return lambda: self._buffer(tensor)

    def invoke(self) -> None:
        """Run the model on the inputs that were set."""
        if not self._main.is_allocated():
            raise BackendError("the model is not ready: call allocate_tensors() first")
        self._main.run()

    def reset_all_variables(self) -> None:
        """Zero the recurrent state. Resource variables stay, as in LiteRT."""
        self._reset(key for key in self._initial if isinstance(key, TfliteTensor))

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._get_full_signature_list().items()
        return {key: {side: [*names] for side, names in ends.items()} for key, ends in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The runner of a signature. The key may be left out if there is just one."""
        signatures = self._file.signatures
        key = next(iter(signatures)) if signature_key is None and len(signatures) == 1 else signature_key
        if key is None or key not in signatures:
            raise ArgumentError(f"signature_key must be one of {sorted(signatures)}, not {signature_key!r}")
        if key not in self._entries:
            self._entries[key] = _Entry(self, signatures[key])
        return SignatureRunner(self, signatures[key], self._entries[key])

    # LiteRT calls the next four private, but pycoral, its own quantization tools and many scripts use them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        runners = {key: self.get_signature_runner(key) for key in self._file.signatures}
        return {key: {"inputs": dict(x._inputs), "outputs": dict(x._outputs)} for key, x in runners.items()}

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._details(self._tensor(tensor_index, subgraph_index))

    def _get_op_details(self, op_index: int) -> Details:
        operators = self._file.main.subgraph.operators
        if not 0 <= op_index < len(operators):
            raise ArgumentError(f"there is no operator {op_index}: the subgraph has {len(operators)}")
        return operator_details(int(op_index), operators[op_index])

    def _get_ops_details(self) -> list[Details]:
        return [*map(self._get_op_details, range(len(self._file.main.subgraph.operators)))]

    def _tensors(self, subgraph_index: int) -> Sequence[TfliteTensor]:
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise ArgumentError(
                f"there is no subgraph {subgraph_index}: the model has {self.num_subgraphs()}"
            )
        return self._file.tensors[subgraph_index]

    def _tensor(self, index: int, subgraph_index: int = 0) -> TfliteTensor:
        tensors = self._tensors(subgraph_index)
        if not isinstance(index, int | np.integer) or not 0 <= index < len(tensors):
            raise ArgumentError(f"there is no tensor {index!r}: the subgraph has {len(tensors)}")
        return tensors[index]

    def _shape(self, tensor: TfliteTensor) -> Dims:
        return self._shapes.get(tensor, tensor.shape)

    def _details(self, tensor: TfliteTensor) -> Details:
        return details(tensor, self._shape(tensor))

    def _resize(self, tensor: TfliteTensor, shape: Dims) -> None:
        if shape != self._shape(tensor):
            limits.check_shape(shape)
            self._shapes[tensor] = shape
            self._buffers.pop(tensor, None)

    def _reset(self, variables: Iterable[TfliteTensor]) -> None:
        """One that no run has written yet still starts at its constant, if it has one, as in LiteRT."""
        written = self._state.written
        self._state.written = written | {t: self._zeros(t) for t in variables if t in written}

    def _zeros(self, tensor: TfliteTensor) -> Array:
        with limits.within_memory("allocate the tensors"):
            return initial_value(replace(tensor, shape=self._shape(tensor)))

    def _reserve(self, tensor: TfliteTensor, shape: Dims) -> Array:
        self._resize(tensor, shape)
        if tensor not in self._buffers:
            with limits.within_memory("allocate the tensors"):
                self._buffers[tensor] = np.full(shape, b"" if tensor.dtype == object else 0, tensor.dtype)
        return self._buffers[tensor]

    def _copy(self, tensor: TfliteTensor) -> Any:
        """As in LiteRT, a number of rank 0 is one of NumPy's scalars."""
        array = self._buffer(tensor).copy()
        return array if array.dtype == object else array[()]

    def _buffer(self, tensor: TfliteTensor) -> Array:
        if tensor in self._initial:
            written = self._state.written
            value = written[tensor] if tensor in written else self._initial[tensor].copy()
            written[tensor] = variable = wait(read([value]))[0] if isinstance(value, Resident) else value
            return variable
        if (array := self._buffers.get(tensor, tensor.data)) is None:
            raise ArgumentError(
                f"tensor {tensor.index} ({tensor.name!r}) has no data: call allocate_tensors() first, "
                "and for an inner tensor set experimental_preserve_all_tensors"
            )
        return np.asarray(array)


class InterpreterWithCustomOps(Interpreter):
    """An `Interpreter`. Registerers are native code and aren't called: use `litewebnn.register_operator`."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **options: Any):
        super().__init__(**options)


class SignatureRunner:
    """Call it with arrays by name, of any shapes that the model takes. It gives the outputs by name."""

    def __init__(self, interpreter: Interpreter, signature: Signature, entry: "_Entry"):
        self._interpreter, self._entry = interpreter, entry
        # These are as in LiteRT, whose users read them.
        self._subgraph_index, subgraph = signature.subgraph_index, signature.subgraph
        self._inputs = {name: t.index for name, t in sorted(zip(signature.inputs, subgraph.inputs))}
        self._outputs = [(name, t.index) for name, t in sorted(zip(signature.outputs, subgraph.outputs))]

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Any]:
        if inputs.keys() != self._inputs.keys():
            raise ArgumentError(f"the signature's inputs are {list(self._inputs)}, not {sorted(inputs)}")
        arrays = {t: _checked(t, inputs[name]).copy() for name, t in self._named(self._inputs.items())}
        for tensor, array in arrays.items():
            self._interpreter._resize(tensor, array.shape)
        self._entry.allocate()
        for tensor, array in arrays.items():
            self._interpreter._buffer(tensor)[...] = array
        self._entry.run()
        return {name: self._interpreter._copy(tensor) for name, tensor in self._named(self._outputs)}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._interpreter._details(t) for name, t in self._named(self._inputs.items())}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._interpreter._details(t) for name, t in self._named(self._outputs)}

    def _named(self, ends: Iterable[tuple[str, int]]) -> list[tuple[str, TfliteTensor]]:
        return [(name, self._interpreter._tensor(index, self._subgraph_index)) for name, index in ends]


class _Entry:
    """One way into the model, compiled for the shapes that its inputs had when it was allocated.

    Other tasks may use the interpreter while a call waits for WebNN. So a call reads the interpreter only before it
    waits, and writes to it only after.
    """

    def __init__(self, owner: Interpreter, signature: Signature):
        if owner._preserves:
            signature = signature.giving(
                dict.fromkeys([*signature.subgraph.outputs, *signature.subgraph.inner()])
            )
        self._owner: Interpreter = weakref.proxy(owner)  # so that a dropped one frees its graphs at once
        self._signature = signature
        self._operators = [*signature.subgraph.reachable()]
        self._variables = [t for op in self._operators for t in op.inputs if t and t.is_variable]
        self._shapes: dict[TfliteTensor, Dims] | None = None
        self._compiled: Cache[Hashable, tuple[Program, Session]] = Cache()

    def is_allocated(self) -> bool:
        return self._shapes == self._wanted()

    def allocate(self) -> None:
        owner, subgraph, shapes = self._owner, self._signature.subgraph, self._wanted()
        if not self.is_allocated():
            with located("can't allocate", BackendError):
                program, session = self._session(shapes)
            self._shapes, owner.report = shapes, session.report
            for tensor, info in zip(subgraph.outputs, program.outputs):
                owner._reserve(tensor, info.shape)
            if owner._allocated.get(frozenset(shapes)) != shapes:  # a signature may share the main subgraph
                owner._reset(self._variables)
                for stream in streams(self._operators):
                    owner._state.written.pop(stream, None)
            owner._allocated[frozenset(shapes)] = shapes
        for tensor in subgraph.inputs:
            owner._reserve(tensor, shapes[tensor])

    def run(self) -> None:
        owner, subgraph = self._owner, self._signature.subgraph
        inputs = [owner._buffer(tensor).copy() for tensor in subgraph.inputs]
        with located("invoke", BackendError):
            _, session = self._session(self._wanted())
            results = wait(session.run(*inputs))
        for tensor, array in zip(subgraph.outputs, results.values()):
            owner._reserve(tensor, array.shape)[...] = array
        owner.report = session.report

    def _wanted(self) -> dict[TfliteTensor, Dims]:
        return {
            tensor: self._owner._shape(tensor)
            for tensor in (*self._signature.subgraph.inputs, *self._variables)
        }

    def _session(self, shapes: dict[TfliteTensor, Dims]) -> tuple[Program, Session]:
        """Python can't be suspended inside a JavaScript callback, so this may differ from call to call."""
        owner, cannot_wait = (
            self._owner,
            _CANT_WAIT if browser.IN_BROWSER and not browser.can_suspend() else "",
        )
        key = cannot_wait, *shapes.values()
        if found := self._compiled.get(key):
            return found
        program = make_program(self._signature, owner._initial, {}, shapes)
        settings = owner._settings.never_waiting(cannot_wait).crowded_if(self._compiled.is_crowded)
        session = wait(Session.start(program, settings, owner._state))
        return self._compiled.put(key, (program, session), session.report.held_bytes)


def _sizes(tensor_size: ArrayLike) -> Dims:
    """LiteRT casts them, so the floats of a script's arithmetic will do."""
    try:
        sizes = np.array(tensor_size, np.int32).tolist()
    except (OverflowError, TypeError, ValueError):
        sizes = tensor_size
    return integers("tensor_size", sizes, least=0)


def _checked(tensor: TfliteTensor, value: ArrayLike) -> Array:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"tensor {tensor.index} ({tensor.name!r}) needs an array: {error}") from None
    if tensor.dtype == object and array.dtype.kind in "OSU":
        return as_strings(value)
    if array.dtype.newbyteorder("=") != tensor.dtype:
        raise ArgumentError(
            f"tensor {tensor.index} ({tensor.name!r}) must be {tensor.dtype}, not {array.dtype}"
        )
    return array
