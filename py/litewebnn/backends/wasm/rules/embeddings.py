"""The rule that looks rows up in a table of integers with no wider or second copy of the table."""

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import packing
from litewebnn.backends.wasm.records import PANEL, Format
from litewebnn.graph import Node, Operand, constant
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.ops.indexing import in_range

_LEAST_IN_PANELS = 16 << 20
"""A table of so many bytes is a language model's, which mostly is the weights of its last layer too."""


@rule_for(ops.gather)
def from_stored_table(node: Node) -> Replacement:
    table, ids = node.inputs
    if not table.is_constant or table.rank != 2 or node["axis"]:
        return None
    if packed := table.made_by(ops.unpack):  # this rule then sees the gather of the packed bytes
        return packed.again(input=node.again(input=packed.input))
    if table.dtype != np.int8 or table.size < _LEAST_IN_PANELS:
        return None
    return ops.reshape(_rows_of_panels(table, ops.reshape(ids, [ids.size])), node.output.shape)


def _rows_of_panels(table: Operand, ids: Operand) -> Operand:
    """Rows of a table that is packed as a product's weights are, so that a product with it shares its memory."""
    panels = packing.for_integers(packing.Stored(ops.reshape(table, [1, *table.shape]), Format.BYTES))
    rows = in_range(ids, table.shape[0])
    numbers = rows / PANEL
    unpacked = ops.transpose(ops.gather(panels, numbers), permutation=[0, 2, 1, 3])
    candidates = ops.reshape(unpacked, [ids.size * PANEL, unpacked.size // (ids.size * PANEL)])
    places = rows + (constant(np.arange(ids.size), "int32") - numbers) * PANEL
    return ops.cut(ops.gather(candidates, places), 1, 0, table.shape[1])
