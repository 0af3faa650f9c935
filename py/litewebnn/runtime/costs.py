"""The rules of cost: where "auto" passes over a remote backend that could do the work, and where it tries a GPU."""

from hashlib import blake2b
from typing import Any, NamedTuple

from litewebnn import ops
from litewebnn.backends.protocol import Backend, Options
from litewebnn.graph import Graph, Node
from litewebnn.graph.options import arrange
from litewebnn.passes.segments import split
from litewebnn.runtime.report import Reason
from litewebnn.runtime.settings import Settings


class Thresholds(NamedTuple):
    """Each number that placement goes by, with where it came from. Work is counted in multiplications."""

    dispatch_work: int = 10_000_000
    """The kernels do about this much in the time of one remote dispatch, a few tenths of a millisecond. The benchmark's
    groups `loops` and `auto` check the choices that follow."""
    element_work: int = 8
    """What one element of any other operator counts as. It is an estimate, for operators that memory bounds."""
    widened_weights: int = 16 << 20
    """The most integer weights that a device may hold as floats, which is 64 MiB. It is a choice that lies between the
    encoders of the speed suite and the smallest language models. The groups `llm` and `memory` check it."""
    trained_work: int = 100_000_000
    """From this much work in convolutions whose filters change, the kernels' threads train faster than a remote device
    on the same CPU. The CNN of the group `training` is above it, and its time there checks the choice."""
    trained_share: float = 1 / 3
    """The share of a step that such convolutions and LSTMs must have. It is an estimate that parts the CNN and the LSTM
    of the group `training` from its GPT."""
    trial_work: int = 100_000_000
    """A model with less work takes the kernels a few milliseconds, of which a GPU could save little. The group `gpu`
    shows both times."""
    resident_bytes: int = 64 << 10
    """A smaller value comes back from its device after each run, and so outlasts a lost device. It is a choice: up to
    this size a copy costs less than the call that makes it."""


THRESHOLDS = Thresholds()
_LSTM = ops.lstm_history, ops.lstm_gradients
_INTEGERS = ops.quantize_linear, ops.quantized_product


def passed_over(
    graph: Graph, lead: Backend, target: Any, settings: Settings, repeats: bool = False, threads: int = 1
) -> dict[Node, Reason]:
    """The nodes that the next backend, on its `threads`, does better. A graph that `repeats` is the body of a loop."""
    if not lead.is_remote:
        return {}
    if reason := _against_all_of(graph, lead, target, settings, threads):
        return dict.fromkeys(graph.work, reason)
    small_loops = {
        node for node in graph.work if _is_long_history(node) or (ops.is_loop(node) and _has_small_body(node))
    }
    if not (small_loops or repeats):
        return {}
    why = f"a loop's body, or what lies beside it, is too small to pay for a dispatch to {lead.title}"
    reason = Reason(why, "small_loop")
    if lead.widens_weights(settings.options) and any(map(_is_long_history, small_loops)):
        return dict.fromkeys(
            graph.work, reason
        )  # on a CPU, moving all the gates costs more than the rest gains
    segments = split(graph, small_loops.__contains__)
    return {node: reason for is_loop, nodes in segments if is_loop or _is_small(*nodes) for node in nodes}


def _against_all_of(
    graph: Graph, lead: Backend, target: Any, settings: Settings, threads: int
) -> Reason | None:
    title, options = lead.title, settings.options
    if settings.is_crowded and lead.copies_weights:
        return Reason(
            f"the shapes vary, and {title} would hold a copy of the weights for each", "varying_shapes"
        )
    if threads > 1 and lead.trains_slower_than_threads(target, options) and _gains_by_threads(graph):
        why = f"{title} on a CPU trains convolutions and LSTMs more slowly than {threads} threads do"
        return Reason(why, "threads")
    if lead.widens_weights(options):
        weights = {node["weights"] for node in graph.work if node.op is ops.quantized_product}
        if (count := sum(x.size for x in weights)) > THRESHOLDS.widened_weights:
            why = f"{title} on a CPU would hold and multiply its {count / 1e6:.0f} million integer weights as floats"
            return Reason(why, "integer_weights")
        if any(map(_rounds_its_input, graph.work)):
            why = f"{title} on a CPU would multiply this dynamic-range model's integers as floats"
            return Reason(why, "dynamic_range")
    if len(graph.work) > 1 and any(map(_is_spectrum, graph.work)) and _is_small(*graph.work):
        why = f"{title} has no spectra, and what lies beside this one is too small to pay for a dispatch"
        return Reason(why, "small_spectrum")
    return None


def _gains_by_threads(graph: Graph) -> bool:
    """Whether much of the work is in the LSTMs, or in the large convolutions, that the graph trains."""
    lstms = sum(_work(node) for node in graph.work if node.op in _LSTM)
    filters = sum(_work(node) for node in graph.work if node["filter"] and not node["filter"].is_constant)
    trained = lstms + (filters if filters >= THRESHOLDS.trained_work else 0)
    return trained > 0 and trained > THRESHOLDS.trained_share * sum(map(_work, graph.work))


def trial_name(graph: Graph, options: Options) -> str | None:
    """What a verdict on this graph is remembered by, or None if "auto" doesn't try it on a GPU.

    Only the kernels round a quantized model as LiteRT does, and a loop would cross to the GPU in each iteration.
    Weights that change, as in training, would be lost with the device.
    """
    products = [node for node in graph.work if node["filter"] or node.op in (ops.matmul, ops.gemm)]
    if (
        options.cannot_wait
        or options.device == "cpu"
        or sum(map(_work, products)) < THRESHOLDS.trial_work
        or not all(node.inputs[1].is_constant for node in products)
        or any(node.op in _INTEGERS or node["body"] or _rounds_its_input(node) for node in graph.work)
    ):
        return None
    outline = [(node.op.name, [x.shape for x in (*node.inputs, *node.outputs)]) for node in graph.work]
    return blake2b(repr(outline).encode(), digest_size=8).hexdigest()


def _rounds_its_input(node: Node) -> bool:
    return bool(node["rounds_input"] or (node["filter"] and node["filter"].made_by(ops.dynamic_weights)))


def _is_spectrum(node: Node) -> bool:
    return node.op is ops.subgraph and any(inner.op is ops.fourier for inner in node["graph"].work)


def _is_long_history(node: Node) -> bool:
    """Whether the node trains a long sequence, so that each iteration would copy all the gates so far."""
    return node.op in (*_LSTM, ops.gru_history) and node.input.shape[0] > ops.LONGEST_UNROLLED


def _has_small_body(loop: Node) -> bool:
    """At each iteration of a scan, a remote device also copies all the items so far."""
    copying = THRESHOLDS.element_work * loop.output.size if loop.op is ops.scan else 0
    return sum(map(_work, loop["body"].work)) < THRESHOLDS.dispatch_work + copying


def _is_small(*nodes: Node) -> bool:
    return sum(map(_work, nodes)) < THRESHOLDS.dispatch_work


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
    return 0 if is_partial else THRESHOLDS.element_work * sum(y.size for y in node.outputs)
