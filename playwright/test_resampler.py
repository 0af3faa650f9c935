"""The resampler's kernels give NumPy's bits, whatever the numbers, and all crops of a picture see one frame."""

import numpy as np


async def differing_crops(count):
    from litewebnn.browser import resampler
    from litewebnn.io import resampling

    random, wrong = np.random.default_rng(0), []
    odd = [np.nan, np.inf, -np.inf, 0, -7, 1e30, -3e9, 2e6, 1e-30]
    for _ in range(count):
        height, width = random.choice([1, 2, 5, 16, 37, 90, 530], 2).tolist()
        pixels = random.integers(0, 256, (height, width, random.choice([1, 3, 4, 4])), np.uint8)
        pixels[: random.choice([0, height // 2, height]), :, 3:] = 255
        still, opaque = resampler.still_of(pixels), resampling.flattened(pixels)
        for _ in range(6):  # so a crop that wrote over the picture would show
            region = random.uniform([-0.2, -0.2, 0, 0], [1.2, 1.2, 2, 2]) * ((width, height) * 2)
            region = [*random.choice([region, region.round(), [width / 2, height / 2, width, height]]), 0]
            if random.random() < 0.3:
                region[4] = random.uniform(-4, 4)
            if random.random() < 0.2:
                region[random.integers(5)] = random.choice(odd)
            size, outside = random.choice([1, 2, 3, 8, 21], 2).tolist(), [None, 0, 114][random.integers(3)]
            call = [*map(float, region)], *size, outside, ["area", "centre", "corner"][random.integers(3)]
            if (resampler.crop(still, *call) != resampling.crop(opaque, *call)).any():
                wrong.append(repr((pixels.shape, call)))
    return wrong


async def test_crops_are_numpys(python, length):
    assert await python(differing_crops, length(60, 2000)) == []


async def differing_masks(count):
    from litewebnn.io import resampling
    from litewebnn.tasks.pictures import paint

    random, wrong = np.random.default_rng(0), []
    for _ in range(count):
        across, down, width, height = random.choice([1, 2, 7, 12, 33], 4).tolist()
        channels = int(random.choice([0, 0, 1, 2, 3, 4, 21, 300]))
        classes = max(channels, 2) if channels else int(random.choice([3, 256, 257, 70000]))
        scores = random.normal(size=(down, across, channels or 1)) * (1 if channels else classes)
        scores = scores.repeat(patch := random.choice([1, 4]), 0).repeat(patch, 1)[:down, :across]
        scores = scores.round(random.choice([0, 6])).astype(np.float32)
        is_odd = random.random(scores.shape) < random.choice([0, 0, 0.1, 1])
        scores[is_odd] = random.choice([np.nan, np.inf, -np.inf], is_odd.sum())
        call = resampling.Map(across, down, channels, classes, 0.5), 3 * width, height
        for ours, numpys in zip(paint(scores, *call), resampling.paint(scores, *call), strict=True):
            if ours.dtype != numpys.dtype or not np.array_equal(ours, numpys):
                wrong.append(repr(call))
    return wrong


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
    first, found = Picture(context.canvas), []
    for color in "red", "blue":
        context.fillStyle = color
        context.fillRect(0, 0, 8, 8)
        found += [corner(first), corner(Picture(context.canvas))]
    return [*found, corner(first)]


async def test_all_crops_of_a_picture_see_one_frame(python):
    red, blue = [255, 0, 0, 255], [0, 0, 255, 255]
    assert await python(crops_of_a_changing_canvas) == [red, red, red, blue, red]
