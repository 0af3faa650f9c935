"""Fourier transforms, and the windows and filters around them. A complex number is a last axis of two floats."""

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, Operand, constant, shapes
from litewebnn.onnx.converters.casts import as_type
from litewebnn.onnx.converters.registry import Call, Maybe, converts, refuse
from litewebnn.ops import pieces


@converts("STFT")
def short_time_transform(
    op: Call, signal: Operand, step: Operand, window: Maybe = None, length: Maybe = None, *, onesided: int = 1
) -> Operand:
    refuse(complex_signal=signal.shape[2:] == (2,), both_sides=not onesided)
    window = window or pieces.filled(op.ints(length or ()), 1, signal.dtype)
    return ops.fourier(ops.reshape(signal, signal.shape[:2]), window, op.number(step), window.size)


@converts("DFT")
def transform(
    op: Call,
    x: Operand,
    length: Maybe = None,
    along: Maybe = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Operand:
    axis = shapes.axis_of(op.number(along) if along else axis if op.opset < 20 else -2, x.rank)
    gives_reals = inverse and onesided
    size = op.number(length) if length else 2 * (x.shape[axis] - 1) if gives_reals else x.shape[axis]
    count = size // 2 + 1 if onesided and not inverse else size
    limits.check_shape(shape := (*shapes.replaced(x.shape[:-1], axis, count), 1 if gives_reals else 2))

    def transformed(x: Array) -> Array:
        values = x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]
        if gives_reals:
            return np.fft.irfft(values, size, axis)[..., None]
        y = (np.fft.ifft if inverse else np.fft.fft)(values, size, axis).take(range(count), axis)
        return np.stack([y.real, y.imag], -1)

    return pieces.on_numpy(transformed, [x], shape, x.dtype)


@converts("HannWindow", "HammingWindow", "BlackmanWindow")
def cosine_window(
    op: Call,
    size: Operand,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    output_datatype: int = 1,
    periodic: int = 1,
) -> Operand:
    hamming = (alpha, beta, 0) if op.opset > 28 else (25 / 46, 21 / 46, 0)
    a, b, c = {"HannWindow": (0.5, 0.5, 0), "BlackmanWindow": (0.42, 0.5, 0.08)}.get(op.kind, hamming)
    limits.check_shape([count := op.number(size)])
    angles = 2 * np.pi * np.arange(count) / max(1, count - (not periodic))
    return as_type(constant(a - b * np.cos(angles) + c * np.cos(2 * angles)), output_datatype)
