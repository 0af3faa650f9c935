"""Files of one Flex operator, with PyTorch's values."""

import numpy as np

from support.tiny_files import TinyFile

FUNCTIONS = {
    **{
        kind: kind.lower()
        for kind in "Erf Erfc Tan Reciprocal Selu Asin Acos Atan Sinh Cosh Softsign".split()
    },
    **{kind: kind.lower() for kind in "IsNan IsInf IsFinite Sub Mul Maximum Minimum".split()},
    "Rint": "round",
    "AddV2": "add",
    "RealDiv": "div",
    "ClipByValue": "clamp",
    "Transpose": "permute",
}
"""PyTorch's name for each."""
_BINARY = {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"}


def case(kind):
    """The file, its inputs and its output."""
    import torch

    x, file = np.float32([[-0.9, -0.5, 0.25], [0.5, 0.7, 1]]), TinyFile()
    if is_test := kind.startswith("Is"):
        x[0] = np.nan, np.inf, -np.inf
    others = [np.float32([0.6, -2, 3])] * (kind in _BINARY) + [*np.float32([[-0.6], [0.6]])] * (
        kind == "ClipByValue"
    )
    order = [[1, 0]] * (kind == "Transpose")
    operands = [*map(file.input, [x, *others]), *(file.constant(np.int32(each)) for each in order)]
    file.returns(*file.operator(f"Flex{kind}", operands, [file.tensor("bool" if is_test else "float32")]))
    function = getattr(torch, FUNCTIONS[kind], None) or getattr(torch.nn.functional, FUNCTIONS[kind])
    return file.bytes(), [x, *others], function(*map(torch.from_numpy, [x, *others]), *order).numpy()
