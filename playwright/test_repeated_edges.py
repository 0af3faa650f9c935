"""A region beyond a picture can repeat the picture's edge, as MediaPipe's crops for landmarks do."""

import numpy as np


async def crops(pixels, regions):
    import js

    from litewebnn.tasks.pictures import Picture, Region

    data = js.ImageData.new(*pixels.shape[1::-1])
    data.data.assign(pixels.ravel())
    return [
        [Picture(source).pixels(Region(*region), 64, 64, None, "corner") for region in regions]
        for source in (pixels, data)
    ]


async def test_the_edge_is_repeated_for_arrays_and_for_the_browsers_pictures(python):
    y, x = np.mgrid[:24, :32]
    pixels = np.dstack([8 * x, 10 * y, 0 * x + 60, 0 * x + 255]).astype(np.uint8)
    arrays, drawn = await python(
        crops, pixels, [(16, 12, 64, 64, 0), (5, 30, 90, 90, 0.6), (-99, 9, 9, 9, 2)]
    )
    np.testing.assert_array_equal(arrays[0], np.pad(pixels, [(20, 20), (16, 16), (0, 0)], "edge"))
    np.testing.assert_allclose(np.int32(drawn), np.int32(arrays), atol=3)
