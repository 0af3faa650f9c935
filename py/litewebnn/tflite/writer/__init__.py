"""Writes .tflite files: `lower` turns a graph into LiteRT's `builtins` by the `encoders`, and `tables` lists them."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ArgumentError, UnsupportedError, located
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import Replacement, rewrite, rule_for, substituted
from litewebnn.io.options import spelled
from litewebnn.runtime.program import Program
from litewebnn.tflite.flatbuffer import MODEL
from litewebnn.tflite.writer import metadata, tables
from litewebnn.tflite.writer.amending import amended as amended
from litewebnn.tflite.writer.batches import with_free_batch
from litewebnn.tflite.writer.lower import lower
from litewebnn.tflite.writer.narrowing import Width

_USUAL_SIGNATURE = "serving_default"


@located("can't write the model as .tflite")
@limits.within_memory("write the model")
def write(
    main: Program,
    signatures: Mapping[str, Program],
    files: Mapping[str, bytes],
    weights: Width | None,
    free_batch: bool = False,
) -> bytes:
    """A signature that is a graph of the file with other names leads into that. With none, the main graph gets one."""
    if weights not in (None, *get_args(Width)):
        raise ArgumentError(f'weights must be "int8", "float16" or "float32", not {weights!r:.60}')
    programs, names, entries = [main], ["main"], []
    for name, program in (signatures or {_USUAL_SIGNATURE: main}).items():
        number = next((i for i, each in enumerate(programs) if _has_all_of(each, program)), len(programs))
        if number == len(programs):
            programs.append(program)
            names.append(name)
        entries.append(_signature(name, program, number, programs[number].graph))
    subgraphs = [_lowered(name, program, weights, free_batch) for name, program in zip(names, programs)]
    described, packed = metadata.describe(subgraphs[0].inputs, subgraphs[0].outputs, files)
    return metadata.with_archive(
        MODEL.encode(tables.model(subgraphs, entries, described), "Model", b"TFL3"), packed
    )


def _has_all_of(program: Program, other: Program) -> bool:
    """Whether a run of `program` takes just the inputs of `other`, and gives all its outputs."""
    if not (program.is_whole and other.is_whole):
        return program is other
    own, others = program.graph, other.graph
    return {*own.inputs} == {*others.inputs} and {*own.outputs} >= {*others.outputs}


def _signature(name: str, program: Program, subgraph: int, graph: Graph) -> tables.Signature:
    inputs = {info.name: graph.inputs.index(x) for info, x in zip(program.inputs, program.graph.inputs)}
    outputs = {info.name: graph.outputs.index(y) for info, y in zip(program.outputs, program.graph.outputs)}
    return tables.Signature(name, subgraph, inputs, outputs)


def _lowered(name: str, program: Program, weights: Width | None, free_batch: bool) -> tables.Subgraph:
    if not program.is_whole:
        raise UnsupportedError(_why_not(program))
    graph, to_builtins = rewrite(_in_stated_types(program), _table_in_floats), partial(lower, weights=weights)
    graph, free_shapes = with_free_batch(graph, to_builtins) if free_batch else (to_builtins(graph), {})
    return tables.Subgraph(name, graph, program.inputs, program.outputs, free_shapes)


def _why_not(program: Program) -> str:
    if not program.first:
        free = ", ".join(str(info) for info in program.inputs if -1 in info.shape_signature)
        return f"it doesn't run with 1 for each free dimension of {free}: pass sizes as {spelled('shapes')}"
    if program.first.then and program.first.then.kind == "ask":
        return "its shapes depend on values"
    return "it has control flow or state, which its graph doesn't hold"


def _in_stated_types(program: Program) -> Graph:
    """The graph between the data types that the model states, where it carries them in others."""
    graph = program.graph
    inputs = [Operand(x.shape, info.dtype) for x, info in zip(graph.inputs, program.inputs)]
    results = substituted(graph, {old: ops.cast_to(new, old.dtype) for old, new in zip(graph.inputs, inputs)})
    return Graph(inputs, [ops.cast_to(y, info.dtype) for y, info in zip(results, program.outputs)])


@rule_for(ops.dequantize_linear)
def _table_in_floats(node: Node) -> Replacement:
    """Rows of a quantized table are looked up in its real values, which `narrowing.py` can store in 8 bits again."""
    rows = node.input.made_by(ops.gather)
    if not rows or not rows.input.is_constant:
        return None

    def of_the_table(x: Operand) -> Operand | None:
        if (
            (own := x.made_by(ops.gather))
            and own.inputs[1:] == rows.inputs[1:]
            and own["axis"] == rows["axis"]
        ):
            return own.input
        values = np.unique(x.evaluate()) if x.is_constant else np.empty(0)
        return x.like(values[0]) if len(values) == 1 else None

    scale, zero_point = map(of_the_table, node.inputs[1:])
    if not scale or not zero_point:
        return None
    real = (ops.cast(rows.input, scale.dtype) - ops.cast(zero_point, scale.dtype)) * scale
    return rows.again(input=real) if {*scale.shape[1:], *zero_point.shape[1:]} <= {1} else None
