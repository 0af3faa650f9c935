"""Work that a page repeats for hours. Each maker gives the function to repeat."""

import gc
import itertools
import sys
import wave

import numpy as np

import litewebnn as lw

_made = {}


async def gpt_steps(backend):
    gpt = lw.nn.GPT(65, 64, width=128, heads=4, layers=4)
    step = lw.compile_step(
        lambda x, y: lw.nn.cross_entropy(gpt(x), y), lw.optim.AdamW(gpt.parameters()), backend, 1
    )
    return lambda: step(*lw.rng().integers(65, size=(2, 12, 64)))


async def runs(backend):
    """A camera loop: a canvas in, and arrays out."""
    import js

    b, canvas = lw.GraphBuilder(), js.OffscreenCanvas.new(64, 48)
    canvas.getContext("2d").fillRect(0, 0, 9, 9)
    x = b.conv2d(b.input("x", [1, 3, 16, 16]), b.constant(np.ones((8, 3, 3, 3), np.float32)))
    session = (
        await b.build({"y": b.relu(x), "best": b.arg_max(x, 1)})
        .with_pixel_input(range=(0, 1))
        .compile(backend)
    )
    return lambda: session.run(canvas)


async def cycles(backend):
    """Load, compile and run. Every other session is closed, and the rest are just dropped."""
    data, closes = (
        lw.trace(lw.nn.Linear(512, 512), np.zeros((1, 512))).to_bytes(),
        itertools.cycle([True, False]),
    )

    async def cycle():
        session = await lw.load(data).compile(backend)
        await session.run(np.zeros((1, 512), np.float32))
        if next(closes):
            await session.close()

    return cycle


async def prepare_frames(file, detector, films, backend):
    """Make `frames` a work: a tracker goes round and round some files' pictures."""
    tracker = (await lw.tasks.load(file, detector=detector, backend=backend)).tracker()
    pictures = itertools.cycle([await lw.page.picture(each) for each in films])
    _made["frames"] = lambda: tracker(next(pictures))


async def prepare_speech(file, half_a_minute, minutes):
    """Load a Whisper, and write a WAV file of two minutes and a longer one."""
    _made["speech"] = await lw.tasks.load(file)
    for name, count in ("minutes.wav", 2), ("all.wav", minutes):
        with wave.open(name, "wb") as sound:
            sound.setparams((1, 2, 16000, 0, "NONE", ""))
            for _ in range(2 * count):
                sound.writeframes(half_a_minute)


async def transcribe(name):
    """The time at which the last segment ends."""
    return (await _made["speech"](name)).segments[-1].end


async def next_ids():
    return [figure.id for figure in await _made["frames"]()]


async def repeat(work, backend, count):
    """The collector stays off from here on, so whatever a reference cycle holds shows as growth."""
    gc.disable()
    if work not in _made:
        _made[work] = await globals()[work](backend)
    for _ in range(count):
        await _made[work]()


async def objects():
    """Garbage counts too. A page that makes few Python objects may not collect it for many large models."""
    return len(gc.get_objects()) + sys.getallocatedblocks()
