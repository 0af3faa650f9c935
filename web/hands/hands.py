"""Finds palms, crops each hand upright, and places its joints, with two of MediaPipe's models."""

from typing import Any

import numpy as np

import litewebnn as lw
from runner import Runner, Settings, timing
from vision import Detector, crop

SIZE = 224
MOST_HANDS = 4

palms = Detector("palm_detection_full.tflite", range=(0, 1), grids=[(24, 2), (12, 6)])
joints = Runner(lw.load("hand_landmark_full.tflite").with_pixel_input(range=(0, 1)))


async def find(picture: Any, settings: Settings) -> dict[str, Any]:
    hands = []
    for low, high, wrist, _, middle_finger, *_ in (await palms.find(settings, picture))[:MOST_HANDS]:
        dx, dy = middle_finger - wrist
        angle = np.arctan2(dx, -dy)
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        # The whole hand is 2.6 palms across, and its centre is half a palm toward the fingers.
        palm = (high - low).max()
        centre, side = (low + high) / 2 - axes[1] * palm / 2, 2.6 * palm
        points, presence, *_ = await joints(settings, crop(picture, centre, side, SIZE, angle))
        if presence.item() > 0.5:
            hands.append(((points.reshape(-1, 3)[:, :2] / SIZE - 0.5) * side @ axes + centre).tolist())
    return {"hands": hands, "timing": timing(palms, joints)}
