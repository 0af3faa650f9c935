"""Keeps LiteRT from overwriting a tensor that is still to be read.

Some kernels write over their input if nothing else reads it, and a RESHAPE shares its input's memory. LiteRT's
planner counts the readers of the first and the last tensor in such a chain, but not of one in between.
"""

from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.fuse import IsShared
from litewebnn.tflite.writer.builtins import builtin, made_by

_IN_PLACE = ("ADD", "SUB", "MUL", "DIV", "SOFTMAX")


def copy_first(node: Node, is_shared: IsShared) -> Replacement:
    def is_at_risk(x: Operand) -> bool:
        view = made_by(x, "RESHAPE")
        return bool(view and is_shared(view.input) and made_by(view.input, *_IN_PLACE))

    if node["kind"] not in _IN_PLACE or not any(map(is_at_risk, node.inputs)):
        return None
    return builtin(**node.mapped(lambda x: builtin("MAXIMUM", [x, x], x.type) if is_at_risk(x) else x))
