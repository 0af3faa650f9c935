"""Loads a model from a .tflite file."""

import os
from typing import NoReturn

from litewebnn import limits
from litewebnn.browser import downloads
from litewebnn.errors import ArgumentError, LiteRtError, UnsupportedError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Graph
from litewebnn.io import ranges
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.program import Program
from litewebnn.tflite import litertlm, metadata, reader
from litewebnn.tflite.details import stated_dtype
from litewebnn.tflite.file import Signature, Tensor
from litewebnn.tflite.importer import Stage
from litewebnn.tflite.program import initial_state, make_program


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Model:
    """The model in a .tflite file, given its path or its bytes. The whole file is checked at once.

    Of a .litertlm file it is the language model, with the tokenizer and the rest in its `files`.
    A signature that needs what litewebnn lacks is refused only when it is compiled, if another one can run.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return model_in(source)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"load takes a path or bytes, not {type(source).__name__}")
    data = read_bytes(source)
    with located(os.fspath(source)):
        return model_in(data)


async def fetch(url: str) -> Model:
    """The model at `url`. It works in a browser only."""
    data = await downloads.download(url)
    try:
        with located(url):
            return model_in(data)
    except LiteRtError as error:
        if not isinstance(error, UnsupportedError):
            await downloads.forget(url)  # a download with no stated length may have been cut short unnoticed
        raise


@limits.within_memory("load the model")
def model_in(source: bytes | bytearray | memoryview, unpacker: Unpacker | None = None) -> Model:
    """The model in a file's bytes. One that came out of a bundle shares that bundle's `unpacker`."""
    # The weights are views of `data`, so what the caller could still change is copied.
    is_frozen = isinstance(source, memoryview) and isinstance(source.obj, bytes) and source.strides == (1,)
    data = memoryview(source) if is_frozen else bytes(source)
    unpacker = unpacker or Unpacker(len(data))
    if data[: len(litertlm.MAGIC)] == litertlm.MAGIC:
        files = litertlm.unpack(data, unpacker)
        model = files.pop(litertlm.MODEL)
        return _tflite(model, {name: bytes(file) for name, file in files.items()}, unpacker)
    return _tflite(data, {}, unpacker)


def _tflite(data: Bytes, beside: dict[str, bytes], unpacker: Unpacker) -> Model:
    file = reader.read(data)
    state = initial_state(file)
    notes, files = metadata.read(file, data, unpacker)
    refusals: list[str] = []
    traced: dict[int, Stage] = {}

    def program(signature: Signature) -> Program:
        try:
            return make_program(signature, state, notes, traced=traced)
        except UnsupportedError as error:
            refusals.append(str(error))
            return _refusing(signature, str(error))

    main, signatures = program(file.main), {name: program(entry) for name, entry in file.signatures.items()}
    if len(refusals) > len(signatures):
        raise UnsupportedError("; ".join(dict.fromkeys(refusals)))
    return Model(main, signatures, files | beside, data)


@limits.within_memory("load the model")
def in_floats(model: Model) -> Model:
    """A loaded model with the real values of its quantized tensors, inputs and outputs too."""
    if model.file is None:
        return model
    from litewebnn.tflite import floats  # only training needs it

    file = reader.read(model.file)
    if not any(tensor.quantization for tensor in file.tensors[0]):
        return model
    program = make_program(floats.in_floats(file.main), {}, {})
    inputs = (
        new._replace(normalization=ranges.of_reals(old)) for new, old in zip(program.inputs, model.inputs)
    )
    outputs = (new._replace(labels=old.labels) for new, old in zip(program.outputs, model.outputs))
    return Model(program._replace(inputs=tuple(inputs), outputs=tuple(outputs)), files=model.files)


def _refusing(signature: Signature, reason: str) -> Program:
    """A program that has the inputs and outputs that the file states, and can't be started."""

    def info(name: str, tensor: Tensor) -> TensorInfo:
        return TensorInfo(
            name, tensor.shape, stated_dtype(tensor), tensor.shape_signature, tensor.quantization
        )

    async def start(*_: object) -> NoReturn:
        raise UnsupportedError(reason)

    inputs = tuple(map(info, signature.inputs, signature.subgraph.inputs))
    outputs = tuple(map(info, signature.outputs, signature.subgraph.outputs))
    return Program(inputs, outputs, Graph([], []), start, is_whole=False, refusal=reason)
