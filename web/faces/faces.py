"""Finds faces with MediaPipe's BlazeFace."""

from typing import Any

import litewebnn as lw
from runner import Answerer, Settings, timing

faces = Answerer(lw.tasks.prepare("face_detection_full_range.tflite"))


async def find(picture: Any, settings: Settings) -> dict[str, Any]:
    return {"faces": await faces(settings, picture), "timing": timing(faces)}
