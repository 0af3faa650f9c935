"""How large a model may be. Each limit is above what real models need, and keeps a bad file from running away."""

import gc
import math
from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from functools import wraps
from typing import ParamSpec, TypeVar

from litewebnn.errors import LimitError, OutOfMemory

FILE_BYTES = 4 << 30
ARCHIVE_BYTES = 256 << 20
ARCHIVE_FILES = 1_000
ARCHIVE_NESTING = 4
"""These three are for all that is packed in one file, at any depth. The bytes are counted once unzipped."""
ELEMENTS = 500_000_000
"""Those of one tensor. As float32 they just fit an array under WebAssembly."""
RANK = 32
OPERATORS = 200_000
"""Those of a file, counted for each signature and call that reaches them. Its other lists get four times that."""
NESTING = 32
PIECES = 10_000
"""The steps of a recurrent operator, or the parts that one tensor is split into."""
NODES = 1_000_000
"""Those that one graph's operators become."""
KEPT_SHAPES = 32
KEPT_BYTES = 256 << 20
"""How many compiled forms of one graph are kept, and what they may hold beside the weights that they share."""
WEBNN_BYTES = 768 << 20
"""The inner tensors and buffers alive at once on WebNN. Chromium's CPU backend takes the tab down at 1 GiB of them."""
WEBNN_TABLE_BYTES = 1536 << 20
"""The pointers by which one operator reads an image there. At 2 GiB of them the tab goes down too."""

P = ParamSpec("P")
T = TypeVar("T")


def check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise LimitError(f"{what}: {count:,} is over the limit of {limit:,}")


def check_engine_bytes(count: int) -> None:
    if count >= 4 << 30:
        raise OutOfMemory(
            f"there isn't enough memory for {count:,} bytes of tensors: the kernels have 4 GiB in all"
        )


def check_shape(shape: Sequence[int]) -> None:
    """A size of 0 counts as 1: work along the other axes would take no less."""
    elements = math.prod(shape) or math.prod(filter(None, shape))
    if len(shape) > RANK or elements > ELEMENTS:
        check("a tensor's rank", len(shape), RANK)
        check(f"the elements of a tensor {list(shape)}", elements, ELEMENTS)


class within_memory(ContextDecorator):
    """Where memory runs out, raise an error of ours. What was being built is let go of, so the page can go on."""

    def __init__(self, doing: str):
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and (
            isinstance(error, MemoryError)
            or (isinstance(error, ValueError) and str(error).startswith("array is too big"))
        ):
            error.__traceback__ = None
            del traceback
            raise LimitError(
                f"there isn't enough memory to {self._doing}; in a browser, Python has 2 GiB in all"
            ) from error


def uncollected(function: Callable[P, T]) -> Callable[P, T]:
    """A decorator that rests the garbage collector, for a function that makes many objects and no cycles of them."""

    @wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> T:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return function(*args, **options)
        finally:
            if was_enabled:
                gc.enable()

    return call
