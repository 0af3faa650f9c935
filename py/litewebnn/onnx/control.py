"""Spells If, Loop and Scan as the runtime's "if" and "while", whose graphs take all that they read as inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from litewebnn.errors import LiteRtError
from litewebnn.graph import constant
from litewebnn.onnx.file import OnnxGraph, OnnxOperator, OnnxTensor
from litewebnn.runtime.subgraph import Control

CONTROL_FLOW: Mapping[str, Control] = {"If": "if", "Loop": "while", "Loop's first iteration": "call"}

_ZERO, _ONE, _ENDLESS = (OnnxTensor("", "INT64", constant(n, "int64")) for n in (0, 1, 2**31 - 1))
_TRUE = OnnxTensor("", "BOOL", constant(1, "uint8"))


def spelled(operator: OnnxOperator) -> list[OnnxOperator]:
    """The operators that stand for one of the file's."""
    if operator.kind == "If":
        return [_branch(operator)]
    if operator.kind == "Loop":
        return _loop(operator, _graph(operator, "body"))
    if operator.kind == "Scan" and operator.opset > 8:
        return _scan(operator, _graph(operator, "body"))
    return [operator]


def _graph(operator: OnnxOperator, name: str) -> OnnxGraph:
    if not isinstance(graph := operator.attributes.get(name), OnnxGraph):
        raise LiteRtError(f"{operator.label} has no {name}")
    return graph


def _captured(*graphs: OnnxGraph) -> list[OnnxTensor]:
    """The tensors of outer graphs that these read, but for constants."""
    found: dict[OnnxTensor, None] = {}
    for graph in graphs:
        own = {*graph.inputs, *(tensor for operator in graph.operators for tensor in operator.outputs)}
        read = *(tensor for operator in graph.operators for tensor in operator.inputs), *graph.outputs
        found |= {tensor: None for tensor in read if tensor and not tensor.value and tensor not in own}
    return [*found]


def _branch(operator: OnnxOperator) -> OnnxOperator:
    sides = [_graph(operator, name) for name in ("then_branch", "else_branch")]
    if len(operator.inputs) != 1:
        raise LiteRtError(f"{operator.label} must take one condition")
    for output, result in zip(operator.outputs, sides[0].outputs):
        output.kind = result.kind
    captured = _captured(*sides)
    calls = [OnnxGraph(captured, side.outputs[: len(operator.outputs)], side.operators) for side in sides]
    return operator._replace(inputs=[*operator.inputs, *captured], attributes={}, calls=calls)


class _Operators(list[OnnxOperator]):
    """A list to which a call adds an operator of one output, which it gives."""

    def __init__(self, label: str, operators: Sequence[OnnxOperator] = ()):
        super().__init__(operators)
        self._label = label

    def __call__(
        self, kind: str, *inputs: OnnxTensor | None, into: OnnxTensor | None = None, **attributes: Any
    ) -> OnnxTensor:
        self.append(OnnxOperator(kind, inputs, [output := into or OnnxTensor()], attributes, self._label))
        return output


def _loop(
    loop: OnnxOperator, body: OnnxGraph, stackings: Sequence[Mapping[str, int]] = ()
) -> list[OnnxOperator]:
    """The state of the "while" is a count, a flag, the loop's own, rows for each scan output, and what stays."""
    (most, goes_on, *_), firsts = [*loop.inputs, None, None], loop.inputs[2:]
    carried = len(firsts)
    fits = len(body.inputs) == 2 + carried and len(body.outputs) > max(carried, len(loop.outputs))
    if not fits or not all(firsts):
        raise LiteRtError(f"the body of {loop.label} doesn't take and give what the loop does")
    (count, flag, *_), (next_flag, *results) = body.inputs, body.outputs
    following, items, captured = results[:carried], results[carried:], _captured(body)

    outside = _Operators(loop.label)
    limit, starts = outside("Loop's scalar", most or _ENDLESS), outside("Loop's scalar", goes_on or _TRUE)
    # The first iteration is traced only for the types of its items, so no run computes it.
    samples = [OnnxTensor() for _ in items]
    if items:
        first = OnnxGraph([*body.inputs, *captured], items, body.operators)
        arguments = [_ZERO, starts, *firsts, *captured]
        outside.append(
            OnnxOperator("Loop's first iteration", arguments, samples, label=loop.label, calls=[first])
        )
    blanks = [outside("Loop's rows", sample, limit) for sample in samples]

    rows, inside, test = (
        [OnnxTensor() for _ in items],
        _Operators(loop.label, body.operators),
        _Operators(loop.label),
    )
    before = [*body.inputs, *rows, limit, *captured]
    filled = [inside("Loop's append", *pair, count, limit) for pair in zip(rows, items)]
    after = [
        inside("Add", count, _ONE),
        inside("Loop's scalar", next_flag),
        *following,
        *filled,
        limit,
        *captured,
    ]
    condition = OnnxGraph(before, [test("And", test("Less", count, limit), flag)], test)

    named = loop.outputs[:carried]
    last = [OnnxTensor(), OnnxTensor(), *named, *(OnnxTensor() for _ in before[2 + len(named) :])]
    initial = [_ZERO, starts, *firsts, *blanks, limit, *captured]
    calls = [condition, OnnxGraph(before, after, inside)]
    outside.append(OnnxOperator("Loop", initial, last, label=loop.label, calls=calls))

    runs_to_its_limit = most and _is_true(goes_on or _TRUE) and (next_flag is flag or _is_true(next_flag))
    total = limit if runs_to_its_limit else last[0]
    for i, output in enumerate(loop.outputs[carried:]):
        outside(
            "Loop's stack", last[2 + carried + i], total, into=output, **(stackings[i] if stackings else {})
        )
    for output, result in zip(loop.outputs, [*filter(None, firsts), *items]):
        output.kind = result.kind
    return outside


def _is_true(tensor: OnnxTensor) -> bool:
    return bool(tensor.value and tensor.value.evaluate().all())


def _scan(scan: OnnxOperator, body: OnnxGraph) -> list[OnnxOperator]:
    """A Loop that starts each iteration by taking an item of each sequence."""
    scanned = scan.attributes.get("num_scan_inputs")
    if not (isinstance(scanned, int) and 0 < scanned <= len(scan.inputs) == len(body.inputs)):
        raise LiteRtError(f"the body of {scan.label} doesn't take what the scan does")
    carried = len(scan.inputs) - scanned

    def ways(side: str, count: int) -> list[dict[str, int]]:
        lists = [scan.attributes.get(f"scan_{side}_{what}", [0] * count) for what in ("axes", "directions")]
        if not all(isinstance(each, list) and len(each) == count for each in lists):
            raise LiteRtError(f"{scan.label} must have an axis and a direction for each of {count} {side}s")
        return [{"axis": axis, "backward": backward} for axis, backward in zip(*lists)]

    count, flag, outside, inside = OnnxTensor(), OnnxTensor(), _Operators(scan.label), _Operators(scan.label)
    readings = ways("input", scanned)
    length = outside("Scan's length", scan.inputs[carried], axis=readings[0]["axis"])
    for sequence, item, way in zip(scan.inputs[carried:], body.inputs[carried:], readings):
        inside("Scan's item", sequence, count, length, into=item, **way)
    counted = OnnxGraph(
        [count, flag, *body.inputs[:carried]], [flag, *body.outputs], [*inside, *body.operators]
    )
    loop = scan._replace(inputs=[length, None, *scan.inputs[:carried]])
    return [*outside, *_loop(loop, counted, ways("output", max(0, len(body.outputs) - carried)))]
