"""Whisper's greedy decoding of one window, in graph operators. It writes each segment between two timestamps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.ops import pieces
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.transcription.vocabulary import TIMES, Vocabulary

Step = Callable[[Operand, Operand], Operand]
"""Runs the decoder on a token at a position, and gives the logits of the next."""

_BARRED = -1e30
"""What is added to the logit of a token that can't come next."""


class Decoded(NamedTuple):
    """What has been written of a window. A time is the number of a timestamp."""

    tokens: Operand
    length: Operand
    token: Operand
    """The last token, which the decoder has yet to read."""
    closes: Operand
    """Whether that token is a timestamp that closes a segment."""
    time: Operand
    """The latest time, or -1."""
    reopened: Operand
    """The time at which the last segment closed that another one follows, or 0."""
    log_probability: Operand
    """The sum over the tokens."""

    @property
    def mean_probability(self) -> Operand:
        """The geometric mean over the tokens."""
        return ops.exp(self.log_probability / self.length.cast("float32"))


def decoded(
    tracer: Tracer, step: Step, vocabulary: Vocabulary, token: Operand, position: int, context: int
) -> Decoded:
    """Write until the end or until the `context` is full. `token` ends the prompt, and stands at `position`."""
    zero, most = token.like(0), context - position - 1

    def goes_on(*state: Operand) -> Operand:
        so_far = Decoded(*state)
        return so_far.token.not_equal(token.like(vocabulary.end)).logical_and(
            so_far.length.lesser(token.like(most))
        )

    def write(*state: Operand) -> Decoded:
        so_far = Decoded(*state)
        logits = step(so_far.token, so_far.length + position)
        following, probability = _chosen(logits + _penalties(so_far, vocabulary), vocabulary.first_time)
        time = following - vocabulary.first_time
        is_time = time.greater_or_equal(zero)
        is_after_text = so_far.token.lesser(token.like(vocabulary.first_time)).logical_and(
            so_far.length.greater(zero)
        )
        return Decoded(
            ops.update_slice(so_far.tokens, following.reshape([1]), so_far.length.reshape([1])),
            so_far.length + 1,
            following,
            is_time.logical_and(is_after_text),
            ops.where(is_time, time, so_far.time),
            ops.where(is_time.logical_and(so_far.closes), so_far.time, so_far.reopened),
            so_far.log_probability + ops.log(probability),
        )

    tokens = constant(np.zeros(most + 1), "int32")
    first = Decoded(tokens, zero, token, constant(0, "uint8"), token.like(-1), zero, constant(0, "float32"))
    return Decoded(*tracer.repeat(goes_on, write, first))


def _penalties(so_far: Decoded, vocabulary: Vocabulary) -> Operand:
    """Bars the tokens that can't come next.

    A timestamp opens the window. Text follows one that opens a segment, and another timestamp one that closes it.
    The end may follow either. Times never go back, and no segment is empty.
    """
    end, first_time, zero = vocabulary.end, vocabulary.first_time, so_far.length.like(0)

    def barred(condition: Operand) -> Operand:
        return condition.cast("float32") * _BARRED

    is_first = so_far.length.equal(zero)
    opens = so_far.token.greater_or_equal(zero.like(first_time)).logical_and(so_far.closes.logical_not())
    times = constant(np.arange(TIMES), "int32")
    is_past = times.lesser(so_far.time + 1 - so_far.closes.cast("int32"))
    is_late = is_first.logical_and(times.greater(zero.like(vocabulary.latest_start)))
    suppressed = np.zeros(first_time, np.float32)
    suppressed[vocabulary.suppressed] = _BARRED
    text = barred(is_first.logical_or(so_far.closes)) + suppressed[:end]
    special = barred(is_first) + suppressed[end:]
    return ops.concat([text, special, barred(is_past.logical_or(is_late).logical_or(opens))], 0)


def _chosen(logits: Operand, first_time: int) -> tuple[Operand, Operand]:
    """The next token and its probability. It is a timestamp if those together are likelier than any other token."""
    others, times = ops.split(ops.softmax(logits, 0), [first_time, TIMES])
    best, of_times = others.reduce_max(), times.reduce_sum()
    is_time = of_times.greater(best)
    token = ops.where(is_time, ops.arg_max(times, 0) + first_time, ops.arg_max(others, 0))
    return token, ops.where(is_time, times.reduce_max() / of_times, best)


def collect_segments(
    tracer: Tracer, window: Decoded, vocabulary: Vocabulary, first: Operand, frames: Operand
) -> tuple[Operand, Operand]:
    """Hand the medium the segments of a window of so many `frames`, which starts at the sound's frame `first`.

    It gives how many frames are done, and the medium's count of segments. A segment that is left open is heard again in
    the next window, unless it is the only one.
    """
    zero, first_time = first.like(0), first.like(vocabulary.first_time)
    places = constant(np.arange(window.tokens.size), "int32")
    count = window.length - window.token.equal(zero.like(vocabulary.end)).cast("int32")
    tokens = ops.where(places.lesser(count), window.tokens, first_time + (TIMES - 1))
    is_time = tokens.greater_or_equal(first_time)
    is_after_text = ops.concat(
        [constant([0], "uint8"), pieces.span(is_time, 0, 0, tokens.size - 1).logical_not()], 0
    )
    closes = is_time.logical_and(is_after_text)
    ends_closed = ops.gather(closes, count - 1)
    is_whole = ends_closed.logical_or(window.reopened.equal(zero))
    closes = closes.logical_and(places.lesser(count + is_whole.cast("int32"))).cast("int32")

    def collect(_: Operand, opening: Operand, __: Operand) -> list[Operand]:
        closing = ops.arg_max(closes * places.greater(opening).cast("int32"), 0)
        start, end = (
            first + ops.min((ops.gather(tokens, i) - first_time) * 2, frames) for i in (opening, closing)
        )
        last = ops.where(start.lesser(end), closing, opening)  # nothing is said after the sound's end
        (total,) = tracer.call("collect", [tokens, opening + 1, last, start, end], [((), "int32")])
        return [closing + 1, total]

    _, total = tracer.each(closes.reduce_sum(), collect, [zero, zero])
    return ops.where(is_whole, frames, window.reopened * 2), total
