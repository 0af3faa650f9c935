"""Stores what Ultralytics finds with the tests' tiny YOLOs.

Run it in an environment with `ultralytics`, `ai-edge-litert` and this package.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).parent.parent


def answer(path: Path, pixels: Any) -> Any:
    """A row of corners, score and class for each thing, or a classifier's probabilities."""
    ultralytics = import_module("ultralytics")
    model = ultralytics.RTDETR(path) if path.stem == "rtdetr" else ultralytics.YOLO(path)
    (result,) = model.predict(
        pixels[..., ::-1].copy(), verbose=False
    )  # it takes OpenCV's blue, green and red
    return (result.probs or result.boxes).data.double().round(decimals=4).tolist()


def main() -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    yolos, found = import_module("support.yolos"), {}
    with TemporaryDirectory() as folder:
        for name, make in yolos.FILES.items():
            (path := Path(folder, f"{name}.tflite")).write_bytes(make())
            pictures = yolos.pictures(ROOT.parent / "shared", is_stretched=name == "rtdetr")
            found[name] = {shape: answer(path, pixels) for shape, pixels in pictures.items()}
    (ROOT / "tests/stored/ultralytics.json").write_text(
        json.dumps(found, separators=(",", ":")) + "\n", "utf-8"
    )


if __name__ == "__main__":
    main()
