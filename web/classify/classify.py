"""Names what is in a picture, with any classifier."""

from typing import Any

import numpy as np

import litewebnn as lw
from runner import Array, Runner, contents, timing
from vision import crop, input_of

classifier: Runner | None = None
labels: tuple[str, ...] = ()


async def load(model: Array | str | None, text: Array | str | None) -> str | None:
    """Take a model, its labels or both. Gives what is still missing."""
    global classifier, labels
    if model is not None:
        loaded = lw.load(await contents(model))
        if (len(loaded.inputs), len(loaded.outputs)) != (1, 1):
            raise lw.ShapeError("a classifier has one input and one output; try this model in the playground")
        classifier = Runner(loaded)
    if text is not None:
        labels = lw.parse_labels(await contents(text))
    return None if classifier else "Waiting for a model"


async def classify(picture: Any, pixels: str, backend: str) -> dict[str, Any] | None:
    if not classifier:
        return None
    (image,), (output,), size = (
        classifier.model.inputs,
        classifier.model.outputs,
        np.array(lw.page.size(picture)),
    )
    square = crop(picture, size / 2, size.min(), max(image.shape))
    (stored,) = await classifier(backend, input_of(square, image, pixels))
    scores = output.dequantize(stored).ravel().astype(float)
    if scores.min() < 0 or scores.sum() > 1.5:  # they are logits
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
    # Some lists of ImageNet's classes start with "background", and some don't.
    names = output.labels or {len(labels): labels, len(labels) - 1: labels[1:]}.get(scores.size)
    best = [(names[i] if names else f"class {i}", scores[i]) for i in np.argsort(-scores)[:5]]
    return {"best": best, "timing": timing(classifier)}
