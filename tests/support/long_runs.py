"""Work that a page repeats for hours. Each maker gives the function to repeat."""

import gc
import sys

import litewebnn as lw

_made = {}


async def gpt_steps(backend):
    gpt = lw.nn.GPT(65, 64, width=128, heads=4, layers=4)
    step = lw.compile_step(
        lambda x, y: lw.nn.cross_entropy(gpt(x), y), lw.optim.AdamW(gpt.parameters()), backend, 1
    )
    return lambda: step(*lw.rng().integers(65, size=(2, 12, 64)))


async def repeat(work, backend, count):
    if work not in _made:
        _made[work] = await globals()[work](backend)
    for _ in range(count):
        await _made[work]()


async def objects():
    gc.collect()
    return len(gc.get_objects()) + sys.getallocatedblocks()
