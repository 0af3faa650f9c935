"""An ONNX file as a `Source`. A page that loads none imports no more of the format than this."""

from collections import Counter
from collections.abc import Mapping

from litewebnn.errors import FileError
from litewebnn.graph import Dims
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.runtime.program import Program
from litewebnn.source import InnerTensors, Source


class OnnxSource(Source):
    runtime = "onnxruntime"

    def __init__(self, data: Bytes, unpacker: Unpacker):
        from litewebnn.onnx import notes, reader

        self._data, self._file = data, reader.read(data)
        self._weights: Mapping[str, bytes] = {}
        self._settings: Mapping[str, bytes] = {}
        self.files, self.missing = notes.packed_files(self._file.metadata), self._file.weight_files

    @staticmethod
    def recognizes(data: Bytes) -> bool:
        """It starts with the field of its IR version."""
        return data[:1] == b"\x08" and data[4:8] != b"TFL3"

    @property
    def data(self) -> Bytes:
        """One valid ONNX file, into which whatever lay beside the model has been copied."""
        from litewebnn.onnx.inlining import self_contained

        return self_contained(self._data, self._weights, self._settings)

    def supply(self, weights: Mapping[str, bytes], settings: Mapping[str, bytes] = {}) -> None:
        from litewebnn.onnx import reader

        self._file = reader.read(self._data, weights) if weights else self._file
        self._weights, self._settings, self.files = weights, settings, {**self.files, **settings}
        self.missing = [name for name in self.missing if name not in weights]

    def programs(self, shapes: Mapping[str, Dims] = {}) -> tuple[Program, Mapping[str, Program]]:
        from litewebnn.onnx import importer, notes

        if self.missing:
            raise FileError(f"its weights are in {', '.join(self.missing)}, which must come with it")
        ends = notes.annotated(*importer.described(self._file, shapes), self.files)
        return importer.program(self._file, self._file.graph, *ends).at_shapes(shapes), {}

    def operators(self, signature: str | None) -> Counter[str]:
        return self._file.counts

    def inner_tensors(self, signature: str | None) -> InnerTensors:
        from litewebnn.onnx.probing import OperatorResults

        return OperatorResults(self, self._file)
