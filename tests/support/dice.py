"""Seeded choices."""

import numpy as np


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return bool(self.int(0, 1))

    def pick(self, items):
        return items[self.int(0, len(items) - 1)]

    def shuffled(self, items):
        return [items[i] for i in self.random.permutation(len(items))]

    def some(self, **options):
        return {name: value for name, value in options.items() if self.flag()}

    def pair(self, most):
        return self.int(1, most), self.int(1, most)
