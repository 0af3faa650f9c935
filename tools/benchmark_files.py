"""Small files for the benchmark, written with LiteRT's own schema classes."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from litewebnn.graph import Array

sys.path.append(str(Path(__file__).parents[1] / "tests"))
oracle, programs, tiny_files = (
    import_module(f"support.{name}") for name in ("oracle", "programs", "tiny_files")
)


def small_turns(count: int) -> bytes:
    """A WHILE that counts, and scales and shifts sixteen floats in each turn."""
    file, x = programs.File(), np.zeros((1, 16), np.float32)
    inputs = [file.constant(0), file.constant(count), file.input(x)]
    results = [file.tensor("int32"), file.tensor("int32"), file.tensor(shape=x.shape)]
    table = tiny_files.options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    file.returns(file.operator("WHILE", inputs, results, table)[2])
    file.counting_condition(x)
    turn, limit, state = file.counter_and(x)
    scaled = file.call("MUL", state, file.constant(x + 0.999), shape=x.shape)
    file.returns(file.next(turn), limit, file.call("ADD", scaled, file.constant(x + 0.01), shape=x.shape))
    data: bytes = file.bytes()
    return data


def with_true_shapes(data: bytes, inputs: Sequence[Array]) -> bytes:
    """The file with the shapes that its ends have for these inputs. LiteRT.js trusts the stored ones, or crashes."""
    model = tiny_files.schema.ModelT.InitFromPackedBuf(data, 0)
    main = model.subgraphs[0]
    for index, array in zip(
        [*main.inputs, *main.outputs], [*inputs, *oracle.LiteRt(data, "builtin").run(inputs)]
    ):
        main.tensors[index].shape, main.tensors[index].shapeSignature = array.shape, None
    changed: bytes = tiny_files.packed(model)
    return changed
