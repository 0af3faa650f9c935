"""What a model's graph shows about its outputs: which operators make them, and which values they can have."""

from collections.abc import Callable
from math import inf, isnan, log
from weakref import WeakKeyDictionary

import numpy as np

from litewebnn import ops
from litewebnn.errors import RangeError
from litewebnn.graph import Array, Node, Operand
from litewebnn.graph.ir import in_order
from litewebnn.io.ranges import held
from litewebnn.model import Model

Bounds = tuple[float, float]

LAYERS = {"conv2d", "conv_transpose2d", "gemm", "matmul", "quantized_product"}
"""The operators that apply learned weights. What comes after the last of them is a model's head."""

_MOVING = {"identity", "reshape", "transpose", "cast", "quantize_linear", "dequantize_linear"}
_SELECTING = {"slice", "split", "gather", "gather_nd", "gather_elements", "expand", "tile", "reverse"}
_POOLING = {"reduce_mean", "reduce_max", "reduce_min", "average_pool2d", "max_pool2d"}
_KEEPING_BOUNDS = _MOVING | _SELECTING | _POOLING | {"interpolate", "resample2d"}
_ACTIVATIONS = {"relu", "leaky_relu", "prelu", "elu", "gelu", "hard_swish", "tanh"}
_FIXED_BOUNDS: dict[str, Bounds] = {
    **dict.fromkeys(["softmax", "sigmoid", "hard_sigmoid", "greater", "greater_or_equal"], (0, 1)),
    **dict.fromkeys(["relu", "exp", "softplus", "abs", "sqrt"], (0, inf)),
    "tanh": (-1, 1),
}
_SPELLED_OUT = {"SOFTMAX": "softmax", "LOGISTIC": "sigmoid", "QUANTIZE": "identity", "DEQUANTIZE": "identity"}
"""A file's operators that become plain arithmetic on 16-bit integers. Each node's label keeps the operator's name."""
_DEEPEST = 40
"""How many operators back from an output its bounds are sought."""
_LARGEST_FRACTION = 2
_SLACK = 0.01
"""How far quantization may move a probability beyond 0 or 1."""

_at_rest: WeakKeyDictionary[Operand, Array | None] = WeakKeyDictionary()
"""The values of each output at rest. A YOLO's are needed to tell its family, and again to decode it."""


def operand_of(model: Model, output: int) -> Operand | None:
    """An output in the model's graph, or None if only a run can tell the graph's shapes."""
    whole = model.program().whole()
    return whole.graph.outputs[output] if whole else None


def _name(node: Node) -> str:
    return _SPELLED_OUT.get(node.label.partition(" ")[0], node.op.name)


def origin(operand: Operand | None) -> Operand | None:
    """The operand whose values these are, before any change of their layout or type."""
    while operand and operand.node and _name(operand.node) in _MOVING:
        operand = operand.node.input
    return operand


def operator_of(operand: Operand | None) -> str | None:
    """The name of the operator that computes an operand's values."""
    source = origin(operand)
    return _name(source.node) if source and source.node else None


def last_operator(model: Model, output: int) -> str | None:
    """The name of the operator that computes an output. A model with a loop has no one graph, so its file is asked."""
    if (operand := operand_of(model, output)) or not model.source:
        return operator_of(operand)
    return model.source.last_operator([info.name for info in model.outputs], output)


def bounds_of(model: Model, output: int) -> Bounds:
    """Limits that an output's real values keep to for any input, by interval arithmetic on the model's head."""
    info, operand = model.outputs[output], operand_of(model, output)
    low, high = _bounds(operand, 0, {}) if operand else (-inf, inf)
    least, most = held(info.quantization, info.dtype) if info.quantization else (-inf, inf)
    return max(low, float(least)), min(high, float(most))


def _bounds(x: Operand, depth: int, known: dict[tuple[Operand, int], Bounds]) -> Bounds:
    if x.is_constant and x.size:
        values = x.evaluate()
        return float(values.min()), float(values.max())
    if not x.node or depth > _DEEPEST:
        return -inf, inf
    if (x, depth) not in known:
        known[x, depth] = _bounds_after(x.node, lambda operand: _bounds(operand, depth + 1, known))
    return known[x, depth]


def highest_logit(probability: Operand | None) -> float:
    """The most that quantization lets into the sigmoid that makes a probability, or infinity if it sets no limit."""
    source = origin(probability)
    feeding = source.node.input.node if source and source.node and source.node.op is ops.sigmoid else None
    if not feeding or feeding.op is not ops.dequantize_linear:
        return inf
    scale, zero_point = (feeding[name].evaluate().astype(float) for name in ("scale", "zero_point"))
    return float(np.max((np.iinfo(feeding.input.dtype).max - zero_point) * scale))


def are_fractions(bounds: Bounds) -> bool:
    """Whether coordinates within these bounds are fractions of the input, which may pass 1 a little."""
    return bounds[1] <= _LARGEST_FRACTION


def are_probabilities(bounds: Bounds) -> bool:
    return bounds[0] >= -_SLACK and bounds[1] <= 1 + _SLACK


def _bounds_after(node: Node, bounds: Callable[[Operand], Bounds]) -> Bounds:
    name = _name(node)
    if name in _KEEPING_BOUNDS:
        return bounds(node.input)
    if name == "clamp":
        low, high = np.clip(bounds(node.input), node["min_value"], node["max_value"]).tolist()
        return low, high
    if name == "div" and _is_softmax(node):
        return 0, 1
    if name == "log":  # converters spell a softplus as log(1 + exp(x))
        low, high = (log(x) if x > 0 else -inf for x in bounds(node.input))
        return low, high
    if name not in ("concat", "max", "min", "add", "sub", "mul", "div", "reciprocal"):
        return _FIXED_BOUNDS.get(name, (-inf, inf))
    lows, highs = zip(*map(bounds, node.inputs))
    match name:
        case "concat":
            return min(lows), max(highs)
        case "max":
            return max(lows), max(highs)
        case "min":
            return min(lows), min(highs)
        case "add":
            return sum(lows), sum(highs)
        case "sub":
            return lows[0] - highs[1], highs[0] - lows[1]
    first, second = (1, 1) if name == "reciprocal" else (lows[0], highs[0]), (lows[-1], highs[-1])
    if name != "mul":
        if not second[0] >= 0 < second[1]:
            return -inf, inf
        second = 1 / second[1], 1 / second[0] if second[0] else inf
    products = [0 if isnan(a * b) else a * b for a in first for b in second]  # 0 times no limit is 0
    return min(products), max(products)


def _is_softmax(division: Node) -> bool:
    """Whether a division is a softmax that a converter has spelled out."""
    return [*map(operator_of, division.inputs)] == ["exp", "reduce_sum"]


def ends_in_softmax(operand: Operand | None) -> bool:
    source = origin(operand)
    if not source or not source.node:
        return False
    if (name := _name(source.node)) == "clamp":
        return ends_in_softmax(source.node.input)
    return name == "softmax" or (name == "div" and _is_softmax(source.node))


def ends_in_log_softmax(operand: Operand | None) -> bool:
    """Whether the last step is the logarithm of a softmax, as it is written or as logits less that of their sum."""
    source = origin(operand)
    if not source or not source.node:
        return False
    if source.node.op.name == "log":
        return ends_in_softmax(source.node.input)
    is_difference = source.node.op.name == "sub"
    return is_difference and operator_of(source.node.inputs[1]) in (
        "log",
        "reduce_log_sum",
        "reduce_log_sum_exp",
    )


def ends_in_activation(operand: Operand | None) -> bool:
    """Whether values come from a hidden layer's activation, pooled or not, as features do and logits don't."""
    source = origin(operand)
    while source and source.node and _name(source.node) in _POOLING:
        source = origin(source.node.input)
    return operator_of(source) in _ACTIVATIONS or ends_in_swish(source)


def ends_in_swish(operand: Operand | None) -> bool:
    """Whether the last step multiplies values by their own sigmoid, as each layer of a YOLO does."""
    source = origin(operand)
    if not source or not source.node or _name(source.node) != "mul":
        return False
    first, second = map(origin, source.node.inputs)
    return any(
        gate and gate.node and _name(gate.node) == "sigmoid" and origin(gate.node.input) is values
        for values, gate in ((first, second), (second, first))
    )


def is_unit_vector(operand: Operand | None) -> bool:
    """Whether the last step divides a vector by its length, as one operator or spelled out."""
    source = origin(operand)
    if not source or not source.node or source.node.op.name not in ("div", "mul"):
        return False
    for vector, scale in source.node.inputs, source.node.inputs[::-1]:
        steps = {node.op.name for node in _head(scale, stops={vector, origin(vector)})[0]}
        is_length = "reduce_l2" in steps or ("reduce_sum" in steps and bool(steps & {"sqrt", "pow"}))
        if is_length and scale.size == 1:
            return True
    return False


def at_rest(model: Model, output: int) -> Array | None:
    """An output's real values if all the model's learned layers gave zeros, or None if the graph can't tell.

    This leaves only what is built into the head. A detector's grid shows, in its own units, and each sigmoid gives 0.5.
    """
    if not (operand := operand_of(model, output)):
        return None
    if operand not in _at_rest:
        _at_rest[operand] = _from_zeros(operand)
    stored = _at_rest[operand]
    return None if stored is None else model.outputs[output].dequantize(stored)


def _from_zeros(operand: Operand) -> Array | None:
    nodes, starts = _head(operand)
    if not all(node.op.ends for node in nodes):
        return None
    values: dict[Operand, Array] = {x: np.zeros(x.shape, x.dtype) for x in starts}
    try:
        with np.errstate(all="ignore"):
            for node in nodes:
                values.update(zip(node.outputs, node.compute(values)))
    except RangeError:  # the head can't take zeros, as where it divides integers by them
        return None
    return values[operand] if operand.data is None else operand.data


def _head(output: Operand, stops: set[Operand | None] | None = None) -> tuple[list[Node], set[Operand]]:
    """The nodes between the last learned layers and an output, in order, and the operands that they start from."""
    starts, seen, stack = set[Operand](), {output}, [output]
    while stack:
        x = stack.pop()
        if x.is_constant:
            continue
        if not x.node or x.node.op.name in LAYERS or x in (stops or ()):
            starts.add(x)
        else:
            stack += {*x.node.inputs} - seen
            seen.update(x.node.inputs)
    return in_order([output], known=starts), starts
