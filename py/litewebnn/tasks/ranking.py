"""The answer of a classifier, in graph operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.tasks import options
from litewebnn.tasks.forms import Name, Rows
from litewebnn.tasks.pipeline import Tracer

USUAL_COUNT = 5


def ranked(tracer: Tracer, scores: Operand, labels: Sequence[str], threshold: float | None) -> dict[str, Any]:
    """The call's `count` best classes that reach the threshold. One score for two labels is that of the second."""
    if len(labels) > scores.size:
        scores = ops.concat([1 - scores, scores], 0)
    least = scores.like(np.finfo(np.float32).min if threshold is None else threshold)
    best, numbers = ops.top_k(
        ops.where(scores.greater_or_equal(least), scores, scores.like(-np.inf)), scores.size
    )
    is_wanted = constant(np.arange(scores.size), "int32").lesser(tracer.option(options.count(USUAL_COUNT)))
    found = {"label": Name(numbers, labels), "score": best, "number": numbers}
    return {
        "kind": "classification",
        "found": Rows(is_wanted.logical_and(best.greater_or_equal(least)), found),
    }
