"""The rules of cost: where "auto" passes over a remote backend that could do the work, and where it tries WebGPU."""

from hashlib import blake2b

from litewebnn import ops
from litewebnn.backends.protocol import Backend, Options
from litewebnn.graph import Graph, Node
from litewebnn.graph.options import arrange
from litewebnn.passes.segments import split

_LEAST_WORK = 10_000_000
"""In multiplications. The kernels do about as many in the time that a dispatch takes."""
_WORK_OF_AN_ELEMENT = 8
_LEAST_TRAINED = 100_000_000
_LSTM = ops.lstm_history, ops.lstm_gradients
_LEAST_TRIED = 100_000_000
"""A model with less work takes the kernels a few ms, of which a GPU could save little."""
_INTEGERS = ops.quantize_linear, ops.quantized_product
_MOST_WIDENED = 16 << 20
"""How many integer weights a device may hold as floats."""


def passed_over(graph: Graph, lead: Backend, options: Options, repeats: bool) -> dict[Node, str]:
    """The nodes that the next backend does better, each with why. A graph that `repeats` is the body of a loop."""
    if not lead.is_remote:
        return {}
    if lead.widens_weights(options) and (why := _for_its_integers(graph, lead)):
        return dict.fromkeys(graph.work, why)
    if len(graph.work) > 1 and any(map(_is_spectrum, graph.work)) and _is_small(*graph.work):
        why = f"{lead.title} has no spectra, and what lies beside this one is too small to pay for a dispatch"
        return dict.fromkeys(graph.work, why)
    small_loops = {
        node
        for node in graph.work
        if _is_long_history(node) or (ops.is_loop(node) and _has_small_turns(node))
    }
    if not (small_loops or repeats):
        return {}
    why = f"a loop's body, or what lies beside it, is too small to pay for a dispatch to {lead.title}"
    if lead.widens_weights(options) and any(map(_is_long_history, small_loops)):
        return dict.fromkeys(graph.work, why)  # on a CPU, moving all the gates costs more than the rest gains
    segments = split(graph, small_loops.__contains__)
    return {node: why for is_loop, nodes in segments if is_loop or _is_small(*nodes) for node in nodes}


def gains_by_threads(graph: Graph) -> bool:
    """Whether much of its work is in the LSTMs, or in the large convolutions, that it trains."""
    lstms = sum(_work(node) for node in graph.work if node.op in _LSTM)
    filters = sum(_work(node) for node in graph.work if node["filter"] and not node["filter"].is_constant)
    trained = lstms + (filters if filters >= _LEAST_TRAINED else 0)
    return trained > 0 and 3 * trained > sum(map(_work, graph.work))


def trial_name(graph: Graph) -> str | None:
    """What a verdict on this graph is remembered by, or None if "auto" doesn't try it on a GPU.

    Only the kernels round a quantized model as LiteRT does, and a loop would cross to the GPU in each iteration.
    Weights that change, as in training, would be lost with the device.
    """
    products = [node for node in graph.work if node["filter"] or node.op in (ops.matmul, ops.gemm)]
    if (
        sum(map(_work, products)) < _LEAST_TRIED
        or not all(node.inputs[1].is_constant for node in products)
        or any(node.op in _INTEGERS or node["body"] or _rounds_its_input(node) for node in graph.work)
    ):
        return None
    outline = [(node.op.name, [x.shape for x in (*node.inputs, *node.outputs)]) for node in graph.work]
    return blake2b(repr(outline).encode(), digest_size=8).hexdigest()


def _for_its_integers(graph: Graph, lead: Backend) -> str | None:
    weights = {node["weights"] for node in graph.work if node.op is ops.quantized_product}
    if (count := sum(x.size for x in weights)) > _MOST_WIDENED:
        return f"{lead.title} on a CPU would hold and multiply its {count / 1e6:.0f} million integer weights as floats"
    if any(map(_rounds_its_input, graph.work)):
        return f"{lead.title} on a CPU would multiply this dynamic-range model's integers as floats"
    return None


def _rounds_its_input(node: Node) -> bool:
    return bool(node["rounds_input"] or (node["filter"] and node["filter"].made_by(ops.dynamic_weights)))


def _is_spectrum(node: Node) -> bool:
    return node.op is ops.subgraph and any(inner.op is ops.fourier for inner in node["graph"].work)


def _is_long_history(node: Node) -> bool:
    """Its turns would each copy all the gates so far."""
    return node.op in (*_LSTM, ops.gru_history) and node.input.shape[0] > ops.LONGEST_UNROLLED


def _has_small_turns(loop: Node) -> bool:
    """At each turn of a scan, a remote device also copies all the items so far."""
    copying = _WORK_OF_AN_ELEMENT * loop.output.size if loop.op is ops.scan else 0
    return sum(map(_work, loop["body"].work)) < _LEAST_WORK + copying


def _is_small(*nodes: Node) -> bool:
    return sum(map(_work, nodes)) < _LEAST_WORK


def _work(node: Node) -> int:
    if body := node["body"]:
        return sum(map(_work, body.work)) * (node.input.shape[0] if node.op is ops.scan else 1)
    if node.op in _LSTM:
        return int(4 * node["c"].size * node["c"].shape[0] * node.input.shape[0])
    if filter := node["filter"]:
        (outputs,) = arrange(filter.shape, node["filter_layout"], "o")
        return int(node.output.size * filter.size // max(outputs, 1))
    if node.op in (ops.matmul, ops.gemm, ops.quantized_product):
        return node.output.size * node.input.shape[0 if node["a_transpose"] else -1]
    is_partial = node.op in (ops.update_slice, ops.reshape)  # the kernels leave the rest where it is
    return 0 if is_partial else _WORK_OF_AN_ELEMENT * sum(y.size for y in node.outputs)
