"""Finds palms, and places the joints of each hand, with two of MediaPipe's models."""

from typing import Any

import litewebnn as lw
from runner import Answerer, Settings, timing

hands = Answerer(lw.tasks.prepare("hand_landmark_full.tflite", detector="palm_detection_full.tflite"))


async def find(picture: Any, settings: Settings) -> dict[str, Any]:
    return {"hands": await hands(settings, picture), "timing": timing(hands)}
