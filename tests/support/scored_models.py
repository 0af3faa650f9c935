"""Models whose metadata says what to do with their scores, for both us and the `mediapipe` package to read."""

import numpy as np
from PIL import Image

import litewebnn as lw
from litewebnn.tflite.flatbuffer import MODEL, Schema
from litewebnn.tflite.writer.metadata import with_archive
from support.saved_classifier import PIXELS

METADATA = Schema("metadata_schema.json")
FILE_KINDS = METADATA.enums["AssociatedFileType"]
RAMPS = np.dstack([*(np.mgrid[:8, :8] * 32), np.full((8, 8), 100)]).astype(np.uint8)
SIGMOIDS = "0.9,2,-0.5\n\n0.8,1.5,0.3,0.2\n1,0.7,0.4,0.2"
"""The second class has none, and the third's score is under its least."""


def _described(data, files, units=(), attached=(), custom=(), output=0):
    """The model with more files, and more in its metadata: an output's process units and files, and custom entries."""
    model = MODEL.fields(MODEL.decode(data, "Model"), "Model")
    (buffer,) = (model["buffers"][x["buffer"]] for x in model["metadata"] if x["name"] == "TFLITE_METADATA")
    fields = METADATA.fields(METADATA.decode(bytes(buffer["data"]), "ModelMetadata"), "ModelMetadata")
    (subgraph,) = fields["subgraph_metadata"]
    entry = subgraph["output_tensor_metadata"][output]
    entry["process_units"] = [*entry.get("process_units", []), *({"options": unit} for unit in units)]
    entry["associated_files"] = [*entry.get("associated_files", []), *attached]
    subgraph["custom_metadata"] = [*subgraph.get("custom_metadata", []), *custom]
    buffer["data"] = np.frombuffer(METADATA.encode(fields, "ModelMetadata", b"M001"), np.uint8)
    packed = lw.load(data).files | {name: text.encode() for name, text in files.items()}
    return with_archive(MODEL.encode(model, "Model", b"TFL3"), packed)


def _threshold(least):
    return "ScoreThresholdingOptions", {"global_score_threshold": least}


def classifier(transformation="IDENTITY", sigmoids=SIGMOIDS, threshold=None):
    """Its raw scores are the red, green, blue and grey of a picture. Its first labels are ids."""
    b = lw.GraphBuilder()
    weights = np.tile(np.float32([[3, 0, 0, 1], [0, 3, 0, 1], [0, 0, 3, 1]]), (64, 1)) / 192
    model = b.build({"scores": b.input("image", [1, 8, 8, 3]).reshape([1, 192]) @ weights})
    number = METADATA.enums["ScoreTransformationType"].index(transformation)
    calibration = "ScoreCalibrationOptions", {"score_transformation": number, "default_score": 0.125}
    names = {"de": "rot\ngrün\nblau\ngrau\n", "en": "red\ngreen\nblue\ngrey\n"}
    attached = [{"name": x, "type": FILE_KINDS.index("TENSOR_AXIS_LABELS"), "locale": x} for x in names]
    return _described(
        model.to_bytes(labels=[f"/m/0{i}" for i in range(4)], normalization=(0, 1)),
        names | {"sigmoids.csv": sigmoids},
        [calibration, *([_threshold(threshold)] if threshold else [])],
        [*attached, {"name": "sigmoids.csv", "type": FILE_KINDS.index("TENSOR_AXIS_SCORE_CALIBRATION")}],
    )


def segmenter(activation, channels):
    b, schema = lw.GraphBuilder(), Schema("segmenter_schema.json")
    weights = np.float32([[0.6, 0, 0.2], [0.1, 0.9, 0], [0, 0.1, 0.7]])[:, :channels]
    logits = (b.input("image", [1, 8, 8, 3]).reshape([64, 3]) @ weights).reshape([1, 8, 8, channels])
    fields = {"activation": schema.enums["Activation"].index(activation)}
    options = np.frombuffer(schema.encode(fields, "ImageSegmenterOptions", b"V001"), np.uint8)
    data = b.build({"mask": logits}).to_bytes(labels=[*"abc"[:channels]], normalization=(0, 1))
    return _described(data, {}, custom=[{"name": "SEGMENTER_METADATA", "data": options}])


def classifiers():
    """Each model by name, with a picture for it."""
    kinds = METADATA.enums["ScoreTransformationType"]
    return {name: (classifier(name), PIXELS) for name in kinds} | {
        "threshold": (classifier(threshold=0.668), PIXELS)
    }


def segmenters():
    kinds = ("NONE", 1), ("SIGMOID", 1), ("SIGMOID", 3), ("SOFTMAX", 3)
    return {f"{name} {channels}": (segmenter(name, channels), RAMPS) for name, channels in kinds}


def detector(shared):
    """The real file's sigmoids change few scores, so these favour some classes, and drop people. It has a threshold."""
    sigmoids = "\n".join(["", *(f"0.95,1.5,{i % 3 - 1}" for i in range(1, 90))])
    data = (shared / "field/tasks/ssd_calibrated.tflite").read_bytes()
    picture = Image.open(shared / "inputs/astronaut.png").convert("RGB").resize((300, 300))
    return _described(
        data, {"score_calibration_dummy.csv": sigmoids}, [_threshold(0.5)], output=2
    ), np.asarray(picture)
