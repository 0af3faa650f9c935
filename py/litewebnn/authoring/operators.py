"""The public operators as methods. The stub beside this file is generated, to show them to editors."""

from litewebnn import ops
from litewebnn.graph import Primitive


class Operators:
    """Has each public operator, under its own name."""


for op in vars(ops).values():
    if isinstance(op, Primitive) and op.is_public:
        setattr(Operators, op.name, op)
