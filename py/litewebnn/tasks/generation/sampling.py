"""Graph functions that pick a token by its logits, and the options that they go by."""

import random
from typing import Any, NamedTuple, Self

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Graph, Operand, constant
from litewebnn.tasks.options import Option

_MOST = 1e38
MAX_TOKENS = Option("max_tokens", "int32", 0, _MOST, "0 or more", _MOST, _MOST)
TEMPERATURE = Option("temperature", "float32", 0, _MOST, "0 or more", 0, 0)
TOP_K = Option("top_k", "int32", 1, _MOST, "1 or more, or None for all", 50, _MOST)
TOP_P = Option("top_p", "float32", 1 / _MOST, 1, "above 0 and at most 1", 1, 1)
SEED = Option("seed", "int32", -1e308, 1e308, "a whole number", 0, 0)
REPETITION_PENALTY = Option("repetition_penalty", "float32", 1, 100, "a number from 1 to 100", 1, 1)
OPTIONS = MAX_TOKENS, TEMPERATURE, TOP_K, TOP_P, SEED, REPETITION_PENALTY

NOT_FINITE = "the model's logits aren't finite; its device may compute in too few bits"

_SORTED = 64, 1024
"""How many of the likeliest tokens are sorted at first, and if those don't settle the draw. After that all are."""
_ODD_NUMBERS = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F
_FRACTION_BITS = 24


class Sampling(NamedTuple):
    """The options of one reply."""

    temperature: float
    top_k: float
    top_p: float
    seed: int
    repetition_penalty: float

    @classmethod
    def checked(
        cls, temperature: Any, top_k: Any, top_p: Any, seed: Any, repetition_penalty: Any = 1
    ) -> Self:
        SEED.checked(seed)
        seed = random.getrandbits(32) if seed is None else int(seed) % 2**32
        settings = TEMPERATURE.checked(temperature), TOP_K.checked(top_k), TOP_P.checked(top_p)
        return cls._make([*settings, seed, REPETITION_PENALTY.checked(repetition_penalty)])

    @property
    def is_plain_greedy(self) -> bool:
        """Whether the largest of the model's own logits wins, so that no sampler has to run."""
        return not self.temperature and self.repetition_penalty == 1

    def inputs(self, step: int) -> list[Array]:
        """The `settings` and the `counter` of `sampled`, for a reply that has `step` tokens so far."""
        return [np.array(self[:3], np.float32), np.array([self.seed, step], np.uint32)]


def greedy(logits: Operand) -> Operand:
    """The id of the largest logit, or -1 if that isn't finite."""
    best = ops.arg_max(logits, 0, keep_dimensions=True, output_data_type="int32")
    return ops.where(abs(logits.gather(best)).lesser(logits.like(np.inf)), best, best.like(-1))


def penalized(logits: Operand, penalty: Operand, seen: Operand) -> Operand:
    """The logits, with those of the `seen` ids lowered as `transformers` does it. Each id counts once."""
    own = logits.gather(seen)
    lowered = ops.where(own.lesser(own.like(0)), own * penalty, own / penalty)
    return ops.scatter_elements(logits, seen, lowered)


def sampled(logits: Operand, settings: Operand, counter: Operand) -> Operand:
    """An id at random. The temperature comes first, then top-k, and then top-p among the tokens that are left.

    `settings` has those three, and `counter` has the seed and the number of earlier draws.
    """
    temperature, top_k, top_p = ops.split(settings, 3)
    scaled = (logits - logits.reduce_max()) / temperature.clamp(min_value=1e-30)
    top_k = ops.where(temperature.equal(temperature.like(0)), top_k.like(1), top_k)
    top_k = top_k.clamp(max_value=logits.size).cast("int32")
    given = [logits, ops.softmax(scaled, 0), top_k, top_p, _fraction(*ops.split(counter, 2))]
    first, *larger = [size for size in _SORTED if size < logits.size] + [logits.size]
    id = _drawn(first, *given)
    for size in larger:  # each is a loop of at most one iteration
        state = [id.lesser(id.like(0)), id]
        inputs = [Operand(*x.type) for x in (*state, *given)]
        _, id = ops.loop(state, given, Graph(inputs, [constant([0], "uint8"), _drawn(size, *inputs[2:])]))
    return id


def _drawn(
    size: int, logits: Operand, probabilities: Operand, top_k: Operand, top_p: Operand, fraction: Operand
) -> Operand:
    """The id at `fraction` of the kept tokens' probability, or -1 if the `size` likeliest don't tell it."""
    _, ids = ops.top_k(logits, size)
    sums = ops.cumulative_sum(probabilities.gather(ids), 0)

    def first_reaching(probability: Operand) -> Operand:
        return sums.lesser(probability).cast("int32").reduce_sum(keep_dimensions=True)

    def is_sorted(place: Operand) -> Operand:
        return place.lesser(place.like(size))

    def sum_up_to(place: Operand) -> Operand:
        return ops.where(is_sorted(place), sums.gather(place), sums.like(1))

    last = first_reaching(top_p * sum_up_to(top_k - 1))
    place = first_reaching(fraction * sum_up_to(last))
    knows_top_k = is_sorted(top_k - 1).logical_or(top_k.equal(top_k.like(logits.size)))
    knows_top_p = is_sorted(last).logical_or(top_p.equal(top_p.like(1)))
    is_known = knows_top_k.logical_and(knows_top_p).logical_and(is_sorted(place))
    return ops.where(is_known, ids.gather(place), ids.like(-1))


def _fraction(seed: Operand, step: Operand) -> Operand:
    """A number from 0 up to 1 that is a hash of two uint32, so that every backend draws the same."""

    def mixed(x: Operand) -> Operand:
        for odd in _ODD_NUMBERS:
            x = x * (2 * x + odd) + odd  # no two values have the same result
            x = x * 2**16 + x / 2**16  # the halves change places
        return x

    high_bits = mixed(mixed(seed) + step) / (1 << (32 - _FRACTION_BITS))
    return ops.cast(high_bits, "float32") / (1 << _FRACTION_BITS)
