"""Random calls of each differentiable operator, as functions of tensors and as graphs of their gradients."""

import numpy as np

import litewebnn as lw
from litewebnn.graph import Graph, Operand
from litewebnn.graph.gradients import gradients
from litewebnn.graph.ir import as_list, evaluate
from litewebnn.graph.rewrite import substituted
from litewebnn.runtime.program import Program
from support.random_calls import CALLS
from support.random_graphs import RandomGraph, error

DIFFERENTIABLE = sorted(
    name
    for name in CALLS
    if not name.startswith(("arg_", "is_", "logical_", "quantize", "greater", "lesser"))
    and "equal" not in name
)


class Case:
    """One node, whose float operands are moved off their ties and kinks."""

    def __init__(self, name, seed):
        while True:
            graph = RandomGraph(seed, only=name)
            self.node, self.known, seed = graph.made[0].node, graph.values, seed + 1_000_003
            self.floats = [x for x in dict.fromkeys(self.node.inputs) if x.dtype.kind == "f"]
            if (
                not self.floats
                or self.node.output.dtype.kind != "f"
                or sum(x.size for x in self.floats) > 300
            ):
                continue
            self.arrays = [self.known[x] + graph.random.uniform(0.02, 0.1, x.shape) for x in self.floats]
            results = evaluate(self.outputs(*(Operand.of(np.asarray(x)) for x in self.arrays)))
            if all(np.abs(y).max() < 100 for y in results):
                return

    def outputs(self, *floats):
        given = dict(zip(self.floats, floats))
        arguments = self.node.mapped(lambda x: given.get(x) or Operand.of(self.known[x]))
        if "data_type" in arguments:
            arguments["data_type"] = floats[0].dtype
        return as_list(self.node.op(**arguments))

    def __call__(self, *tensors):
        first, *rest = (y.reshape(-1) for y in lw.Tensor.apply(self.outputs, *tensors))
        return first.concat(rest)

    def gradient_graph(self, dtype):
        inputs = [Operand(x.shape, np.dtype(dtype)) for x in self.floats]
        outputs, random = self.outputs(*inputs), np.random.default_rng(0)
        seeds = [Operand(*y.type) for y in outputs]
        feeds = [*self.arrays, *(random.uniform(0.5, 1.5, y.shape) for y in outputs)]
        return Graph([*inputs, *seeds], filter(None, gradients(outputs, seeds, inputs))), feeds


async def compiled_gradients(name, seeds, backend):
    """What is wrong with float32 gradients on a backend, beside float64 ones by the kernels alone."""
    wrong = []
    for seed in seeds:
        case = Case(name, seed)
        (exact, feeds), (graph, _) = case.gradient_graph("float64"), case.gradient_graph("float32")
        expected = evaluate(
            substituted(exact, {x: Operand.of(np.asarray(a)) for x, a in zip(exact.inputs, feeds)})
        )
        names = [f"x{i}" for i in range(len(feeds))], [f"y{i}" for i in range(len(expected))]
        async with await lw.Model(Program.of(graph, *names)).compile(backend) as session:
            actual = await session.run(*(np.asarray(x, np.float32) for x in feeds))
        if not max(map(error, actual.values(), expected)) < 1e-4:
            wrong.append(f"seed {seed}: {case.node} {case.node.arguments}")
    return wrong
