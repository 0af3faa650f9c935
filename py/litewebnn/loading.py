"""Loads a model from a file."""

import os
from dataclasses import replace

from litewebnn import limits
from litewebnn.browser import downloads
from litewebnn.errors import ArgumentError, LiteRtError, UnsupportedError, located
from litewebnn.files import read_bytes
from litewebnn.io import ranges
from litewebnn.io.archives import Unpacker
from litewebnn.model import Model
from litewebnn.source import Source
from litewebnn.tflite import bundle
from litewebnn.tflite.bundle import is_bundle as is_bundle
from litewebnn.tflite.source import LiteRtSource

FORMATS: list[type[Source]] = [LiteRtSource]
"""The first that recognizes a file reads it."""


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Model:
    """The model in a .tflite file, given its path or its bytes. The whole file is checked at once.

    Of a .litertlm file it is the language model, with the tokenizer and the rest in its `files`.
    A signature is traced when it is first used. One that needs what litewebnn lacks is refused only when it is
    compiled, if another one can run.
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


def models_in(data: bytes) -> tuple[tuple[Model, ...], dict[str, bytes]]:
    """The model in a file, or the models in a bundle, largest first; and the files that are packed with the first."""
    unpacker, models = Unpacker(len(data)), []
    if not is_bundle(data):
        return (model := model_in(data, unpacker),), model.files
    members, files = bundle.read(data, unpacker)
    for name, member in members.items():
        with located(name):
            models.append(model_in(member, unpacker))
    return tuple(models), models[0].files | files


def model_in(file: bytes | bytearray | memoryview, unpacker: Unpacker | None = None) -> Model:
    """The model in a file's bytes. One that came out of a bundle shares that bundle's `unpacker`."""
    return model_of(source_in(file, unpacker))


@limits.within_memory("load the model")
@limits.uncollected
def source_in(file: bytes | bytearray | memoryview, unpacker: Unpacker | None = None) -> Source:
    # The weights are views of `data`, so what the caller could still change is copied.
    is_frozen = isinstance(file, memoryview) and isinstance(file.obj, bytes) and file.strides == (1,)
    data = memoryview(file) if is_frozen else bytes(file)
    return next(each for each in FORMATS if each.recognizes(data))(data, unpacker or Unpacker(len(data)))


@limits.within_memory("load the model")
def model_of(source: Source) -> Model:
    main, signatures = source.programs()
    if all(program.refusal for program in (main, *signatures.values())):
        refusals = dict.fromkeys(str(program.refusal) for program in (main, *signatures.values()))
        raise UnsupportedError("; ".join(refusals))
    return Model(main, signatures, source.files, source)


@limits.within_memory("load the model")
def in_floats(model: Model) -> Model:
    """A loaded model with the real values of its quantized tensors, inputs and outputs too."""
    if not (program := model.source and model.source.in_floats()):
        return model
    inputs = (
        new._replace(normalization=ranges.of_reals(old)) for new, old in zip(program.inputs, model.inputs)
    )
    outputs = (new._replace(labels=old.labels) for new, old in zip(program.outputs, model.outputs))
    return Model(replace(program, inputs=tuple(inputs), stated_outputs=tuple(outputs)), files=model.files)
