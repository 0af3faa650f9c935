"""Names what is in a picture, with any classifier."""

from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn.io import ranges
from runner import Runner, Settings, read, stop, stoppable, timing
from vision import RANGES, crop

classifier: Runner | None = None
labels: tuple[str, ...] = ()


def classifier_in(data: bytes) -> Runner:
    model = lw.load(data)
    if (len(model.inputs), len(model.outputs)) != (1, 1):
        raise lw.ShapeError("a classifier has one input and one output; try this model in the playground")
    return Runner(model)


async def load(model: Any, text: Any) -> str | None:
    """Take a model, its labels or both. Gives what is still missing."""
    global classifier, labels
    new = model and await read(model, classifier_in), text and await read(text, lw.parse_labels)
    classifier, labels = new[0] or classifier, new[1] if text else labels
    stop()
    return None if classifier else "Waiting for a model"


def needs_range() -> bool:
    return bool(classifier and ranges.needs_range(classifier.model.inputs[0]))


@stoppable
async def classify(picture: Any, pixels: str, settings: Settings) -> dict[str, Any] | None:
    if not classifier:
        return None
    if needs_range() and pixels not in RANGES:
        return {"asks": True}
    (image,), (output,), size = (
        classifier.model.inputs,
        classifier.model.outputs,
        np.array(lw.page.size(picture)),
    )
    square = crop(picture, size / 2, size.min(), max(image.shape))
    (stored,) = await classifier(settings, image.from_picture(square, RANGES.get(pixels)))
    scores = output.dequantize(stored).ravel().astype(float)
    if scores.min() < 0 or scores.sum() > 1.5:  # they are logits
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
    # Some lists of ImageNet's classes start with "background", and some don't.
    names = next((x for x in (output.labels, labels, labels[1:]) if x and len(x) == scores.size), None)
    note = "" if names else f"The model has {scores.size} classes, but there are {len(labels)} labels."
    best = [(names[i] if names else f"class {i}", scores[i]) for i in np.argsort(-scores)[:5]]
    return {"best": best, "note": note, "timing": timing(classifier)}
