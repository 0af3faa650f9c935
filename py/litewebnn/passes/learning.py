"""Respells a loss before it is differentiated. Neither its value nor its gradients change."""

from functools import partial

from litewebnn import ops
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement, Rewriter
from litewebnn.passes.fuse import IsShared


def prepare(graph: Graph) -> Graph:
    rewriter = Rewriter(graph)
    return rewriter.apply(_training_form, partial(_pool_before_relu, is_shared=rewriter.is_shared))


def _training_form(node: Node) -> Replacement:
    """The way there then computes what the way back needs."""
    respelled: Replacement = node.op.for_training(node) if node.op.for_training else None
    return respelled


def _pool_before_relu(node: Node, is_shared: IsShared) -> Replacement:
    """The two commute, and the pool leaves less to do."""
    relu = node.input.made_by(ops.relu) if node.op is ops.max_pool2d else None
    return ops.relu(node.again(input=relu.input)) if relu and not is_shared(relu.output) else None
