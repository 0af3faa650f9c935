"""Resource variables. A handle is a constant string: the variable's name."""

import numpy as np

from litewebnn.errors import LiteRtError
from litewebnn.graph import Operand, constant
from litewebnn.tflite.converters.registry import Call, converts


@converts("CALL_ONCE", raw=True)
def call_once(op: Call) -> list[Operand]:
    """CALL_ONCE adds no node: its subgraph ran when the model was loaded."""
    return []


@converts("VAR_HANDLE", raw=True)
def var_handle(op: Call) -> Operand:
    return constant(np.array(f"{op.options.container or ''}/{op.options.shared_name}", object))


@converts("READ_VARIABLE", raw=True)
def read_variable(op: Call, handle: Operand) -> Operand:
    name = str(op.value(handle).item())
    if name not in op.state:
        raise LiteRtError(f"the variable {name!r} is read before it is assigned")
    return op.state[name]


@converts("ASSIGN_VARIABLE", raw=True)
def assign_variable(op: Call, handle: Operand, value: Operand | None) -> list[Operand]:
    if value is None:
        raise LiteRtError("it has no value to assign")
    op.state[str(op.value(handle).item())] = value
    return []
