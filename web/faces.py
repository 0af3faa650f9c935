"""Finds faces with MediaPipe's BlazeFace. This file runs in a worker in your browser."""

import time
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import litewebnn as lw

Array = NDArray[Any]

SIDE = 128
MIN_SCORE = 0.5
MIN_OVERLAP = 0.3

sessions: dict[str, lw.Session] = {}


async def detect(rgba: memoryview, width: int, height: int, backend: Any) -> dict[str, Any]:
    """The faces in a picture, in its own pixels, and how they were found."""
    picture = square(np.frombuffer(rgba, np.uint8).reshape(height, width, 4)[..., :3])
    if backend not in sessions:
        sessions[backend] = await lw.load("face_detection_short_range.tflite").compile(backend)
        await sessions[backend].run(picture)  # the first run is slow, so it isn't the one that is timed
    session = sessions[backend]

    started = time.perf_counter()
    outputs = await session.run(picture)
    milliseconds = (time.perf_counter() - started) * 1000

    points = outputs["regressors"].reshape(-1, 8, 2) / SIDE
    scores = 1 / (1 + np.exp(-outputs["classificators"].ravel().clip(-80, 80)))
    centres, sizes, features = points[:, :1] + anchors(), points[:, 1:2], points[:, 2:] + anchors()
    candidates = np.concatenate([centres - sizes / 2, centres + sizes / 2, features], axis=1)
    faces = merge(candidates * max(width, height), scores)
    return {"faces": faces, "milliseconds": milliseconds, "report": session.report.to_dict()}


def square(pixels: Array) -> Array:
    """The picture at the top left of a black square, shrunk to the model's size, from -1 to 1."""
    longest = max(pixels.shape[:2])
    edges = np.arange(SIDE + 1) * longest // SIDE
    starts, stops = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
    for _ in range(2):  # average bands of rows by their running totals, turn, and do the same again
        totals = np.zeros((longest + 1, *pixels.shape[1:]), np.float32)
        totals[1 : len(pixels) + 1] = pixels
        totals = totals.cumsum(axis=0)
        pixels = ((totals[stops] - totals[starts]) / (stops - starts)[:, None, None]).swapaxes(0, 1)
    return (pixels[None] / 127.5 - 1).astype(np.float32)


@cache
def anchors() -> Array:
    """The centre that each of the model's 896 guesses is relative to."""
    grids = []
    for cells, guesses in (16, 2), (8, 6):
        y, x = (np.mgrid[:cells, :cells] + 0.5) / cells
        grids.append(np.stack([x, y], axis=-1).reshape(-1, 1, 2).repeat(guesses, axis=0))
    return np.concatenate(grids)


def merge(candidates: Array, scores: Array) -> list[dict[str, Any]]:
    """One face for each group of overlapping guesses: their mean, weighted by score."""
    keep = (scores >= MIN_SCORE) & (candidates[:, 1] > candidates[:, 0]).all(axis=1)
    candidates, scores = candidates[keep], scores[keep]
    faces = []
    while scores.size:
        best = scores.argmax()
        low, high = candidates[:, 0], candidates[:, 1]
        areas = (high - low).prod(axis=1)
        shared = (np.minimum(high, high[best]) - np.maximum(low, low[best])).clip(0).prod(axis=1)
        same = shared / (areas + areas[best] - shared) > MIN_OVERLAP
        face = np.average(candidates[same], axis=0, weights=scores[same])
        faces.append(
            {"box": face[:2].ravel().tolist(), "features": face[2:].tolist(), "score": float(scores[best])}
        )
        candidates, scores = candidates[~same], scores[~same]
    return faces
