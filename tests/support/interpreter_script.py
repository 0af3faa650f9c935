"""A script for LiteRT's `Interpreter`. It is given the class, and notes all that it sees."""

import numpy as np


def noted(seen, name, action):
    try:
        seen[name] = action()
    except (ValueError, RuntimeError) as error:
        seen[name] = "ValueError" if isinstance(error, ValueError) else "RuntimeError"


def sample(detail, random, shape=None):
    shape, dtype = detail["shape"] if shape is None else shape, detail["dtype"]
    if dtype is np.bytes_:
        return np.char.mod("word %d", random.integers(9, size=shape))
    return np.asarray(
        random.random(shape) < 0.5 if dtype is np.bool_ else random.uniform(1, 3, shape)
    ).astype(dtype)


def shown(detail, array):
    scale, zero_point = detail["quantization"]
    return {"dtype": array.dtype, "steps": array.astype(float) - zero_point} if scale else array


def script(Interpreter, data, resize):
    seen, random = {}, np.random.default_rng(0)
    interpreter = Interpreter(model_content=data, num_threads=2)
    seen["tensors"] = [interpreter.get_tensor_details(i) for i in range(interpreter.num_subgraphs())]
    seen["signatures"] = interpreter.get_signature_list()
    seen["private"] = interpreter._get_full_signature_list(), interpreter._get_ops_details()
    seen["one tensor"] = interpreter._get_tensor_details(np.int32(0), subgraph_index=0)
    noted(seen, "too early", interpreter.invoke)
    interpreter.allocate_tensors()

    def run(name):
        inputs = interpreter.get_input_details()
        for i, detail in enumerate(inputs):
            if i % 2 or not len(detail["shape"]) or detail["dtype"] is np.bytes_:
                interpreter.set_tensor(detail["index"], sample(detail, random))
            else:
                interpreter.tensor(detail["index"])()[...] = sample(detail, random)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        seen[name] = inputs, outputs, [shown(d, interpreter.get_tensor(d["index"])) for d in outputs]
        seen[f"{name}, in place"] = [
            shown(d, np.array(interpreter.tensor(d["index"])()))
            for d in outputs
            if d["dtype"] is not np.bytes_
        ]

    run("first")
    run("second")
    interpreter.reset_all_variables()
    run("after a reset")

    first = interpreter.get_input_details()[0]
    index, grown = first["index"], [3, *first["shape"][1:]]
    noted(seen, "wrong type", lambda: interpreter.set_tensor(index, np.zeros(first["shape"], np.complex128)))
    noted(seen, "no such tensor", lambda: interpreter.get_tensor(10**6))
    noted(seen, "no such signature", lambda: interpreter.get_signature_runner("nothing"))
    if resize:
        noted(seen, "wrong shape", lambda: interpreter.set_tensor(index, sample(first, random, grown)))
        noted(seen, "strict", lambda: interpreter.resize_tensor_input(index, grown, strict=True))
        interpreter.resize_tensor_input(index, np.add(grown, 0.5))
        output = interpreter.get_output_details()[0]
        interpreter.resize_tensor_input(output["index"], [3, *output["shape"][1:]])
        noted(seen, "not allocated again", interpreter.invoke)
        interpreter.allocate_tensors()
        seen["resized"] = interpreter.get_output_details()
        run("after resizing")

    for key in seen["signatures"]:
        runner = interpreter.get_signature_runner(key)
        outputs = runner(
            **{name: sample(detail, random) for name, detail in runner.get_input_details().items()}
        )
        outputs = {name: shown(runner.get_output_details()[name], y) for name, y in outputs.items()}
        seen[f"signature {key}"] = outputs, runner.get_input_details(), runner.get_output_details()
        seen[f"runner {key}"] = runner._subgraph_index, runner._inputs, list(runner._outputs)
    return seen


async def with_ours(data, resize):
    from litewebnn.interpreter import Interpreter

    made = []
    seen = script(lambda **options: made.append(Interpreter(**options)) or made[0], data, resize)
    return seen, made[0].report.nodes


CASES = {
    "models/mnist_conv_f32": True,
    "models/mnist_conv_int8": True,
    "models/hello_world_f32": True,
    "models/mnist_lstm_f32": False,
    "models/face_detection_full_range_sparse": False,
    "field/cases/f16_state": False,
    "format/add": True,
    "format/call_once_mul": False,
    "format/gather_string": False,
    "format/multi_signatures": True,
    "format/tf_if": False,
    "format/tile_with_bool_input": False,
    "format/two_signatures_a8w8": False,
}
"""Each file, and whether its first input may be resized."""


def assert_same(ours, theirs, where="it"):
    """Of the same types and order all the way down. Outputs are held to the rules for whole models."""
    assert type(ours) is type(theirs), where
    if isinstance(ours, dict):
        assert list(ours) == list(theirs), where
        for key in ours:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(ours, list | tuple):
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif where.endswith("['steps']"):
        assert ours.shape == theirs.shape and np.linalg.norm(ours - theirs) <= np.linalg.norm(theirs) / 10, (
            where
        )
    elif isinstance(ours, np.ndarray | np.generic) and ours.dtype.kind == "f" and "scales" not in where:
        allowed = 2e-3 * np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, err_msg=where, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, err_msg=where, strict=True)
