"""Tries damaged files, under a cap on memory and time: `python -m support.fuzzing FIRST LAST`.

The limits on a tensor's size and on steps are lowered to match, so a cap is hit only where they fail to bound a file.
"""

import asyncio
import io
import json
import resource
import signal
import sys
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import ml_dtypes
import numpy as np
import safetensors.numpy
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import litewebnn as lw
from litewebnn import limits, passes
from litewebnn.backends.protocol import Options
from litewebnn.backends.wasm import Wasm
from litewebnn.backends.webnn import WebNN
from litewebnn.backends.webnn.target import Target
from litewebnn.browser import exif
from litewebnn.export import in_worker, writer
from litewebnn.io.arrays import sample_inputs
from litewebnn.passes.segments import part, split
from support import mutations
from support.dice import Dice
from support.litert_cases import MAKERS
from support.litert_cases.maker import Maker
from support.picture_files import ULTRALYTICS, reshaper, saved, with_archive
from support.random_graphs import RandomGraph
from support.shared import ROOT, shared
from support.tiny_files import one_operator, packed

MEMORY, SECONDS, ELEMENTS, PIECES = 1 << 30, 10, 1 << 18, 200


@cache
def small_files():
    return [path.read_bytes() for path in sorted(shared().glob("*/*.tflite")) if path.stat().st_size < 24_000]


@cache
def with_metadata():
    """A tiny model that has a real one's metadata, and an archive of labels."""
    real = schema.ModelT.InitFromPackedBuf(shared("models/mobilenet_v2_uint8.tflite").read_bytes(), 0)
    (entry,) = (entry for entry in real.metadata if entry.name == b"TFLITE_METADATA")
    model = one_operator("RELU", np.zeros((1, 2, 2, 3), np.float32)).model
    model.buffers.append(real.buffers[entry.buffer])
    model.metadata = [schema.MetadataT(entry.name, 1)]
    with zipfile.ZipFile(data := io.BytesIO(packed(model)), "a") as archive:
        for name in lw.load(shared("models/mobilenet_v2_uint8.tflite")).files:
            archive.writestr(zipfile.ZipInfo(name), "cat\ndog\n" * 20, zipfile.ZIP_DEFLATED)
    assert lw.load(data.getvalue()).labels
    return data.getvalue()


def one_operator_file(dice):
    kind = dice.pick(sorted(MAKERS))
    make, forms = MAKERS[kind]
    make(maker := Maker(kind, dice.pick(forms), dice.int(0, 10**6)))
    return maker.bytes()


async def use(model):
    """All that is done with a model, short of a browser."""
    repr(model)
    for signature in None, *model.signatures:
        program = model.program(signature)
        for backend, target in (WebNN(), Target.usual()), (Wasm(), None):
            graph, left = backend.lower(passes.simplify(program.graph), target, Options())
            for is_left, nodes in split(graph, left.__contains__):
                if not is_left:
                    backend.plan(part(nodes, graph.uses()), target).json()
        session = await model.compile(signature=signature)
        with suppress(TimeoutError):  # a loop that never ends is valid, and must be open to cancelling
            await asyncio.wait_for(session.run(*sample_inputs(program.inputs)), 0.3)


async def model_file(data):
    await use(lw.load(data))


async def checkpoint_file(data):
    layer = lw.nn.Linear(2, 1)
    optimizer = lw.optim.AdamW(layer.parameters())
    lw.Checkpoint.load(data).restore(layer, optimizer)
    layer(np.ones(2)).backward()
    optimizer.step()


@cache
def hub_weights():
    dtypes = [np.float16, ml_dtypes.bfloat16, np.int64, bool, ml_dtypes.float8_e4m3fn]
    return safetensors.numpy.save({str(i): np.ones((i, 2), dtype) for i, dtype in enumerate(dtypes)}, {})


async def weights_file(data):
    lw.load_safetensors(data)


async def exported_plan(text, weights):
    await use(in_worker.from_source(json.loads(text), weights))


async def picture_file(data):
    exif.take_orientation(data)


def damaged_metadata(dice):
    """LiteRT's, Ultralytics' or a photo's."""
    whose = dice.pick(["litert", "litert", "ultralytics", "photo"])
    if whose == "ultralytics":
        text = mutations.of_bytes(dice.pick([str, json.dumps])(ULTRALYTICS).encode(), dice)
        return partial(model_file, with_archive(reshaper([1, 192], label_file="a"), {"a": text}))
    if whose == "photo":
        data = saved(Image.new("RGB", (3, 2)), dice.pick(["WEBP", "PNG"]), 6)
        return partial(picture_file, mutations.of_bytes(data, dice))
    return partial(model_file, mutations.of_bytes(with_metadata(), dice))


def damaged(seed):
    """What is damaged, and the function that tries it."""
    dice = Dice(seed)
    kind = dice.pick(
        ["operator"] * 11 + ["file"] * 5 + ["metadata", "metadata", "checkpoint", "plan", "plan"]
    )
    if kind == "checkpoint":
        ours = (ROOT / "tests/stored/checkpoint-1.safetensors").read_bytes()
        attempt, data = dice.pick([(checkpoint_file, ours), (weights_file, hub_weights())])
        return kind, partial(
            attempt, dice.pick([mutations.of_bytes, mutations.of_safetensors])(data, dice)
        )
    if kind == "plan":
        program = RandomGraph(dice.int(0, 10**6)).model.program()
        source, weights = writer.source_of(program)
        text = json.dumps({"source": source})
        return kind, partial(
            exported_plan, mutations.of_json(text, dice), weights[: dice.pick([None] * 9 + [8])]
        )
    if kind == "metadata":
        return kind, damaged_metadata(dice)
    data = dice.pick(small_files()) if kind == "file" else one_operator_file(dice)
    return kind, partial(
        model_file, dice.pick([mutations.of_bytes, mutations.of_model, mutations.of_model])(data, dice)
    )


class Hang(BaseException):
    pass


def hang(*_):
    raise Hang


def outcome(attempt):
    """ "result", "refused", or else the traceback."""
    signal.alarm(SECONDS)
    try:
        with patch.multiple(limits, ELEMENTS=ELEMENTS, PIECES=PIECES):
            asyncio.run(attempt())
        return "result"
    except (Exception, Hang) as error:
        is_ours = isinstance(error, lw.Error) and "enough memory" not in str(error)
        return "refused" if is_ours else traceback.format_exc(-4)
    finally:
        signal.alarm(0)


def cap_memory(more):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, [pages * resource.getpagesize() + more] * 2)


def main(first, last):
    with_metadata()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, hang)
    cap_memory(MEMORY)
    counts, faults = Counter(), {}
    for seed in range(first, last):
        kind, attempt = damaged(seed)
        ended = outcome(attempt)
        if ended in ("result", "refused"):
            counts[f"{kind} {ended}"] += 1
        else:
            faults[seed] = ended
    json.dump({"counts": counts, "faults": faults}, sys.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
