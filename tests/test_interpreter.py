import gc
import weakref

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import litewebnn as lw
from litewebnn import interpreter as ours
from litewebnn.runtime.compiled import Compiled
from support.interpreter_script import CASES, assert_same, script
from support.shared import shared


@pytest.mark.parametrize("name", CASES)
def test_one_script_sees_the_same(name):
    data = shared(f"{name}.tflite").read_bytes()
    assert_same(*(script(module.Interpreter, data, CASES[name]) for module in (ours, litert)))


def test_the_details_of_every_file_that_both_open():
    compared = 0
    for path in sorted(shared().rglob("*.tflite")):
        try:
            pair = [module.Interpreter(model_path=str(path)) for module in (ours, litert)]
        except ValueError:
            continue
        assert_same(
            *(
                [
                    i.get_input_details(),
                    i.get_output_details(),
                    i._get_full_signature_list(),
                    i._get_ops_details(),
                ]
                for i in pair
            ),
            path.name,
        )
        compared += 1
    assert compared > 110


@pytest.mark.parametrize("module", [ours, litert])
def test_an_unknown_operator_is_refused_as_it_is_allocated(module):
    interpreter = module.InterpreterWithCustomOps(model_path=str(shared("format/neg_custom_sinh.tflite")))
    with pytest.raises(RuntimeError, match="Sinh"):
        interpreter.allocate_tensors()


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_the_inner_tensors_of_a_signature():
    path, seen = str(shared("field/cases/flex_other_signature.tflite")), []
    for module in ours, litert:
        interpreter = module.Interpreter(path, experimental_preserve_all_tensors=True)
        train = interpreter.get_signature_runner("train")
        loss = train(x=np.eye(5, 4, dtype=np.float32), y=np.ones((5, 2), np.float32))
        seen.append([loss, *(interpreter.get_tensor(i, train._subgraph_index) for i in range(8, 27))])
    assert_same(*seen)


def test_recurrent_state_is_resized_with_the_batch():
    path, seen = str(shared("models/mnist_lstm_f32.tflite")), []
    for module in ours, litert:
        interpreter = module.Interpreter(path)
        (lstm,) = (op for op in interpreter._get_ops_details() if "LSTM" in op["op_name"])
        interpreter.allocate_tensors()
        for index in 0, *lstm["inputs"][18:20]:
            interpreter.resize_tensor_input(
                index, [3, *interpreter._get_tensor_details(index, 0)["shape"][1:]]
            )
        interpreter.allocate_tensors()
        interpreter.tensor(0)()[...] = np.linspace(0, 1, 3)[:, None, None]
        for _ in range(2):
            interpreter.invoke()
            seen.append(interpreter.get_tensor(lstm["inputs"][19]))
    assert seen[0].shape[0] == 3
    assert_same(seen[:2], seen[2:])


def test_no_delegate_loads():
    with pytest.raises(ValueError, match="libedgetpu"):
        ours.load_delegate("libedgetpu.so.1")


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_inner_tensors_and_weights():
    path, seen = str(shared("models/mnist_conv_f32.tflite")), []
    for module in ours, litert:
        interpreter = module.Interpreter(path, experimental_preserve_all_tensors=True)
        tensors = interpreter.get_tensor_details()
        interpreter.allocate_tensors()
        interpreter.tensor(0)()[...] = np.linspace(0, 1, 28)[:, None]
        interpreter.invoke()
        seen.append([interpreter.get_tensor(detail["index"]) for detail in tensors])
    assert_same(*seen)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either model_path or model_content"),
        ({"model_path": "absent.tflite"}, "can't read absent.tflite"),
        ({"model_content": b"<html>"}, "a web page"),
        ({"model_content": "\ufeff<html>".encode()}, "a web page"),
        ({"model_content": b"", "num_threads": 0}, "num_threads"),
    ],
)
def test_mistakes_are_value_errors_as_in_litert(options, words):
    with pytest.raises(ValueError, match=words) as caught:
        ours.Interpreter(**options)
    assert isinstance(caught.value, lw.Error)
    with pytest.raises(ValueError):
        litert.Interpreter(**options)


@pytest.mark.parametrize("options", [{"model_content": "model.tflite"}, {"model_path": b"\0\0\0\0TFL3"}])
def test_a_path_and_bytes_that_are_mixed_up(options):
    with pytest.raises(lw.Error, match=r"be bytes, not str|a path, not bytes"):
        ours.Interpreter(**options)


def test_a_dropped_interpreter_frees_its_graphs_at_once(monkeypatch):
    alive, real = weakref.WeakSet(), Compiled.__init__
    monkeypatch.setattr(Compiled, "__init__", lambda self, *args: alive.add(self) or real(self, *args))
    gc.disable()
    try:
        interpreter = ours.Interpreter(shared("format/multi_signatures.tflite"))
        interpreter.allocate_tensors()
        runner = interpreter.get_signature_runner("add")
        del interpreter
        runner(x=np.float32([1]))
        assert len(alive) == 2
        del runner
        assert not alive
    finally:
        gc.enable()
