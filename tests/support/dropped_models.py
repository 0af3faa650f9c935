"""The models for each use of `dropping.py`."""

import numpy as np

from support.chat_files import litertlm, tiny
from support.programs import PROGRAMS, File, floats, whole
from support.shared import shared
from support.tiny_files import endless, options


def _program(name):
    file, runs = PROGRAMS[name]()
    return file.bytes(), runs


def _model(name):
    return shared(f"models/{name}.tflite").read_bytes()


def _lookup():
    file = File()
    file.returns(
        file.call("GATHER", file.constant(floats(5)), file.input(whole([1])), table=options("Gather"))
    )
    return (file.bytes(),)


_PICTURE = np.zeros((40, 40, 3), np.uint8)

USES = {
    "a quantized model": ("running", lambda: (_model("hello_world_int8"), [[np.int8([[1]])]])),
    "a recurrent model": ("running", lambda: (_model("mnist_lstm_f32"), [[floats(1, 28, 28)]])),
    "loops and variables": ("running", lambda: _program("fixed_loops_in_a_loop_with_a_variable")),
    "a loop that grows": ("running", lambda: _program("a_loop_whose_tensor_grows")),
    "stages": ("running", lambda: _program("a_selection_that_may_be_empty")),
    "an interpreter": ("interpreting", lambda: _program("a_running_total")),
    "carry": ("carrying", tuple),
    "failed runs": ("failing", tuple),
    "a failed invoke": ("failing_in_an_interpreter", _lookup),
    "a refused file": ("being_refused", lambda: (shared("format/neg_custom_sinh.tflite").read_bytes(),)),
    "cancelled runs": ("being_cancelled", lambda: (endless(floats(1)).bytes(),)),
    "a task": ("answering", lambda: (_model("tiny_resnet8_int8"), _PICTURE)),
    "a reply to ids": ("generating", lambda: (tiny(), [1, 2, 3])),
    "a reply to text": ("generating", lambda: (litertlm(tiny()), "Hello")),
}
"""The name of a use, and what makes its arguments."""
