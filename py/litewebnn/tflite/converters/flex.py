"""TensorFlow's own operators, which its converter leaves in a file as Flex operators. These have no attributes."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.ops.pieces import by_numpy
from litewebnn.tflite.converters.registry import Call, converts, directly

directly(
    FlexErf=ops.erf,
    FlexErfc=lambda x: 1 - ops.erf(x),
    FlexTan=ops.tan,
    FlexRint=ops.round_even,
    FlexReciprocal=ops.reciprocal,
    FlexSoftsign=ops.softsign,
    FlexSelu=lambda x: ops.elu(x, alpha=1.6732632) * 1.0507010,
    FlexIsNan=ops.is_nan,
    FlexIsInf=ops.is_infinite,
    FlexIsFinite=lambda x: ops.lesser(abs(x), x.like(np.inf)),
    FlexAddV2=ops.add,
    FlexSub=ops.sub,
    FlexMul=ops.mul,
    FlexRealDiv=ops.div,
    FlexMaximum=ops.max,
    FlexMinimum=ops.min,
    FlexClipByValue=lambda x, low, high: ops.max(ops.min(x, high), low),
)
directly(
    webnn=False,
    raw=False,
    FlexAsin=by_numpy(np.arcsin),
    FlexAcos=by_numpy(np.arccos),
    FlexAtan=by_numpy(np.arctan),
    FlexSinh=by_numpy(np.sinh),
    FlexCosh=by_numpy(np.cosh),
)


@converts("FlexTranspose", raw=True)
def transpose(op: Call, x: Operand, order: Operand) -> Operand:
    return ops.transpose(x, permutation=op.ints(order))
