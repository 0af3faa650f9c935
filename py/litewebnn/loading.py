"""Loads a model from a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from litewebnn import limits
from litewebnn.browser import downloads
from litewebnn.errors import ArgumentError, LiteRtError, UnsupportedError, located
from litewebnn.files import AnyPath, BytesLike, read_bytes
from litewebnn.graph.options import integers
from litewebnn.io import folders, ranges
from litewebnn.io.archives import Unpacker
from litewebnn.model import Model
from litewebnn.onnx.source import OnnxSource
from litewebnn.source import Source
from litewebnn.tflite import bundle
from litewebnn.tflite.bundle import is_bundle as is_bundle
from litewebnn.tflite.source import LiteRtSource

FORMATS: list[type[Source]] = [OnnxSource, LiteRtSource]
"""The first that recognizes a file reads it."""

Shapes = Mapping[str, Sequence[int]]


def load(source: AnyPath | BytesLike, *, shapes: Shapes | None = None) -> Model:
    """The model in a .tflite or an .onnx file, given its path or its bytes. The whole file is checked at once.

    A path may also be a folder as the Hugging Face hub has it. `shapes` fixes the free dimensions of the inputs that it
    names. Of a .litertlm file it is the language model, with the tokenizer and the rest in its `files`. A signature is
    traced when it is first used. One that needs what litewebnn lacks is refused only when it is compiled, if another
    one can run.
    """
    if isinstance(source, BytesLike):
        return model_of(source_in(source), shapes)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"load takes a path or bytes, not {type(source).__name__}")
    file = ModelFile.at(source)
    with located(file.name):
        return model_of(file.source(), shapes)


async def fetch(url: str, *, shapes: Shapes | None = None) -> Model:
    """The model at `url`, with any files of weights beside it. It works in a browser only."""
    data, fetched = await downloads.download(url), [url]
    try:
        with located(url):
            source, weights = source_in(data), {}
            for name in source.missing:
                fetched.append(downloads.beside(url, folders.checked_name(name)))
                weights[name] = await downloads.download(fetched[-1])
            source.supply(weights)
            return model_of(source, shapes)
    except LiteRtError as error:
        for each in () if isinstance(error, UnsupportedError) else fetched:
            await downloads.forget(each)  # a download with no stated length may have been cut short unnoticed
        raise


class ModelFile(NamedTuple):
    """A model's or a bundle's bytes, with the path that they were read from, and the folder if that was named."""

    data: bytes
    path: Path | None = None
    folder: Path | None = None
    given: Mapping[str, bytes] = {}
    """The files that came with bytes that have no path, by name."""

    @classmethod
    def at(cls, given: AnyPath) -> Self:
        folder = Path(given) if os.path.isdir(given) else None  # noqa: PTH112 (pathlib takes "" for a folder)
        path = folders.model_in_folder(folder) if folder else given
        return cls(read_bytes(path), Path(path), folder)

    @property
    def name(self) -> str:
        return str(self.path)

    def source(self, unpacker: Unpacker | None = None) -> Source:
        """The model, with the files beside it."""
        source = source_in(self.data, unpacker)
        if self.given:
            weights = {
                name: self.given[base] for name in source.missing if (base := Path(name).name) in self.given
            }
            source.supply(
                weights, {name: data for name, data in self.given.items() if name.endswith(".json")}
            )
        elif self.path and not source.is_tflite:
            source.supply(
                folders.weights_for(self.path, source.missing), folders.settings_for(self.path, self.folder)
            )
        return source

    def whole(self) -> bytes:
        """Bytes that give the same model with no file beside them."""
        with located(self.name):
            return bytes(self.source().data) if OnnxSource.recognizes(self.data) else self.data

    def models(self, shapes: Shapes | None = None) -> tuple[tuple[Model, ...], dict[str, bytes]]:
        """The model, or the models in a bundle, largest first; and the files that are packed with the first."""
        unpacker, models = Unpacker(len(self.data)), []
        if not is_bundle(self.data):
            return (model := model_of(self.source(unpacker), shapes),), model.files
        if shapes:
            raise ArgumentError("the models of a bundle keep their own shapes")
        members, files = bundle.read(self.data, unpacker)
        for name, member in members.items():
            with located(name):
                models.append(model_of(source_in(member, unpacker)))
        return tuple(models), models[0].files | files


@limits.within_memory("load the model")
@limits.uncollected
def source_in(file: BytesLike, unpacker: Unpacker | None = None) -> Source:
    # The weights are views of `data`, so what the caller could still change is copied.
    is_frozen = isinstance(file, memoryview) and isinstance(file.obj, bytes) and file.strides == (1,)
    data = memoryview(file) if is_frozen else bytes(file)
    return next(each for each in FORMATS if each.recognizes(data))(data, unpacker or Unpacker(len(data)))


@limits.within_memory("load the model")
def model_of(source: Source, shapes: Shapes | None = None) -> Model:
    if not isinstance(shapes, Mapping | None):
        raise ArgumentError(f"shapes must have a shape for each name of an input, not {shapes!r:.60}")
    fixed = {
        name: integers(f"the shape of {name!r}", shape, least=0) for name, shape in (shapes or {}).items()
    }
    for shape in fixed.values():
        limits.check_shape(shape)
    main, signatures = source.programs(fixed)
    names = [*dict.fromkeys(info.name for program in (main, *signatures.values()) for info in program.inputs)]
    if unknown := [name for name in fixed if name not in names]:
        raise ArgumentError(f"the model has no input {unknown[0]!r}; its inputs are {names}")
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
