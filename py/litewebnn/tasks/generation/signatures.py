"""A language model as programs from tokens to the next id, and the rules for running them. An export has the same."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.rewrite import substituted
from litewebnn.io.resident import zeros
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.carry import Carried, carrying
from litewebnn.runtime.program import Fixed, Key, Program, Stage
from litewebnn.tasks.generation import feeds, sampling
from litewebnn.tasks.generation.recurrent import padding_ids
from litewebnn.tasks.ports import is_language_model

_PREFILL_GAIN = 4
"""About how many tokens a prefill reads in the time that one is decoded."""
_LOGITS = Carried("logits")
"""The latest logits stay on their device, where the sampler finds them."""


class Rules(NamedTuple):
    """What the loop around the programs has to know."""

    context: int
    """How many tokens the cache holds."""
    vocabulary: int
    recurrent: Sequence[str]
    """The tensors of the cache that can't be rewound."""
    padding: Sequence[int]
    """The ids that a prefill takes for padding, from the least up."""
    lengths: Sequence[int]
    """The length of the program that soonest reads 1, 2, 3… tokens. The last is for any more."""
    unpadded_lengths: Sequence[int]
    """The same, among the programs that those tokens fill."""
    truncate_above: float = 0.6
    """The share of the context above which a chat is truncated."""
    truncate_to: float = 0.5
    """The share that it is then cut down to."""


class Signatures:
    """Those of a model's signatures that take only text. None is traced before it has to be."""

    def __init__(self, model: Model):
        if not is_language_model(model):
            raise UnsupportedError(
                "a language model has a signature 'decode' that takes 'tokens' and 'input_pos'"
            )
        decode = model.signatures["decode"]
        inputs, outputs = ({info.name: info for info in ends} for ends in (decode.inputs, decode.outputs))
        self._cache = {name: name for name in inputs if name in outputs and name not in feeds.NAMES}
        self._layout = layout = feeds.Layout.of(inputs, model.files)
        if self._length(decode) != 1 or "logits" not in outputs:
            raise UnsupportedError(
                "'decode' must take one token as 'tokens', with 'input_pos', a cache and perhaps masks and a "
                "'param_tensor', and give 'logits'. This one takes "
                f"{[name for name in inputs if name not in self._cache]}"
            )
        names = [name for name in model.signatures if name.startswith("prefill")] + ["decode"]
        self.names = {length: name for name in names if (length := self._length(model.signatures[name]))}
        """The signatures, by the number of tokens that each takes."""
        self._model = model
        self._logits = TensorType((math.prod(outputs["logits"].shape),), np.dtype(np.float32))

        recurrent = [name for name in self._cache if not layout.can_rewind(inputs[name])]
        prefills = [model.signatures[name] for length, name in self.names.items() if length > 1]
        padding = sorted({id for each in prefills for id in padding_ids(each)}) if recurrent else []
        # A ring buffer is written only as far as `param_tensor` says.
        are_rings = all(layout.is_ring(inputs[name]) for name in recurrent) and "param_tensor" in inputs
        can_pad = not recurrent or len(padding) == 1 or are_rings
        unpadded = self._quickest(can_pad=False)
        lengths = self._quickest(can_pad=True) if can_pad else unpadded
        self.rules = Rules(layout.context, self._logits.shape[0], recurrent, padding, lengths, unpadded)

    def _length(self, signature: Program) -> int:
        """How many tokens a signature takes; 0 if it needs more than text, such as a picture."""
        inputs, layout = {info.name: info for info in signature.inputs}, self._layout
        length = math.prod(inputs["tokens"].shape) if "tokens" in inputs else 0
        is_plain = all(name in self._cache or layout.can_feed(inputs[name], length) for name in inputs)
        return length if is_plain and length <= layout.context and self._cache.keys() <= inputs.keys() else 0

    def _quickest(self, can_pad: bool) -> list[int]:
        def best(count: int) -> int:
            lengths = (length for length in self.names if can_pad or length <= count)
            return min(lengths, key=lambda length: math.ceil(count / length) * (length - 1 + _PREFILL_GAIN))

        return [*map(best, range(1, max(self.names) + 1))]

    @limits.uncollected
    def reader(self, length: int) -> Program:
        """The program that reads so many `tokens` into the cache, as `Layout.feeds` takes them.

        That for one token gives the `id` that greedy decoding would write next.
        """
        own = carrying(self._model.signatures[self.names[length]], self._cache)
        if not (stage := own.whole()):
            why = own.refusal or "its shapes depend on values, or change as it runs"
            raise UnsupportedError(f"can't run the signature {self.names[length]!r}: {why}")
        taken = {info.name: x for info, x in zip(own.inputs, stage.graph.inputs)}
        inputs = {}
        for name, shape in {"tokens": (1, length), "input_pos": (length,), "end": (1,)}.items():
            # A graph that gets only its own inputs needn't be copied, which would delay the first token.
            type = TensorType(shape, np.dtype(np.int32))
            inputs[name] = taken[name] if name in taken and taken[name].type == type else Operand(*type)
        made = self._layout.feeds(own.inputs, *inputs.values())
        fed = {old: new for old, new in zip(taken.values(), made) if new is not old}
        outputs = substituted(stage.graph, fed) if fed else stage.graph.outputs
        written, variables, results = (
            dict(zip(stage.writes, outputs[len(stage.results) :])),
            own.variables,
            {},
        )
        if length == 1:
            info, y = next((info, y) for info, y in zip(own.outputs, outputs) if info.name == "logits")
            real = info.quantization.dequantize(y) if info.quantization else ops.cast_to(y, "float32")
            written[_LOGITS] = ops.reshape_to(real, self._logits.shape)
            results["id"] = sampling.greedy(written[_LOGITS])
            variables = {**variables, _LOGITS: zeros(self._logits)}
        read = dict(zip(stage.reads, stage.graph.inputs[len(taken) :]))
        return with_state(inputs, results, read, written, variables)

    def sampler(self) -> Program:
        """The program that draws an `id` by the latest logits.

        It takes what `Sampling.inputs` gives, then the penalty, and the ids so far, repeated to fill the context.
        """
        logits = Operand(*self._logits)
        draw = {"settings": Operand((3,), logits.dtype), "counter": Operand((2,), np.dtype(np.uint32))}
        past = {
            "penalty": Operand((1,), logits.dtype),
            "seen": Operand((self.rules.context,), np.dtype(np.int32)),
        }
        results = {"id": sampling.sampled(sampling.penalized(logits, **past), **draw)}
        return with_state(draw | past, results, {_LOGITS: logits}, {}, {_LOGITS: zeros(self._logits)})


def with_state(
    inputs: Mapping[str, Operand],
    outputs: Mapping[str, Operand],
    read: Mapping[Key, Operand],
    written: Mapping[Key, Operand],
    variables: Mapping[Key, Array],
) -> Program:
    """The program of one graph that also reads and writes variables, whose first values are `variables`."""
    graph = Graph([*inputs.values(), *read.values()], [*outputs.values(), *written.values()])
    taken, given = (
        [TensorInfo(name, *x.type, x.shape) for name, x in ends.items()] for ends in (inputs, outputs)
    )
    return Program((*taken,), (*given,), Fixed(Stage(graph, [*read], [*written])), variables)
