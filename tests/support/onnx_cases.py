"""ONNX's own cases for its operators, as far as they have plain tensors at their ends and ONNX Runtime passes them."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

from support.oracle import ONE_FLOAT_OPERATOR, assert_close

_LEFT_OUT = "sce_", "nllloss", "bernoulli", "training_dropout", "random"
"""Training losses and random operators."""


def in_onnxruntime(data, inputs):
    """The outputs of a file, given its path or its bytes, for inputs in order."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(data, options)
    return session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs, strict=True)})


class Case(NamedTuple):
    name: str
    data: bytes
    inputs: list
    outputs: list

    def check(self, outputs):
        """Float16 is held to its own precision, and a quantizer to one step."""
        for ours, theirs in zip(outputs, self.outputs, strict=True):
            tolerance = 2e-3 if theirs.dtype == np.float16 else ONE_FLOAT_OPERATOR
            assert_close([ours], [theirs], tolerance, steps=int("quantizelinear" in self.name))

    def with_weights(self):
        """The case with all inputs but the first stored in the file, as most are in a real one."""
        model = onnx.load_from_string(self.data)
        for info, array in zip(model.graph.input[1:], self.inputs[1:]):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, info.name))
        return self._replace(data=model.SerializeToString(), inputs=self.inputs[:1])


def _array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


@cache
def plain_cases():
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    return [
        Case(
            each.name.removeprefix("test_"),
            each.model.SerializeToString(),
            *([*map(_array, arrays)] for arrays in each.data_sets[0]),
        )
        for each in found
        if all(
            end.type.HasField("tensor_type") for end in (*each.model.graph.input, *each.model.graph.output)
        )
        and not any(word in each.name for word in _LEFT_OUT)
    ]


@cache
def by_verdict():
    """The cases that ONNX Runtime "passes", those that it "fails", and those that it "lacks" something for."""
    found = {"passes": [], "fails": [], "lacks": []}
    for case in plain_cases():
        try:
            case.check(in_onnxruntime(case.data, case.inputs))
            found["passes"].append(case)
        except Exception as error:  # its errors have no base of their own
            found["fails" if isinstance(error, AssertionError) else "lacks"].append(case)
    return found


def cases():
    return by_verdict()["passes"]
