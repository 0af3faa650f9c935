"""Loading and compiling don't repeat work. These tests count it, and the benchmark's group `compiles` times it."""

import numpy as np

import litewebnn as lw
from litewebnn import ops, passes
from litewebnn.graph.ir import nodes_made
from litewebnn.graph.rewrite import rewrite, rule_for
from litewebnn.passes import layout

BLOCKS = 10


def residual_blocks():
    b = lw.GraphBuilder()
    x = b.input("x", [1, 4, 5, 6])
    for _ in range(BLOCKS):
        x = b.relu(x + b.sigmoid(b.conv2d(x, b.constant(np.ones((4, 4, 1, 1), np.float32)))))
    return b.build({"y": x})


def test_a_rule_sees_only_the_nodes_of_its_operators():
    seen, graph = [], residual_blocks().graph
    assert rewrite(graph, rule_for(ops.sigmoid)(seen.append)) is graph
    assert [node.op for node in seen] == [ops.sigmoid] * BLOCKS


def test_a_change_of_layout_makes_about_three_nodes_of_each():
    graph, before = residual_blocks().graph, nodes_made()
    converted = layout.convert(graph, "nhwc", lambda node: node["filter_layout"])
    assert nodes_made() - before < 3.5 * len(graph.nodes)
    assert len(converted.nodes) == len(graph.nodes) + 2


def test_a_subgraph_that_is_also_a_signature_is_traced_once():
    model = lw.load(residual_blocks().to_bytes())
    (signature,) = model.signatures.values()
    assert signature.graph.nodes == model.graph.nodes


def test_a_graph_with_small_float16_weights_is_not_rebuilt_to_fold_them():
    b = lw.GraphBuilder()
    weights = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    stored = b.build({"y": b.relu(b.input("x", [1, 64]) @ b.constant(weights))}).to_bytes(weights="float16")
    assert len(stored) < weights.nbytes
    graph = lw.load(stored).graph
    assert passes.simplify(graph) is graph
