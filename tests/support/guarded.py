"""The SIMD machine with guard floats around all that a kernel is given."""

from unittest.mock import patch

import numpy as np

from litewebnn.backends.simd import arena
from litewebnn.backends.simd.instructions import SLACK
from litewebnn.backends.simd.machine import Machine

GUARD = 64
CANARY = 0x7FC0DEAD
"""A NaN, so a stray read that counts spoils the result, as a stray write spoils the guard."""


def spaced(lives):
    ends = np.cumsum([GUARD, *(life.size + GUARD for life in lives.values())]).tolist()
    return dict(zip(lives, ends)), ends[-1] - SLACK


class Guarded(Machine):
    """Runs twice: with each buffer apart and between guards, and then in the usual arena, whose results it gives."""

    def __init__(self, graph, kernels):
        self._usual, self._guards, self._copies = Machine(graph, kernels), [], {}
        with patch.object(arena, "place", spaced):
            super().__init__(graph, kernels)

    def _lay_out(self):
        views = super()._lay_out()
        if views:
            words = next(iter(views.values())).base.view(np.uint32)
            words[:] = CANARY
            for view in views.values():
                view[...] = 0
            self._guards.append((words, words == CANARY))
        return views

    def _address(self, array):
        if any(array is view for view in self._views.values()):
            return super()._address(array)
        if id(array) not in self._copies:
            words = np.pad(array.ravel().view(np.uint32), GUARD, constant_values=CANARY)
            self._guards.append((words, np.pad(np.zeros(array.size, bool), GUARD, constant_values=True)))
            self._copies[id(array)] = array, words[GUARD:]
        return super()._address(self._copies[id(array)][1])

    def run(self, arrays):
        guarded, usual = super().run(arrays), self._usual.run(arrays)
        assert all((words[mask] == CANARY).all() for words, mask in self._guards), (
            "a kernel wrote out of bounds"
        )
        np.testing.assert_equal(guarded, usual, "a kernel read out of bounds")
        return usual
