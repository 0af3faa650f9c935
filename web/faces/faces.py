"""Finds faces with MediaPipe's BlazeFace."""

from typing import Any

from runner import Settings, timing
from vision import Detector

detector = Detector("face_detection_short_range.tflite", range=(-1, 1), grids=[(16, 2), (8, 6)])


async def find(picture: Any, settings: Settings) -> dict[str, Any]:
    faces = await detector.find(settings, picture)
    return {"faces": [face.tolist() for face in faces], "timing": timing(detector)}
