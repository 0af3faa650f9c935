"""Photos of faces, hands and bodies in several shapes. It needs only NumPy and Pillow, as does MediaPipe's side."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

STORED = Path(__file__).parent.parent / "stored"


def _pasted(size, *placed):
    """Each picture at its left, top, side and anticlockwise turn."""
    scene = Image.new("RGB", size, "#3f5566")
    for picture, left, top, side, turn in placed:
        sized = picture.resize((side, side), Image.Resampling.LANCZOS)
        scene.paste(sized.rotate(turn, Image.Resampling.BICUBIC, fillcolor="#3f5566"), (left, top))
    return np.asarray(scene)


def faces(shared):
    whole = Image.open(shared / "inputs/astronaut.png").convert("RGB")
    head = whole.crop((100, 0, 356, 256))
    return {
        "square": np.asarray(whole),
        "wide": _pasted((640, 300), (head, 20, 10, 280, 0), (head, 370, 30, 250, 20)),
        "tall": _pasted((300, 560), (head, 10, 270, 280, -30)),
    }


def group(shared):
    head = Image.open(shared / "inputs/astronaut.png").convert("RGB").crop((130, 20, 322, 212))
    return _pasted((900, 500), *((head, 40 + 140 * i, 60 + 220 * (i % 2), 130, 0) for i in range(6)))


def hands():
    hand = Image.open(STORED / "hand.jpg")
    return {
        "wide": _pasted((600, 320), (hand, 290, 10, 300, 0)),
        "tall": _pasted((320, 520), (hand, 10, 20, 300, 70)),
    }


def gestures():
    """A left hand at four angles, and its mirror image."""
    left = [
        _pasted((320, 400), (Image.open(STORED / "hand.jpg"), 10, 20, 300, x)) for x in (0, 135, 180, 315)
    ]
    return [*left, left[0][:, ::-1]]


def bodies(shared):
    """The region that the model of poses wants reaches far beyond both. The second needs bars for the detector."""
    whole = faces(shared)["square"]
    return {"square": whole, "cut": whole[30:400, 140:]}


def film(shared, subject):
    """Eight frames, in which the subject drifts, grows and rotates ever faster."""
    whole = Image.open(shared / "inputs/astronaut.png").convert("RGB")
    picture = {
        "face": whole.crop((100, 0, 356, 256)),
        "hand": Image.open(STORED / "hand.jpg"),
        "person": whole,
    }
    moves = (i * i // 4 for i in range(8))
    return [_pasted((400, 320), (picture[subject], 30 + 2 * x, 20 + x, 270 + x, x)) for x in moves]


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def bundle(**models):
    """As MediaPipe packs its own."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in models.items():
            archive.writestr(f"{name}.tflite", data)
    return file.getvalue()


def hand_bundle(shared):
    return bundle(
        hand_detector=(shared / "models/palm_detection_full.tflite").read_bytes(),
        hand_landmarks_detector=(shared / "models/hand_landmark_full.tflite").read_bytes(),
    )


def mediapipes(kind, scene):
    """What `tools/mediapipe_answers.py` stored."""
    return json.loads((STORED / "mediapipe.json").read_bytes())[kind][scene]


def assert_near(ours, theirs, share):
    """Each figure's points are within `share` of its size from MediaPipe's, on average."""
    assert len(ours) == len(theirs) > 0
    for a, b in zip(*(sorted(map(np.array, side), key=lambda x: x[0, 0]) for side in (ours, theirs))):
        distance = np.linalg.norm(a - b, axis=1).mean() / np.ptp(b, axis=0).max()
        assert distance < share, distance
