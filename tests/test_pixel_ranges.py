"""A picture gets the values that its model's file tells, or else those that the user is asked for."""

import json

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.litert_cases.maker import quantization
from support.oracle import LiteRt, photo
from support.picture_files import edited, reshaper
from support.shared import shared
from support.tiny_files import TinyFile

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
GREYS = np.broadcast_to(np.arange(0, 256, 17, dtype=np.uint8).reshape(2, 8, 1), (2, 8, 3))
UNIT, SIGNED, BYTES = ((0,), (255,)), ((127.5,), (127.5,)), ((0,), (1,))
CIFAR_CAT = 3


def starting_with(*steps, dtype="float32", shape=(1, 2, 8, 3), constants="float32", **fields):
    """The input of a model of these operators, each with its constant."""
    file = TinyFile()
    x = file.input(np.zeros(shape, dtype), **fields)
    for kind, value in steps:
        other = file.constant(value, "int32" if kind == "TRANSPOSE" else constants)
        if constants == "float16":
            (other,) = file.operator("DEQUANTIZE", [other], [file.tensor()])
        (x,) = file.operator(kind, [x, other], [file.tensor()])
    return lw.load(file.returns(x).bytes()).inputs[0]


def quantized(dtype, scale, zero_point=0):
    return starting_with(dtype=dtype, quantization=quantization(scale, zero_point))


@pytest.mark.parametrize(
    "name",
    [
        *(f"models/{name}" for name in ["tiny_resnet8_f32", "mnist_conv_f32", "mnist_conv_int16x8"]),
        *(f"models/{name}" for name in ["mnist_lstm_f32", "resnet18_dynrange", "pose_landmark_full"]),
        *(f"field/models/{name}" for name in ["yolox_nano_post_f16", "captcha_ocr_dr"]),
    ],
)
def test_a_file_that_does_not_tell_is_asked_about(name):
    model = lw.load(shared(f"{name}.tflite"))
    choices = r'range=\(0, 1\), range=\(-1, 1\), range=\(0, 255\), and range="imagenet" for ImageNet'
    with pytest.raises(lw.ArgumentError, match=choices):
        model.inputs[0].from_picture(GREYS)
    with pytest.raises(
        lw.ArgumentError, match=choices if model.program().is_whole else "no control flow or state"
    ):
        model.with_pixel_input()


@pytest.mark.parametrize("command", ["run", "bench", "compare"])
def test_the_commands_ask_in_their_own_words(capsys, command):
    files = shared("models/tiny_resnet8_f32.tflite"), shared("inputs/chelsea.png")
    assert main([command, "--local", *map(str, files)]) == 1
    assert "--range 0 1, --range -1 1, --range 0 255, and --imagenet for ImageNet" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "picture", "options", "best"),
    [
        ("tiny_resnet8_f32", "chelsea", "--range 0 255", CIFAR_CAT),
        ("tiny_resnet8_int8", "chelsea", "", CIFAR_CAT),
        ("mnist_conv_f32", "mnist_sample8", "--range 0 1", 8),
        ("mnist_conv_f32", "mnist_sample8", "--normalize 0 255", 8),
        ("mnist_conv_int8", "mnist_sample8", "--range 0 255", 8),
        ("person_detect_int8", "astronaut", "", 1),
        ("resnet18_dynrange", "coffee", "--imagenet", 967),
        ("resnet18_dynrange", "coffee", "--normalize 124,116,104 58,57,57", 967),
    ],
)
def test_the_answer_by_its_class_number(capsys, name, picture, options, best):
    files = shared(f"models/{name}.tflite"), shared(f"inputs/{picture}.png")
    assert main(["run", "--local", "--json", *map(str, files), *options.split()]) == 0
    (output,) = json.loads(capsys.readouterr().out)["outputs"].values()
    assert output["top"][0]["label"] == str(best)


@pytest.mark.parametrize("range", ["imagenet", "ImageNet", lw.Normalization(MEAN * 255, [*STD * 255])])
async def test_imagenets_mean_and_deviation(range):
    b, expected = lw.GraphBuilder(), ((GREYS / 255 - MEAN) / STD).transpose(2, 0, 1)[None]
    model = b.build({"y": b.identity(b.input("x", [1, 3, 2, 8]))})
    np.testing.assert_allclose(model.inputs[0].from_picture(GREYS, range), expected, atol=1e-5)
    session = await model.with_pixel_input(range=range).compile()
    rgba = np.dstack([GREYS, np.full((2, 8), 255, np.uint8)])
    np.testing.assert_allclose((await session.run(rgba))["y"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "range",
    ["01", "keras", 255, (1, 1), (0, np.nan), (0, 1, 2), (MEAN, STD), lw.Normalization((0, 0), (9, 9))],
)
def test_what_is_not_a_range(range):
    with pytest.raises(lw.ArgumentError, match="a range is two different numbers"):
        starting_with().from_picture(GREYS, range)


def test_a_deviation_for_pixels_up_to_one_is_refused():
    with pytest.raises(lw.ArgumentError, match="by 255"):
        starting_with().from_picture(GREYS, lw.Normalization(MEAN, STD))


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("MUL", 1 / 255)], BYTES),
        ([("DIV", 127.5), ("SUB", 1)], BYTES),
        ([("SUB", MEAN * 255), ("DIV", STD * 255)], BYTES),
        ([("ADD", [-103.939, -116.779, -123.68])], BYTES),
        ([("MUL", 2), ("SUB", 1)], UNIT),
        ([("SUB", MEAN), ("MUL", 1 / STD)], UNIT),
        ([("SUB", 0.1307), ("DIV", 0.3081)], UNIT),
        ([("MUL", 255), ("SUB", 128)], UNIT),
        ([("ADD", 1), ("MUL", 0.5)], SIGNED),
        ([("MUL", 2)], None),
        ([("MUL", 2), ("ADD", 1)], None),
        ([("ADD", 1)], None),
        ([("DIV", 0)], None),
        ([("MAXIMUM", 0), ("DIV", 255)], None),
        ([("DIV", np.full((2, 8, 3), 255))], None),
    ],
)
@pytest.mark.parametrize("constants", ["float32", "float16"])
def test_a_rescaling_at_the_start(steps, expected, constants):
    assert starting_with(*steps, constants=constants).normalization == expected


def test_a_rescaling_after_a_change_of_layout():
    assert starting_with(("TRANSPOSE", [0, 2, 3, 1]), ("DIV", 255), shape=(1, 3, 2, 8)).normalization == BYTES
    assert starting_with(("DIV", 255), shape=(1, 16)).normalization is None


def test_a_real_model_behind_a_rescaling_sees_the_cat():
    def rescale(file):
        (old,), layers = file.graph.inputs, file.graph.operators
        file.graph.inputs, file.graph.operators = [], []
        x = file.input(np.zeros((1, 32, 32, 3), np.float32))
        file.operator("MUL", [x, file.constant(255, "float32")], [old])
        file.graph.operators += layers

    data = edited("models/tiny_resnet8_f32", rescale)
    x = lw.load(data).inputs[0].from_picture(photo("chelsea", 300, 451)[0])
    assert LiteRt(data).run([x])[0].argmax() == CIFAR_CAT


@pytest.mark.parametrize(
    ("name", "is_told"),
    [
        ("models/mobilenet_v1_025_224_f32", True),
        ("models/deeplabv3_f32", True),
        (
            "field/models/magenta_predict_int8",
            True,
        ),  # by calibration: it has TF-Slim's names, but not its range
        ("models/face_detection_short_range", False),
        ("models/selfie_segmentation", False),
    ],
)
def test_without_its_metadata_a_file_tells_the_same_or_nothing(name, is_told):
    stated = lw.load(shared(f"{name}.tflite")).normalization
    assert stated and lw.load(edited(name, lambda _: None)).normalization == (stated if is_told else None)


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        (
            "FeatureExtractor/MobilenetV1/MobilenetV1/Conv2d_0/Relu6",
            "BoxPredictor_0/ClassPredictor/BiasAdd",
            SIGNED,
        ),
        (
            "ssd_mobile_net_v2_fpn_keras_feature_extractor/model/Conv1/Conv2D",
            "WeightSharedConvolutionalBoxPredictor/ClassPredictor",
            SIGNED,
        ),
        ("sequential_1/model1/Conv1_relu/Relu6", "sequential_3/dense_Dense2/Softmax", SIGNED),
        (
            "FeatureExtractor/resnet_v1_50/conv1/Relu6",
            "WeightSharedConvolutionalBoxPredictor/ClassPredictor",
            None,
        ),
        ("MobilenetV2/Conv/Relu6", "mobilenet_conv/Conv/BiasAdd", None),
        ("model/mobilenetv2_1.00_224/Conv1_relu/Relu6", "model/predictions/Softmax", None),
    ],
)
def test_a_makers_names(first, last, expected):
    file = TinyFile()
    x = [file.input(np.zeros((1, 4, 4, 3), np.float32))]
    for name in first, last:
        x = file.operator("RELU", x, [file.tensor(name=name)])
    assert lw.load(file.returns(*x).bytes()).normalization == expected


def test_the_least_and_greatest_values_in_the_metadata():
    assert lw.load(reshaper([1, 192], ends=(-1, 1))).normalization == SIGNED
    assert lw.load(reshaper([1, 192], ends=(1, 1))).normalization is None


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "real"),
    [
        ("int8", 0.018658, -14, (GREYS / 255 - MEAN) / STD),
        ("uint8", 0.018658, 114, (GREYS / 255 - MEAN) / STD),
        ("int16", 2.64 / 32767, 0, (GREYS / 255 - MEAN) / STD),
        ("int16", 255 / 32767, 0, GREYS),
    ],
)
def test_a_quantized_input_tells_its_calibration(dtype, scale, zero_point, real):
    info = quantized(dtype, scale, zero_point)
    np.testing.assert_allclose(info.dequantize(info.from_picture(GREYS))[0], real, atol=scale)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "black"),
    [
        ("uint8", 1 / 128, 128, 0),
        ("uint8", 1 / 255, 0, 0),
        ("int8", 1 / 255, -128, -128),
        ("int8", 1, -128, -128),
    ],
)
@pytest.mark.parametrize("range", [None, (0, 255)])
def test_bytes_do_not_saturate_an_input_of_8_bits(dtype, scale, zero_point, black, range):
    stored = quantized(dtype, scale, zero_point).from_picture(GREYS, range)
    np.testing.assert_array_equal(stored[0], GREYS.astype(int) + black)


def test_any_other_range_that_would_saturate_is_refused():
    with pytest.raises(lw.ArgumentError, match="holds values from 0 to 1, so -1 to 1 would saturate it"):
        quantized("uint8", 1 / 255).from_picture(GREYS, (-1, 1))
    with pytest.raises(lw.ArgumentError, match="holds values from 0 to 255"):
        starting_with(dtype="uint8").from_picture(GREYS, "imagenet")


@pytest.mark.parametrize("size", [(100, 100), (599, 20), (224, 224)])
def test_an_array_shrinks_without_aliasing(size):
    """Noise is averaged as by the mean of each pixel's area, but for one uneven step, which may leave a third more."""
    noise = np.random.default_rng(0).integers(0, 256, (599, 901), np.uint8)
    found = starting_with(shape=(1, *size, 1)).from_picture(noise, (0, 255))
    assert found.mean() == pytest.approx(noise.mean(), abs=0.5)
    assert found.std() < 4 / 3 * noise.std() * np.sqrt(found.size / noise.size)
