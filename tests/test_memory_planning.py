"""Lives of tensors, and their places in an arena."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from litewebnn.passes import memory

BLOCKS = st.builds(
    lambda first, length, size: (memory.Life(first, first + length), size), *[st.integers(1, 400)] * 3
)


@given(st.lists(BLOCKS, max_size=30))
def test_blocks_that_live_together_lie_apart(blocks):
    lives, sizes = ({i: block[side] for i, block in enumerate(blocks)} for side in range(2))
    offsets, total = memory.place(lives, sizes)
    assert all(offsets[i] + size <= total for i, size in sizes.items())
    for (i, a), (j, b) in combinations(lives.items(), 2):
        if a.first <= b.last and b.first <= a.last:
            assert offsets[i] + sizes[i] <= offsets[j] or offsets[j] + sizes[j] <= offsets[i]


def test_a_chain_needs_two_blocks():
    lives = memory.lives([i, i + 1] for i in range(50))
    assert memory.place(lives, dict.fromkeys(lives, 64))[1] == 128


def test_what_comes_into_a_loop_lives_for_all_of_it():
    lives = memory.lives(["a", "ab", "bc", "c", ""], loops=[memory.Life(1, 4)])
    assert lives == {"a": (0, 4), "b": (1, 2), "c": (2, 3)}
