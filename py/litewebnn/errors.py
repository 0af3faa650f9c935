"""The errors that litewebnn raises on purpose. All derive from `Error`."""

from collections.abc import Callable
from contextlib import ContextDecorator


class Error(Exception):
    """The base of every litewebnn error."""


class ShapeError(Error, ValueError):
    """A shape, an axis or a window breaks a rule."""


class DTypeError(Error, TypeError):
    """An operand or an input has a data type that doesn't fit."""


class ArgumentError(Error, ValueError):
    """A name, an option or a count of arguments is wrong."""


class RangeError(Error, ValueError):
    """A run met a value that its model can't take, such as an index out of range or a divisor of 0."""


class FileError(Error, OSError):
    """A file or a URL can't be read or written."""


class LiteRtError(Error, ValueError):
    """A model's file, of any format, or a declared LiteRT graph is not valid."""


class UnsupportedError(LiteRtError):
    """A valid model needs something that litewebnn doesn't have."""


class LimitError(Error):
    """A model is over one of the limits on size, or doesn't fit in memory."""


class OutOfMemory(LimitError):
    """It may fit once caches have made room."""


class AutogradError(Error, ValueError):
    """A tensor, a tape, an optimizer or a checkpoint is used against its rules."""


class BackendError(Error, RuntimeError):
    """A backend is missing, refuses a graph or fails, or the session is closed."""


class DeviceLost(BackendError):
    """A device failed in a run, so its graphs and tensors can't be relied on any more."""

    backend: str
    """The name of the device's backend, which has a subclass of its own."""
    reset_a_gpu = False
    """Whether a GPU was lost under this very run. A second such loss makes Chromium deny the site its GPU."""


class TensorLost(BackendError):
    """A device that failed had the only copy of a tensor."""


class on_error(ContextDecorator):
    """Call `react` with any error that is raised inside. The error goes on, unless `react` raises another.

    Use this in the place of a `contextmanager` with an `except`. From Python 3.12 on, that leaves the error in a
    reference cycle, and with it every model that the frames of its traceback hold.
    """

    def __init__(self, react: Callable[[BaseException], None]):
        self._react = react

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._react(error)


def located(place: str, kind: type[Error] | None = None) -> on_error:
    """Start the message of any error raised inside with `place`, and make it a `kind` of error."""

    def locate(error: BaseException) -> None:
        if isinstance(error, Error):
            made = kind if kind and not isinstance(error, (kind, LimitError)) else type(error)
            raise made(f"{place}: {error}") from error.__cause__

    return on_error(locate)
