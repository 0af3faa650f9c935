"""Finds palms, and places the joints of each hand, with two of MediaPipe's models."""

from typing import Any

import litewebnn as lw
from runner import Answerer, Settings, timing

hands = Answerer(lw.tasks.prepare("hand_landmark_full.tflite", detector="palm_detection_full.tflite"))


async def find(picture: Any, time: float | None, settings: Settings) -> dict[str, Any]:
    """A camera's frames have a time. They go to a tracker, which follows each hand and smooths its joints."""
    return {"hands": await hands(settings, picture, time=time), "timing": timing(hands)}
