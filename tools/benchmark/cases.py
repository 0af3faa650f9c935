"""A file with the inputs to time it on, and how near two answers for it must be."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

import litewebnn as lw
from benchmark import adapting
from benchmark.helpers import oracle, schema
from benchmark.results import Fault
from litewebnn.graph import Array

Answer = Sequence[bytes]
"""The outputs of a case's last call, in our order, without those that are carried."""

_NARROW = {getattr(schema.TensorType, name) for name in ("INT4", "INT8", "UINT8", "INT16")}


class Disagreement(Fault):
    """Two answers are far apart."""


class Call(NamedTuple):
    signature: str | None
    inputs: dict[str, Array]


@dataclass(frozen=True)
class Case:
    """A run makes each of `calls`. The `carried` outputs stay in the library, as the next call's inputs."""

    data: bytes
    calls: Sequence[Call]
    carried: Sequence[str] = ()
    note: str = ""
    twin: bytes = b""
    """The file for LiteRT.js, if it can't run `data`. It takes and gives the same bytes."""

    @classmethod
    def of(cls, data: bytes, inputs: Sequence[Array], note: str = "") -> Self:
        """One call of the last signature, or of the main graph if there is none."""
        model = lw.load(data)
        signature = next(reversed(model.signatures), None)
        program = model.program(signature)
        call = Call(signature, {info.name: x for info, x in zip(program.inputs, inputs, strict=True)})
        if any(info.dtype == np.int8 for info in (*program.inputs, *program.outputs)):
            # A QUANTIZE would take LiteRT.js longer than most operators. This is a plain copy.
            return cls(data, [call], note=note, twin=adapting.with_ends(data, "int8", "uint8", "BITCAST"))
        return cls(data, [call], note=note)

    def outputs(self) -> list[lw.TensorInfo]:
        ends = lw.load(self.data).program(self.calls[-1].signature).outputs
        return [info for info in ends if info.name not in self.carried]

    def native(self, kernels: str) -> Callable[[], Answer]:
        """A run in native LiteRT."""
        litert, names = oracle.LiteRt(self.data, kernels), [info.name for info in self.outputs()]
        details = litert.details(self.calls[0].signature)[0] if self.carried else {}
        held = {name: np.zeros(details[name]["shape"], details[name]["dtype"]) for name in self.carried}

        def run() -> Answer:
            for signature, inputs in self.calls:
                if signature is None:
                    return [y.tobytes() for y in litert.run([*inputs.values()])]
                results: Mapping[str, Array] = litert.call(signature, inputs | held)
                held.update((name, results[name]) for name in self.carried)
            return [results[name].tobytes() for name in names]

        return run

    def check(self, answer: Answer, expected: Answer) -> None:
        """Hold an answer to another by the tests' rule for a whole model."""
        infos = self.outputs()
        try:
            ours, theirs = (_arrays(each, infos) for each in (answer, expected))
            if not self._is_quantized():
                oracle.assert_close(ours, theirs, oracle.FLOAT_MODEL)
                return
            zeros = [info.quantization and info.quantization.zero_point for info in infos]
            with suppress(AssertionError):  # only then is LiteRT's own spread worth a run of its slow kernels
                oracle.assert_quantized_close(ours, theirs, theirs, zeros)
                return
            oracle.assert_quantized_close(ours, theirs, _arrays(self.native("ref")(), infos), zeros)
        except (AssertionError, ValueError) as error:
            raise Disagreement(f"the answers are far apart: {' '.join(str(error).split()):.300}") from None

    def _is_quantized(self) -> bool:
        model = schema.Model.GetRootAs(self.data)
        graphs = map(model.Subgraphs, range(model.SubgraphsLength()))
        return any(
            graph.Tensors(i).Type() in _NARROW for graph in graphs for i in range(graph.TensorsLength())
        )


def _arrays(answer: Answer, infos: Sequence[lw.TensorInfo]) -> list[Array]:
    return [np.frombuffer(data, info.dtype) for data, info in zip(answer, infos, strict=True)]
