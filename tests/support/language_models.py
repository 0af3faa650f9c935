"""A prefill and then twenty tokens, with a cache that is carried."""

from contextlib import nullcontext

import numpy as np

import litewebnn as lw

PROMPT, TOKENS = 8, 20


def feeds(shapes, start, count):
    """The inputs but for the cache, for `count` tokens from position `start` on."""
    places = np.arange(start, start + count, dtype=np.int32)
    inputs = {"tokens": (places * 37 % 256)[None], "input_pos": places}
    if "mask" in shapes:
        inputs["mask"] = np.where(np.tri(*shapes["mask"][2:], start), 0, -np.inf).astype(np.float32)[
            None, None
        ]
    return inputs


def calls():
    return [("prefill_8", 0, PROMPT), *(("decode", PROMPT + i, 1) for i in range(TOKENS))]


def fed_calls(model):
    """Each of `calls` as a signature's name and its inputs."""
    shapes = {name: {x.name: x.shape for x in each.inputs} for name, each in model.signatures.items()}
    return [(name, feeds(shapes[name], start, count)) for name, start, count in calls()]


def cache_of(model):
    """What `carry` takes."""
    return {x.name: x.name for x in model.signatures["decode"].inputs if x.name.startswith("kv_cache")}


async def logits(data, backend, watching=nullcontext):
    """Those of each token, the reports, and what `watching` saw of all the runs."""
    model = lw.load(data)
    carry = cache_of(model)
    decode = await model.compile(backend, signature="decode", carry=carry)
    prefill = await model.compile(backend, signature="prefill_8", carry=carry, state=decode.state)
    results = []
    with watching() as seen:
        for signature, start, count in calls():
            session = decode if signature == "decode" else prefill
            shapes = {info.name: info.shape for info in session.inputs}
            results += (await session.run(feeds(shapes, start, count))).values()
    return results, [prefill.report, decode.report], seen


def litert_logits(data, kernels):
    """LiteRT's, and the bytes of the smallest tensor of the cache."""
    from support.oracle import LiteRt  # which a page lacks

    litert, cache, results = LiteRt(data, kernels), {}, []
    for signature, start, count in calls():
        shapes = {name: detail["shape"] for name, detail in litert.details(signature)[0].items()}
        empty = {
            name: np.zeros(shape, np.float32) for name, shape in shapes.items() if name.startswith("kv_")
        }
        cache = litert.call(signature, empty | cache | feeds(shapes, start, count))
        results += [cache.pop("logits")] if signature == "decode" else []
    return results, min(array.nbytes for array in cache.values())
