"""Puts a caller's labels and normalization on the output and the input that they fit."""

from collections.abc import Iterable, Sequence

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.io import ranges
from litewebnn.io.labels import check_packable
from litewebnn.io.pixels import axes_of
from litewebnn.io.tensors import TensorInfo

Infos = tuple[TensorInfo, ...]


def labelled(outputs: Infos, labels: Iterable[str]) -> Infos:
    """The labels are for the first output that has a score for each, or else for a lone output of classes' numbers."""
    names = tuple(labels) if isinstance(labels, Iterable) and not isinstance(labels, str | set) else ()
    if not names or not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"labels must be a list of the classes' names, not {labels!r:.80}")
    check_packable(names)
    fitting = [info for info in outputs if info.shape[-1:] == (len(names),)]
    fitting += [info for info in outputs if len(names) in info.shape[1:]]
    fitting += [
        info for info in outputs if len(outputs) == 1 and info.dtype.kind in "iu" and not info.quantization
    ]
    if not fitting:
        raise ShapeError(
            f"there are {len(names)} labels, but no output has as many scores: {_listed(outputs)}"
        )
    return tuple(
        info._replace(labels=tuple(map(str, names))) if info is fitting[0] else info for info in outputs
    )


def normalized(inputs: Infos, range: ranges.Range) -> Infos:
    """The inputs with a normalization. It goes to a lone input, or else to all that are pictures."""
    normalization = ranges.as_normalization(range)
    fitting = {info.name: info for info in inputs if len(inputs) == 1 or axes_of(info.shape)}
    if not fitting:
        raise ShapeError(f"a normalization is for a picture, and no input is one: {_listed(inputs)}")
    count = max(map(len, normalization))
    for info in fitting.values():
        if count not in (1, axes_of(info.shape).get("c"), *info.shape[-1:]):
            raise ShapeError(
                f"the normalization is for {count} channels, which the input {info} doesn't have"
            )
    return tuple(
        info._replace(normalization=normalization) if info.name in fitting else info for info in inputs
    )


def _listed(infos: Sequence[TensorInfo]) -> str:
    return "; ".join(map(str, infos))
