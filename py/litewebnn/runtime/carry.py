"""Outputs that are the next run's inputs."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from litewebnn.errors import ArgumentError, DTypeError, ShapeError
from litewebnn.graph import Array, TensorType
from litewebnn.io.resident import Resident, Value, zeros
from litewebnn.io.tensors import TensorInfo, fits
from litewebnn.runtime.program import Program, Run, State


def carrying(program: Program, carry: Mapping[str, str], run: Run, state: State) -> Run:
    """A run that neither takes nor gives the carried tensors. They are in `state`, under their inputs' names."""
    targets = {*carry.values()}
    fed = {info.name: info for info in program.inputs if info.name in targets}
    for name, info in fed.items():
        if (dtype := state.carried_types.get(name, info.dtype)) != info.dtype:
            raise DTypeError(f"can't carry to the input {info}: the state carries {dtype} under that name")
    state.carried_types.update((name, info.dtype) for name, info in fed.items())
    given = [place for place, info in enumerate(program.outputs) if info.name not in carry]
    carried = {place: carry[info.name] for place, info in enumerate(program.outputs) if info.name in carry}

    async def carrying_run(
        values: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
    ) -> list[Value]:
        before, others = state.carried, iter(values)
        held = {
            name: _checked(info, before[name]) if name in before else start(info)
            for name, info in fed.items()
        }
        inputs = [held[info.name] if info.name in held else next(others) for info in program.inputs]
        results = await run(inputs, {*carried, *(given[place] for place in keep)}, state.spare(held.values()))
        before.update((name, results[place]) for place, name in carried.items())
        return [results[place] for place in given]

    return carrying_run


def check(program: Program, carry: object) -> None:
    if not isinstance(carry, Mapping) or not all(
        isinstance(name, str) for pair in carry.items() for name in pair
    ):
        raise ArgumentError(
            f"carry must be a dict from the names of outputs to those of inputs, not {carry!r:.60}"
        )
    inputs, outputs = ({info.name: info for info in ends} for ends in (program.inputs, program.outputs))
    counts = Counter(carry.values())
    for output, input in carry.items():
        for role, name, ends in ("output", output, outputs), ("input", input, inputs):
            if name not in ends:
                raise ArgumentError(
                    f"can't carry {name!r}: the model has no such {role}; it has {list(ends)}"
                )
        if counts[input] > 1:
            raise ArgumentError(f"more than one output is carried to the input {input!r}")
        source, target = outputs[output], inputs[input]
        mismatch = f"can't carry the output {source} to the input {target}"
        if source.dtype != target.dtype:
            raise DTypeError(mismatch)
        if -1 not in source.shape_signature and not fits(target, source.shape):
            raise ShapeError(mismatch)


def start(info: TensorInfo) -> Array:
    """Zeros; if the input is quantized, the integers that stand for them."""
    if info.dtype == object:
        return np.full(info.shape, b"", object)
    return (
        info.quantize(np.zeros(info.shape))
        if info.quantization
        else zeros(TensorType(info.shape, info.dtype))
    )


def _checked(info: TensorInfo, value: Value) -> Value:
    if value.shape != info.shape and not fits(info, value.shape):
        raise ShapeError(f"the input {info} can't take the {list(value.shape)} that was carried to it")
    return value
