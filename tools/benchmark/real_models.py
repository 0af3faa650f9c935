"""The models in `../shared`, as cases."""

import json
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

import litewebnn as lw
from benchmark import adapting
from benchmark.cases import Case
from benchmark.helpers import SHARED, samples
from litewebnn.graph import Array
from litewebnn.io.arrays import sample_inputs

Cases = dict[str, Callable[[], Case]]
"""By name. Each is made only if it is chosen."""

SPEED_SUITE = [
    "face_detection_short_range",
    "selfie_segmentation",
    "hand_landmark_full",
    "palm_detection_full",
    "pose_landmark_full",
    "deeplabv3_f32",
    "mobilenet_v2_int8",
    "resnet18_dynrange",
    "minilm_dynrange",
]
_FOLDERS = SHARED, SHARED / "field"
_SAMPLE_RATE = "decoded_sample_data:1"
"""The name that TensorFlow gives that input."""


def path_of(name: str) -> Path:
    return SHARED / f"models/{name}.tflite"


def from_files(paths: Iterable[Path | zipfile.Path]) -> Cases:
    return {path.stem: partial(from_file, path) for path in paths}


def suite() -> Cases:
    return from_files(map(path_of, SPEED_SUITE))


def others() -> Cases:
    """All but the speed suite, with those inside bundles."""
    paths: list[Path | zipfile.Path] = []
    for path in sorted(path for folder in _FOLDERS for path in (folder / "models").iterdir()):
        paths += zipfile.Path(path).iterdir() if path.suffix == ".task" else [path]
    return from_files(path for path in paths if path.suffix == ".tflite" and path.stem not in SPEED_SUITE)


def dynamic_range() -> Cases:
    return from_files(
        folder / entry["file"]
        for folder in _FOLDERS
        for entry in json.loads((folder / "manifest.json").read_bytes())
        if entry["file"].startswith("models/") and "dynamic-range" in entry["kind"]
    )


def from_file(path: Path | zipfile.Path) -> Case:
    data, note = path.read_bytes(), ""
    model = lw.load(data)
    ends = *model.inputs, *model.outputs
    if any(info.dtype == np.int64 for info in ends):
        data, note = adapting.with_ends(data, "int64", "int32"), "with int32 for int64 at its ends"
    if any(-1 in info.shape_signature for info in ends) or adapting.lacks_output_shapes(data):
        data = adapting.with_true_shapes(data, _inputs(lw.load(data).inputs))
    model = lw.load(data)
    return Case.of(data, _inputs(model.program(next(reversed(model.signatures), None)).inputs), note)


def _inputs(infos: tuple[lw.TensorInfo, ...]) -> list[Array]:
    """A photo where one fits: on noise a detector's scores nearly tie, and their order can't be compared."""
    arrays = sample_inputs(infos)
    for place, x in enumerate(arrays):
        if x.ndim == 4 and x.shape[0] == 1 and min(x.shape[1:3]) > 16 and x.shape[3] == 3:
            photo = samples.picture("astronaut", {"shape": x.shape, "dtype": x.dtype.name})
            arrays[place] = np.ascontiguousarray(photo)
        elif infos[place].name == _SAMPLE_RATE:
            x[...] = 16000
    return arrays
