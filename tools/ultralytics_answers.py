"""Stores what Ultralytics finds with the tests' tiny YOLOs.

Run it in an environment with `ultralytics`, `ai-edge-litert` and this package.
"""

import json
import sys
import zlib
from base64 import b64encode
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

ROOT = Path(__file__).parent.parent


_MOST = 6
"""How many things are stored with their keypoints or masks."""
_DEPTH_STEP = 16
"""A map of depth is stored at every so many pixels."""


def answer(path: Path, pixels: Any) -> Any:
    """A row of corners, score and class for each thing, a classifier's probabilities, or a map of depth.

    With keypoints or masks it is a dict. A mask is at the picture's size, as deflated bits in base64.
    """
    ultralytics = import_module("ultralytics")
    model = ultralytics.RTDETR(path) if path.stem == "rtdetr" else ultralytics.YOLO(path)
    blue_first = pixels[..., ::-1].copy()  # as OpenCV has them
    (result,) = model.predict(blue_first, verbose=False, retina_masks=True)
    if result.depth is not None:
        return _listed(result.depth.data[::_DEPTH_STEP, ::_DEPTH_STEP])
    if result.keypoints is not None:
        return {"boxes": _listed(result.boxes.data), "keypoints": _listed(result.keypoints.data[:_MOST])}
    if result.masks is not None:
        bits = (np.packbits(mask.numpy().astype(bool)).tobytes() for mask in result.masks.data[:_MOST])
        return {
            "boxes": _listed(result.boxes.data),
            "masks": [b64encode(zlib.compress(x)).decode() for x in bits],
        }
    return _listed((result.probs or result.boxes).data)


def _listed(tensor: Any) -> Any:
    return tensor.double().round(decimals=4).tolist()


def main() -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    yolos, found = import_module("support.yolos"), {}
    with TemporaryDirectory() as folder:
        for name, make in (yolos.FILES | yolos.OF_OTHER_KINDS).items():
            (path := Path(folder, f"{name}.tflite")).write_bytes(make())
            pictures = yolos.pictures(ROOT.parent / "shared", is_stretched=name in ("rtdetr", "depth"))
            found[name] = {shape: answer(path, pixels) for shape, pixels in pictures.items()}
    (ROOT / "tests/stored/ultralytics.json").write_text(
        json.dumps(found, separators=(",", ":")) + "\n", "utf-8"
    )


if __name__ == "__main__":
    main()
