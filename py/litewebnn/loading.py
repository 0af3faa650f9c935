"""Loads a model from a .tflite file."""

import os

from litewebnn import browser, limits
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.model import Model
from litewebnn.tflite import metadata, reader, support
from litewebnn.tflite.program import initial_state, make_program


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Model:
    """The model in a .tflite file, given its path or its bytes. The whole file is checked at once."""
    if isinstance(source, bytes | bytearray | memoryview):
        return _model(source)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"load takes a path or bytes, not {type(source).__name__}")
    data = read_bytes(source)
    with located(os.fspath(source)):
        return _model(data)


async def fetch(url: str) -> Model:
    """The model at `url`. It works in a browser only."""
    data = await browser.download(url)
    with located(url):
        return _model(data)


@limits.within_memory("load the model")
def _model(source: bytes | bytearray | memoryview) -> Model:
    data = bytes(source)
    file = reader.read(data)
    support.check(file)
    state = initial_state(file)
    notes, files = metadata.read(file, data)
    signatures = {name: make_program(signature, state, notes) for name, signature in file.signatures.items()}
    return Model(make_program(file.main, state, notes), signatures, files, data)
