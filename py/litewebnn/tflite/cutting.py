"""Cuts a file's model short."""

from litewebnn.io.archives import Unpacker
from litewebnn.tflite import metadata, reader, writer
from litewebnn.tflite.importer import make_program


def up_to(data: bytes, tensor: str, output: str) -> bytes:
    """The file, with int8 weights, of a model as far as the first tensor whose name starts with `tensor`."""
    file = reader.read(data)
    last = next(each for each in file.main.subgraph.inner() if each.name.startswith(tensor))
    signature = file.main.giving([last])._replace(outputs=[output])
    notes, _ = metadata.read(file, data, Unpacker(len(data)))
    return writer.write(make_program(signature, {}, notes), {}, {}, "int8")
