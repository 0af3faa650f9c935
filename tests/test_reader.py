import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from litewebnn.tflite import reader
from support.in_page import run_file
from support.oracle import ONE_FLOAT_OPERATOR, LiteRt, assert_close
from support.tiny_files import TinyFile, one_operator, options

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def adder(**fields):
    file = TinyFile()
    return file.returns(
        *file.operator("ADD", [file.input(X), file.constant(X * 10, **fields)], [file.tensor()])
    )


def test_a_path_and_bytes_give_the_same_model(tmp_path):
    data = adder().bytes()
    (path := tmp_path / "modèle 1.tflite").write_bytes(data)
    for source in path, str(path), data, bytearray(data):
        (x,), (y,) = lw.load(source).inputs, lw.load(source).outputs
        assert (x.name, x.shape, x.dtype, y.name, y.shape) == ("t0", (2, 3), "float32", "t2", (2, 3))


def test_weights_are_views_of_the_file():
    data = adder().bytes()
    (node,) = lw.load(data).graph.nodes
    assert np.shares_memory(node["b"].data, np.frombuffer(data, np.uint8))


def test_names_are_made_unique():
    file = TinyFile()
    inputs = [file.input(X, name=name) for name in ("", "a", "a", "a_2")]
    model = lw.load(file.returns(inputs[1], inputs[1]).bytes())
    assert [info.name for info in model.inputs] == ["input_0", "a", "a_2_2", "a_2"]
    assert [info.name for info in model.outputs] == ["a", "a_1"]


async def test_dynamic_dimensions_just_work_and_fixed_ones_are_kept():
    file = TinyFile()
    file.returns(*file.operator("RELU", [file.input(X, shapeSignature=[-1, 3])], [file.tensor()]))
    runs = [[np.full((rows, 3), rows, np.float32)] for rows in (*range(1, 12), 1)]
    outputs, _ = await run_file(file.bytes(), runs, "numpy")
    assert [y.tolist() for (y,) in outputs] == [x.tolist() for (x,) in runs]
    with pytest.raises(lw.ShapeError, match=r"must have the shape \[-1, 3\], not \[3, 2\]"):
        await run_file(file.bytes(), [[X.T]], "numpy")


def compressed(segments, indices):
    vector = schema.SparseIndexVector.Int32Vector
    return schema.DimensionMetadataT(
        1, 0, vector, schema.Int32VectorT(segments), vector, schema.Int32VectorT(indices)
    )


def dense(size):
    return schema.DimensionMetadataT(0, size)


SPARSE = [[1, 2, 0, 0], [0, 3, 0, 0], [0, 0, 0, 0], [0, 0, 4, 0]]


@pytest.mark.parametrize(
    ("values", "order", "blocks", "levels"),
    [
        ([1, 2, 3, 4], [0, 1], None, [dense(4), compressed([0, 2, 3, 3, 4], [0, 1, 1, 2])]),
        ([1, 2, 3, 4], [1, 0], None, [dense(4), compressed([0, 1, 3, 4, 4], [0, 0, 1, 3])]),
        ([1, 2, 3, 4], [0, 1], None, [compressed([0, 3], [0, 1, 3]), compressed([0, 2, 3, 4], [0, 1, 1, 2])]),
        (
            [1, 2, 0, 3, 0, 0, 4, 0],
            [0, 1, 2, 3],
            [0, 1],
            [dense(2), compressed([0, 1, 2], [0, 1]), dense(2), dense(2)],
        ),
        ([1, 2, 0, 3, 4, 0], [0, 1, 2], [1], [dense(4), compressed([0, 1, 2, 2, 3], [0, 0, 1]), dense(2)]),
    ],
)
def test_sparse_weights(values, order, blocks, levels):
    file = TinyFile()
    file.returns(
        file.constant(
            values, "float32", shape=[4, 4], sparsity=schema.SparsityParametersT(order, blocks, levels)
        )
    )
    assert reader.read(file.bytes()).subgraphs[0].outputs[0].data.tolist() == SPARSE


def changed(change):
    file = adder()
    change(file)
    return file


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"\n<!DOCTYPE html>", "looks like a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "gzip"),
        (b"\x08\x07\x12\x07pytorch", "not a whole ONNX model"),
        (b"\0\0PK\x03\x04\x14\0", r"\.task bundle"),
        (changed(lambda file: vars(file.model).update(version=4)).bytes(), "schema version 4, not 3"),
        (b"just some words", "lacks the identifier TFL3"),
        (adder().bytes()[:100], "cut short or damaged"),
        (adder(shape=[2, 4]).bytes(), r"tensor 1 \('t1'\): float32\[2, 4\] has only 6 values"),
        (adder(shape=[2, -3]).bytes(), "negative dimension"),
        (adder(buffer=9).bytes(), "there is no buffer 9"),
        (adder(buffer=0).bytes(), "operator 0: nothing has produced the tensor 't1'"),
        (adder(shape=[3, 2]).bytes(), r"ADD 't2' \(operator 0\): add: \[2, 3\] and \[3, 2\] don't broadcast"),
        (
            adder(
                sparsity=schema.SparsityParametersT([0, 1], None, [dense(2), compressed([0, 1, 1], [3])])
            ).bytes(),
            "sparse",
        ),
        (changed(lambda file: file.returns(7)).bytes(), "there is no tensor 7"),
        (changed(lambda file: file.model.operatorCodes.clear()).bytes(), "there is no operator code 0"),
        (changed(lambda file: file.model.subgraphs.clear()).bytes(), "no subgraph"),
        (changed(lambda file: file.graph.operators[0].inputs.pop()).bytes(), "ADD 't2'"),
        (changed(lambda file: file.operator("RELU", [2], [2])).bytes(), "both an input and an output"),
        (one_operator("CONV_2D", X, X).bytes(), r"CONV_2D .*float32\[2, 3\], float32\[2, 3\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_as_it_loads(data, message):
    with pytest.raises(lw.LiteRtError, match=message):
        lw.load(data)


def test_a_missing_file(tmp_path):
    with pytest.raises(lw.FileError, match=r"can't read .*absent\.tflite: No such file"):
        lw.load(tmp_path / "absent.tflite")


def test_all_unsupported_operators_are_named_together():
    file = adder()
    for kind in "Mystery", "CONCAT_EMBEDDINGS", "Mystery":
        file.operator(kind, [0], [file.tensor()])
    with pytest.raises(lw.UnsupportedError, match=r"Mystery \(2 times\).*CONCAT_EMBEDDINGS"):
        lw.load(file.bytes())


def two_bit_weights(depth, zero_point):
    file, blocks = TinyFile(), -(-depth // 32)
    x, scales = (
        file.input(np.ones((1, depth), np.float32)),
        file.constant(np.arange(1, 2 * blocks + 1), "float32", shape=[2, blocks]),
    )
    zero_points = -1 if zero_point is None else file.constant([[zero_point]], "float32")
    details = schema.BlockwiseQuantizationT(scales, zero_points, 32, [1, 32])
    table = schema.QuantizationParametersT(detailsType=2, details=details)
    weights = file.constant(np.full(depth // 2, 0b01110101, np.uint8), shape=[2, depth], quantization=table)
    file.graph.tensors[weights].type = schema.TensorType.INT2
    file.operator(
        "FULLY_CONNECTED", [x, weights, None], [y := file.tensor(shape=(1, 2))], options("FullyConnected")
    )
    file.model.operatorCodes[0].version = 17
    return file.returns(y)


ODDITIES = {
    "a fractional zero point": two_bit_weights(32, -0.5),
    "a last block that is cut short": two_bit_weights(48, None),
    "another operator's options": one_operator(
        "ADD", -X, X / 2, table=options("Mul", fusedActivationFunction=1)
    ),
    "an absent intermediate": changed(lambda file: vars(file.graph.operators[0]).update(intermediates=[-1])),
    "metadata that isn't there": changed(
        lambda file: vars(file.model).update(metadata=[schema.MetadataT("x", 9)])
    ),
    "an unused float8": changed(
        lambda file: file.constant([1], "uint8", type=schema.TensorType.FLOAT8_E4M3FN)
    ),
}


@pytest.mark.parametrize("name", ODDITIES)
async def test_an_odd_file_that_litert_runs(name):
    file = ODDITIES[name]
    (outputs,), _ = await run_file(file.bytes(), [file.feeds], "numpy")
    assert_close(outputs, LiteRt(file.bytes(), "xnnpack").run(file.feeds), ONE_FLOAT_OPERATOR)


def lacking_an_input(kind):
    file = TinyFile()
    return file.returns(*file.operator(kind, [None], [file.tensor()]))


def int8_variable(zero_point):
    file, table = TinyFile(), schema.QuantizationParametersT(scale=[1.0], zeroPoint=[zero_point])
    state = file.tensor("int8", shape=[1], quantization=table, isVariable=True)
    return file.returns(*file.operator("DEQUANTIZE", [state], [file.tensor()]))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (int8_variable(255), "255"),
        (one_operator("EMBEDDING_LOOKUP_SPARSE", *[np.full(50_000, 9, np.int32)] * 3, X, X), "list of sizes"),
        (lacking_an_input("DENSIFY"), "an input that it needs is absent"),
        (one_operator("FAKE_QUANT", X, table=options("FakeQuant", numBits=2**30)), "options don't fit"),
        (one_operator("Convolution2DTransposeBias", X, X, X), "options don't fit"),
        (
            one_operator("LOCAL_RESPONSE_NORMALIZATION", np.zeros((1, 1, 1, 30_000), np.float32)),
            "over the limit",
        ),
        (one_operator("RIGHT_SHIFT", *[X.astype(np.int32)] * 3), "can't be computed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_would_hang_or_fail_deep_inside(file, words):
    with pytest.raises(lw.Error, match=words):
        await run_file(file.bytes(), [file.feeds], "numpy")


def stepping(step):
    """Operators whose converters lay out their own windows, each with one stride or dilation of `step`."""
    row, zero, volume = X[0], np.float32(0), np.ones((1, 2, 1, 1, 1), np.float32)
    summed = options("ReduceWindow", reduceFunction=schema.ReduceWindowFunction.ADD)
    yield one_operator("DILATE", row, np.int32([step]), zero)
    for geometry in [[2], [step], [1]], [[2], [1], [step]]:
        yield one_operator("REDUCE_WINDOW", row, zero, *np.int64(geometry), table=summed)
    for name in "strideD", "dilationDFactor":
        table = options("Conv3D", **{"strideD": 1, "strideH": 1, "strideW": 1, name: step})
        yield one_operator("CONV_3D", volume, volume, table=table)
        yield one_operator("CONV_3D_TRANSPOSE", np.int32(volume.shape), volume, volume, table=table)
    mediapipe = one_operator("Convolution2DTransposeBias", volume[0], volume[0], row[:2])
    mediapipe.graph.operators[0].customOptions = np.int32([1, 1, step]).view(np.uint8)
    yield mediapipe


@pytest.mark.parametrize("file", [*stepping(0), *stepping(-1)])
async def test_a_step_must_be_positive(file):
    with pytest.raises(lw.Error, match="must be positive integers"):
        await run_file(file.bytes(), [file.feeds], "numpy")
