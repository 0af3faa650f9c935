"""A saved classifier for the `mediapipe` package to read. Its scores are the normalized channels."""

import hashlib

import numpy as np

import litewebnn as lw
from litewebnn.tflite import reader

PIXELS = np.full((8, 8, 3), [200, 90, 30], np.uint8)


def file():
    b = lw.GraphBuilder()
    channels = np.tile(np.eye(3, dtype=np.float32), (64, 1)) / 64
    scores = b.input("image", [1, 8, 8, 3]).reshape([1, 192]) @ channels
    return b.build({"scores": scores}).to_bytes(
        weights="int8", labels=["red", "grün", "青"], normalization=(-1, 3), free_batch=True
    )


def digest(data):
    """Of the metadata and the archive, to tell that what MediaPipe read is still what is written."""
    described = reader.read(data).metadata["TFLITE_METADATA"].tobytes()
    return hashlib.sha256(
        described + data[data.index(b"PK\x03\x04") :].partition(b"PK\x01\x02")[0]
    ).hexdigest()
