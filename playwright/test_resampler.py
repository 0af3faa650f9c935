"""The resampler's kernels give NumPy's bits, whatever the numbers, and all crops of a picture see one frame."""

import numpy as np
from PIL import Image

from support.picture_files import saved
from support.resampling_cases import differing_crops, differing_masks, misread_pictures


async def test_crops_are_numpys(python, length):
    assert await python(differing_crops, length(60, 2000)) == []


async def test_masks_are_numpys(python, length):
    assert await python(differing_masks, length(150, 5000)) == []


async def crops_of_a_changing_canvas():
    import js

    from litewebnn.browser import resampler
    from litewebnn.tasks.pictures import Picture

    def corner(picture):
        return picture.crop(np.float32([1, 1, 2, 2, 0]), 1, 1, None, "area")[0][0, 0].tolist()

    assert resampler.is_available()
    context = js.OffscreenCanvas.new(8, 8).getContext("2d")
    first, found = None, []
    for color in "red", "blue":
        context.fillStyle = color
        context.fillRect(0, 0, 8, 8)
        first = first or await Picture.of(context.canvas)
        found += [corner(await Picture.of(context.canvas)), corner(first)]
    return found


async def test_all_crops_of_a_picture_see_one_frame(python):
    red, blue = [255, 0, 0, 255], [0, 0, 255, 255]
    assert await python(crops_of_a_changing_canvas) == [red, red, blue, red]


async def test_each_kind_of_picture_is_read_as_it_is_shown(python):
    found = await python(misread_pictures)
    assert max(found.values()) <= 2, found


async def crops_of_a_photo(file, regions):
    from litewebnn.tasks.pictures import Picture

    picture = await Picture.of(file)
    return [picture.crop(np.float32(region), 64, 64, 0, sampling)[0] for region, sampling in regions]


async def test_a_large_photo_that_the_browser_shrinks_is_cropped_at_the_same_place(python):
    y, x = np.mgrid[:1205, :1803]  # ramps, which all filters leave as they are
    file = saved(
        Image.fromarray(np.uint8(np.dstack([(x - 850).clip(0, 255), (y - 200).clip(0, 255), x // 8]))), "BMP"
    )
    regions = [
        ([901, 602, 1803, 1803, 0], "area"),
        ([1000, 300, 300, 280, 0], "area"),
        ([901, 602, 999, 999, 0], "corner"),
    ]
    *averaged, sampled = np.abs(
        np.int16(await python(crops_of_a_photo, file, regions)) - await crops_of_a_photo(file, regions)
    )
    assert np.mean(averaged, (1, 2, 3)).max() < 0.6 and not sampled.any()
