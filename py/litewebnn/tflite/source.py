"""A .tflite file, or the language model of a .litertlm file, as a `Source`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from litewebnn.graph import Dims
from litewebnn.graph.outline import Outline
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.runtime.program import Program
from litewebnn.source import Anchors, InnerTensors, Source
from litewebnn.tflite import importer, litertlm, metadata, reader, task_clues
from litewebnn.tflite.converters import converter_of
from litewebnn.tflite.file import Signature


class LiteRtSource(Source):
    """A page imports what only commands and training need when they ask for it."""

    is_tflite = True

    def __init__(self, data: Bytes, unpacker: Unpacker):
        beside = litertlm.unpack(data, unpacker) if data[: len(litertlm.MAGIC)] == litertlm.MAGIC else {}
        self._data = beside.pop(litertlm.MODEL) if beside else data
        self._file = reader.read(self.data)
        self._notes, packed = metadata.read(self._file, self.data, unpacker)
        self.files = packed | {name: bytes(file) for name, file in beside.items()}

    @staticmethod
    def recognizes(data: Bytes) -> bool:
        """Any file at all, since the reader's errors say what other files are."""
        return True

    def programs(self, shapes: Mapping[str, Dims] = {}) -> tuple[Program, Mapping[str, Program]]:
        main, signatures = importer.programs(self._file, self._notes)
        self.is_tflite = not shapes
        return main.at_shapes(shapes), {
            name: program.at_shapes(shapes) for name, program in signatures.items()
        }

    def _signature(self, name: str | None) -> Signature:
        return self._file.main if name is None else self._file.signatures[name]

    def operators(self, signature: str | None) -> Counter[str]:
        if signature is None:
            return Counter(
                operator.kind for subgraph in self._file.subgraphs for operator in subgraph.operators
            )
        return Counter(operator.kind for operator in self._signature(signature).subgraph.reachable())

    def registered_operators(self, signature: str | None) -> list[str]:
        operators = self._signature(signature).subgraph.reachable()
        return [op.kind for op in operators if (converter := converter_of(op)) and converter.is_registered]

    def outline(self, signature: str | None, program: Program) -> Outline:
        from litewebnn.tflite.outline import outline

        return outline(self._signature(signature), program.outputs)

    def in_floats(self) -> Program | None:
        from litewebnn.tflite import floats

        if not any(tensor.quantization for tensor in self._file.tensors[0]):
            return None
        return importer.make_program(floats.in_floats(self._file.main), {}, {})

    def inner_tensors(self, signature: str | None) -> InnerTensors:
        from litewebnn.tflite.probing import OperatorResults

        return OperatorResults(self.data, self._file, signature)

    def last_operator(self, outputs: Sequence[str], index: int) -> str | None:
        return task_clues.last_operator(self._file, outputs, index)

    def anchors(self) -> Callable[[], Anchors] | None:
        return partial(task_clues.anchors, self._file) if task_clues.has_anchors(self._file) else None

    def detector_classes(self) -> int | None:
        return task_clues.detector_classes(self._file)

    def word_delimiter(self) -> str | None:
        return task_clues.word_delimiter(self._file)
