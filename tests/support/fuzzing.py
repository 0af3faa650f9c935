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
from litewebnn.export import in_worker, writer
from litewebnn.io.archives import Unpacker
from litewebnn.io.arrays import sample_inputs
from litewebnn.passes.segments import part, split
from litewebnn.tasks.generation import conventions
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.tokenization.files import described
from litewebnn.tflite import litertlm
from support import chat_files, mutations, onnx_cases, onnx_models, scored_models
from support.dice import Dice
from support.label_files import LABEL_FILES
from support.litert_cases import MAKERS
from support.litert_cases.maker import Maker
from support.picture_files import ULTRALYTICS, reshaper, saved, with_archive
from support.random_graphs import RandomGraph
from support.scenes import STORED
from support.shared import ROOT, shared
from support.task_checks import tone, wav
from support.tiny_files import one_operator, packed

MEMORY, SECONDS, ELEMENTS, PIECES = 1 << 30, 10, 1 << 18, 200


@cache
def small_files():
    return [path.read_bytes() for path in sorted(shared().glob("*/*.tflite")) if path.stat().st_size < 24_000]


@cache
def onnx_files():
    """ONNX's own cases with their other inputs as weights, in a list for each operator, and then ours."""
    by_operator = {}
    for case in onnx_cases.plain_cases():
        if len(data := case.with_weights().data) < 24_000:
            by_operator.setdefault(case.name.partition("_")[0], []).append(data)
    return [*by_operator.values(), *([make()[0]] for make in onnx_models.MAKERS.values())]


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


@cache
def bundle_parts():
    """A .litertlm file's sections around a model of one operator; and a .task bundle's metadata and tokenizer."""
    turns = {"user": {"prefix": "<u>", "suffix": "<e>"}}
    whole = chat_files.litertlm(with_metadata(), prompt_templates=turns)
    older = chat_files.field(6, b"<s>") + chat_files.field(8, chat_files.field(3, b"<e>"))
    sections = {name: bytes(view) for name, view in litertlm.unpack(whole, Unpacker(len(whole))).items()}
    return whole, sections | {
        "METADATA": older,
        "TOKENIZER_MODEL": chat_files.trained(),
    }


async def language_file(data):
    await tokenizer_files(lw.load(data).files)


async def tokenizer_files(files):
    tokenizer = await Tokenizer.of(files, conventions.read(files))
    if tokenizer:
        tokenizer.decode(tokenizer.encode("To be"))
        tokenizer.decode(await tokenizer.prompt([{"role": "user", "content": "To be"}]))


def damaged_bundle(dice):
    """The header of a .litertlm file, which is mostly padding, or one of the files that a bundle has."""
    whole, files = bundle_parts()
    if dice.int(0, 1):
        end = int.from_bytes(whole[24:32], "little")
        return partial(language_file, mutations.of_bytes(whole[:end], dice) + whole[end:])
    names = dice.pick([["LLM_METADATA", "tokenizer.json"], ["METADATA", "TOKENIZER_MODEL"]])
    hurt = dice.pick(names)
    return partial(
        tokenizer_files, {name: files[name] for name in names} | {hurt: mutations.of_bytes(files[hurt], dice)}
    )


def damaged_metadata(dice):
    """LiteRT's, Ultralytics', a photo's or a language model's."""
    whose = dice.pick(["litert", "litert", "ultralytics", "language", "language"])
    if whose == "language":
        return damaged_bundle(dice)
    if whose == "ultralytics":
        text = mutations.of_bytes(dice.pick([str, json.dumps])(ULTRALYTICS).encode(), dice)
        return partial(model_file, with_archive(reshaper([1, 192], label_file="a"), {"a": text}))
    return partial(model_file, mutations.of_bytes(with_metadata(), dice))


@cache
def of_tasks():
    """For each file that a task reads, whole samples and the arguments of `task_file` for one."""
    b, picture = lw.GraphBuilder(), np.zeros((4, 6, 3), np.uint8)
    sounds = b.build({"y": b.input("samples", [1, 10]).softmax(1)})
    b = lw.GraphBuilder()
    texts = b.build({"y": b.gather(b.constant(np.eye(8, dtype=np.float32)), b.input("ids", [1, 6], "int32"))})
    detector, pieces = (
        (STORED / "six_guesses_with_anchors.tflite").read_bytes(),
        ["[CLS]", "[SEP]", "[UNK]", "a", "##b"],
    )
    bundle = with_archive(b"", {"inner.task": with_archive(b"", {"model.tflite": detector}), "notes": "a"})
    vocabulary = "\n".join(pieces)
    vocabularies = (
        vocabulary,
        json.dumps(described({"vocab.txt": vocabulary.encode()})),
        "<START> 0\n<UNKNOWN> 1\na 2",
    )
    photos = [saved(Image.fromarray(picture), format, 6) for format in ("JPEG", "PNG", "WEBP")]
    return {
        "sound": (
            [wav(tone(440, 8000, 0.002), 8000, width) for width in (1, 2, 3)],
            lambda data: (sounds, data, {"sample_rate": 16000}),
        ),
        "bundle": ([bundle], lambda data: (data, picture, {})),
        "anchors": ([detector], lambda data: (data, picture, {})),
        "scoring": (
            [scored_models.classifier("LOG", threshold=0.2), scored_models.segmenter("SOFTMAX", 3)],
            lambda data: (data, picture, {}),
        ),
        "calibration": (
            [scored_models.SIGMOIDS.encode()],
            lambda data: (scored_models.classifier("INVERSE_LOGISTIC", data.decode("latin-1")), picture, {}),
        ),
        "photo": (photos, lambda data: (detector, data, {})),
        "labels": (
            [*map(str.encode, LABEL_FILES.values())],
            lambda data: (detector, picture, {"labels": data}),
        ),
        "vocabulary": (
            [*map(str.encode, vocabularies)],
            lambda data: (texts, "a ab c", {"kind": "embedding", "tokenizer": data}),
        ),
    }


async def task_file(source, given, how):
    str(await (await lw.tasks.load(source, **how))(given))


def damaged(seed):
    """What is damaged, and the function that tries it. Seeds below 0 are for the files of tasks."""
    dice = Dice(abs(seed))
    if seed < 0:
        files, arguments = of_tasks()[kind := dice.pick([*of_tasks()])]
        return kind, partial(task_file, *arguments(mutations.of_bytes(dice.pick(files), dice)))
    kind = dice.pick(
        ["operator"] * 11
        + ["file"] * 5
        + ["metadata", "metadata", "checkpoint", "plan", "plan"]
        + ["onnx"] * 8
    )
    if kind == "onnx":
        data = dice.pick(dice.pick(onnx_files()))
        damage = dice.pick([mutations.of_bytes, *[mutations.of_onnx] * 3])
        return kind, partial(model_file, damage(data, dice))
    if kind == "checkpoint":
        ours = (ROOT / "tests/stored/checkpoint-1.safetensors").read_bytes()
        attempt, data = dice.pick([(checkpoint_file, ours), (weights_file, hub_weights())])
        return kind, partial(attempt, dice.pick([mutations.of_bytes, mutations.of_safetensors])(data, dice))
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
    bundle_parts()
    if last > 0:
        onnx_files()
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
