"""LiteRT's own answers, and how near ours must come to them."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image

from support.shared import shared

KERNELS = {
    "ref": OpResolverType.BUILTIN_REF,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}
ONE_FLOAT_OPERATOR = 1e-4
FLOAT_MODEL = 2e-3


class LiteRt:
    def __init__(self, data, kernels="ref"):
        self.interpreter = Interpreter(
            model_content=bytes(data), experimental_op_resolver_type=KERNELS[kernels]
        )
        self.allocated = False

    def run(self, inputs):
        """The outputs of subgraph 0, in order. State carries over from the run before."""
        interpreter = self.interpreter
        for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
            if tuple(detail["shape"]) != array.shape:
                interpreter.resize_tensor_input(detail["index"], array.shape)
                self.allocated = False
        if not self.allocated:  # allocating also resets the state
            interpreter.allocate_tensors()
            self.allocated = True
        for detail, array in zip(interpreter.get_input_details(), inputs):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]

    def details(self, signature):
        """Those of a signature's inputs and those of its outputs, by name. None stands for subgraph 0."""
        owner = self.interpreter.get_signature_runner(signature) if signature else self.interpreter
        ends = owner.get_input_details(), owner.get_output_details()
        return ends if signature else [{detail["name"]: detail for detail in side} for side in ends]

    def call(self, signature, inputs):
        """Like `run`, but by name."""
        if signature:
            return self.interpreter.get_signature_runner(signature)(**inputs)
        given, wanted = self.details(None)
        return dict(zip(wanted, self.run([inputs[name] for name in given]), strict=True))

    def zero_points(self):
        """That of each output, or None where it isn't quantized."""
        pairs = (detail["quantization"] for detail in self.interpreter.get_output_details())
        return [zero_point if scale else None for scale, zero_point in pairs]


def photo(name, height, width):
    """One of the shared photos, as uint8 [1, height, width, 3]."""
    picture = Image.open(shared(f"inputs/{name}.png")).convert("RGB")
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))[None]


def assert_close(actual, expected, tolerance, steps=0):
    """Each output has the shape and type expected, and is within `tolerance` of the largest expected value."""
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"output {i}"
        if theirs.dtype.kind in "fc":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest, err_msg=f"output {i}")
        elif steps:
            np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=steps, err_msg=f"output {i}")
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=f"output {i}")


def assert_quantized_close(actual, expected, others, zero_points):
    """The rule for a whole quantized model, given what LiteRT's `others` kernels make of it."""
    for i, (ours, theirs, other, zero) in enumerate(zip(actual, expected, others, zero_points, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"output {i}"
        theirs = theirs.astype(np.float64)
        norm = np.linalg.norm(theirs - (zero or 0))
        allowed = max(norm / 10, min(3 * np.linalg.norm(other - theirs), 0.7 * norm))
        assert np.linalg.norm(ours - theirs) <= allowed, f"output {i}, of norm {norm}"
