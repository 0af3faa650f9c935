"""However an array lies in memory, an engine gets the bytes that NumPy itself would write."""

import numpy as np
import pytest

from litewebnn.io.flattening import as_bytes


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32"])
@pytest.mark.parametrize(
    "shape", [(2, 8, 3, 1), (2, 8, 3, 4), (9, 8, 300, 1), (9, 8, 300, 4), (9, 9, 300, 1)]
)
def test_packed_weights_keep_their_order(shape, dtype):
    packed = np.random.default_rng(0).integers(100, size=shape).astype(dtype).transpose(0, 2, 1, 3)
    for view in packed, packed[..., ::-1], np.broadcast_to(packed[:1], packed.shape), packed[0, 0, 0, 0, ...]:
        assert as_bytes(view).tobytes() == view.tobytes()


def test_contiguous_bytes_are_a_view_that_an_engine_can_fill():
    array = np.zeros((3, 4), np.float32)
    assert np.shares_memory(as_bytes(array), array)
