"""Runs in a page, and holds the resampler and the ways to read a picture to NumPy and to a canvas."""

import numpy as np

from litewebnn.browser import pictures, resampler
from litewebnn.io import resampling
from litewebnn.tasks.pictures import Picture, paint


async def differing_crops(count):
    random, wrong = np.random.default_rng(0), []
    odd = [np.nan, np.inf, -np.inf, 0, -7, 1e30, -3e9, 2e6, 1e-30]
    for _ in range(count):
        height, width = random.choice([1, 2, 5, 16, 37, 90, 530], 2).tolist()
        pixels = random.integers(0, 256, (height, width, random.choice([1, 3, 4, 4])), np.uint8)
        pixels[: random.choice([0, height // 2, height]), :, 3:] = 255
        still, opaque = resampler.Still(pixels), resampling.flattened(pixels)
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


async def differing_masks(count):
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


async def misread_pictures():
    """The largest difference between what a task sees of each kind of picture and what a canvas shows of it."""
    import js
    from pyodide.ffi import to_js

    y, x = np.mgrid[:24, :32]
    rgba = np.dstack([8 * x, 10 * y, 255 - 8 * x, np.where(y < 12, 255, 8 * x)]).astype(np.uint8)
    data, canvas = js.ImageData.new(32, 24), js.OffscreenCanvas.new(32, 24)
    data.data.assign(rgba.ravel())
    canvas.getContext("2d").putImageData(data, 0, 0)
    sources = {"data": data, "canvas": canvas, "bitmap": await js.createImageBitmap(data)}
    sources["opaque bitmap"] = await js.createImageBitmap(data, 0, 0, 32, 12)
    if hasattr(js, "VideoFrame"):
        yuv = to_js(np.uint8([*(40 + 5 * x).ravel(), *[100] * 192, *[150] * 192]))
        shape = {"format": "I420", "codedWidth": 32, "codedHeight": 24, "timestamp": 0}
        sources |= {
            "video": js.VideoFrame.new(yuv, **shape),
            "stretched video": js.VideoFrame.new(yuv, **shape, displayWidth=64, displayHeight=24),
            "turned video": js.VideoFrame.new(yuv, **shape, rotation=180),
            "frame of a canvas": js.VideoFrame.new(canvas, timestamp=0),
        }
    # All are read before any is cropped, so that two which shared their bytes would show.
    read, found = {name: await Picture.of(source) for name, source in sources.items()}, {}
    for name, picture in read.items():
        (width, height), shown = picture.size, pictures.read_picture(sources[name], *picture.size)
        (ours,) = picture.crop(
            np.float32([width / 2, height / 2, width, height, 0]), width, height, 0, "centre"
        )
        found[name] = int(np.abs(np.int16(ours[..., :3]) - resampling.flattened(shown)[..., :3]).max())
        getattr(sources[name], "close", int)()
    return found
