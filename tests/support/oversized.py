"""Small files that ask for more than a limit allows. `python -m support.oversized FOLDER` tries them under caps."""

import asyncio
import io
import json
import signal
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from support import fuzzing
from support.tiny_files import TinyFile, one_operator, options

X = np.zeros((1, 2, 2, 1), np.float32)


def long_file(folder):
    with (path := folder / "long.tflite").open("wb") as file:
        file.truncate(5 << 30)  # a hole, which takes no room
    return path


def shaped(*shape, **fields):
    file = one_operator("RELU", X)
    vars(file.graph.tensors[0]).update(shape=list(shape), **fields)
    return file.bytes()


def told(kind, *constants, first=X, table=None):
    file = TinyFile()
    inputs = [*([] if first is None else [file.input(first)]), *map(file.constant, constants)]
    return file.returns(*file.operator(kind, inputs, [file.tensor()], table)).bytes()


def composites(depth, calls):
    file = TinyFile()
    for level in range(depth):
        x = file.input(X)
        for _ in range(calls):
            table = options("StableHLOComposite", decompositionSubgraphIndex=level + 1)
            (x,) = file.operator("STABLEHLO_COMPOSITE", [x], [file.tensor()], table)
        file.returns(x).subgraph()
    return file.returns(file.input(X)).bytes()


def long_sequence(folder):
    file, one = TinyFile(), np.ones((1, 1), np.float32)
    inputs = [file.tensor(shape=[10**6, 1, 1])]
    file.graph.inputs += inputs
    inputs += [
        file.constant(one),
        file.constant(one),
        file.constant(one[0]),
        file.tensor(shape=[1, 1], isVariable=True),
    ]
    table = options("SequenceRNN", timeMajor=True)
    return file.returns(*file.operator("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [file.tensor()], table)).bytes()


def zip_bomb(folder):
    data = io.BytesIO(fuzzing.with_metadata())
    with (
        zipfile.ZipFile(data, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("zeros", "w") as member,
    ):
        for _ in range(257):
            member.write(bytes(1 << 20))
    return data.getvalue()


CASES = {
    "a file": (long_file, "5,368,709,120"),
    "a tensor": (lambda _: shaped(1 << 16, 1 << 16, 1 << 16, 1 << 16), "elements of a tensor"),
    "an empty tensor": (lambda _: shaped(0, 1 << 30, 1 << 30), "elements of a tensor"),
    "a sparse tensor": (
        lambda _: shaped(1 << 20, 1 << 20, sparsity=schema.SparsityParametersT([0, 1])),
        "elements",
    ),
    "a rank": (lambda _: shaped(*[1] * 99), "rank: 99"),
    "a tiling": (lambda _: told("TILE", [1, 1 << 15, 1 << 15, 1]), "TILE"),
    "a resize": (lambda _: told("RESIZE_NEAREST_NEIGHBOR", [2**31 - 1, 1]), "RESIZE"),
    "a range": (lambda _: told("RANGE", 0, 2**31 - 1, 1, first=None), "RANGE"),
    "nesting": (lambda _: composites(40, 1), "nesting of subgraphs: 33"),
    "operators": (lambda _: composites(25, 2), "the model's operators"),
    "steps": (long_sequence, "the steps: 1,000,000"),
    "an archive": (zip_bomb, "unzipped bytes"),
}


def main(folder):
    sources, messages = {name: make(folder) for name, (make, _) in CASES.items()}, {}
    warnings.simplefilter("error")  # a model runs without its archive, and a warning says why
    fuzzing.cap_memory(100 << 20)
    for name, source in sources.items():
        signal.alarm(5)
        try:
            asyncio.run(lw.load(source).compile())
        except (lw.LimitError, UserWarning) as error:
            messages[name] = str(error)
    json.dump(messages, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
