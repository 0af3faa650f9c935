"""Stores what MediaPipe finds in the tests' scenes. Run it in an environment with `mediapipe` and Pillow."""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    mp, scenes = import_module("mediapipe"), import_module("support.scenes")

    def detect(task: str, model: bytes, pixels: Any, **options: int) -> Any:
        base = mp.tasks.BaseOptions(model_asset_buffer=model)
        settings = getattr(mp.tasks.vision, f"{task}Options")(base, **options)
        with getattr(mp.tasks.vision, task).create_from_options(settings) as made:
            return made.detect(mp.Image(mp.ImageFormat.SRGB, np.array(pixels)))

    def placed(points: Any, pixels: Any) -> Any:
        return (np.array([[point.x, point.y] for point in points]) * pixels.shape[1::-1]).round(1).tolist()

    detector = (SHARED / "models/face_detection_short_range.tflite").read_bytes()
    bundle = (SHARED / "field/models/face_landmarker.task").read_bytes()
    found: dict[str, Any] = {"version": mp.__version__, "faces": {}, "meshes": {}, "hands": {}}
    for name, pixels in scenes.faces(SHARED).items():
        faces = detect("FaceDetector", detector, pixels).detections
        found["faces"][name] = [
            [[box.origin_x, box.origin_y], [box.origin_x + box.width, box.origin_y + box.height], *placed(points, pixels)]
            for box, points in ((face.bounding_box, face.keypoints) for face in faces)
        ]
        meshes = detect("FaceLandmarker", bundle, pixels, num_faces=4).face_landmarks
        found["meshes"][name] = [placed(mesh[::9], pixels) for mesh in meshes]
    for name, pixels in scenes.hands().items():
        hands = detect("HandLandmarker", scenes.hand_bundle(SHARED), pixels, num_hands=4).hand_landmarks
        found["hands"][name] = [placed(hand, pixels) for hand in hands]
    (scenes.STORED / "mediapipe.json").write_text(json.dumps(found, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
