"""The tiny models of text that tools/convert_text_models.py stores, and their check against `transformers`."""

import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import check_text
from support.tiny_files import TinyFile, options

AWKWARD = [
    "ΟΔΥΣΣΕΥΣ met  Zoë,\tRe\u0301sume\u0301 (İstanbul)\nand Straße.",
    "𠮷野家 in 東京: すし, 한국어 😀😀 \ufb01ne ½ don't",
    "a" * 120 + " Paris [SEP] Paris\xa0Paris",
]
"""Texts in which a normalizer changes lengths, pieces are unknown, or JavaScript's strings differ from Rust's."""


@cache
def _unpacked():
    folder = TemporaryDirectory()
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored/text_models.zip") as archive:
        archive.extractall(folder.name)
    return folder


def folder_of(kind):
    return Path(_unpacked().name) / kind


async def check(kind, call):
    """`call` runs a function of some source, as a page's `call` does."""
    model, files, cases = check_text.arguments(folder_of(kind))
    found, *_ = await call(check_text.ANSWERS, "answers", model, files, cases)
    assert len(found) == len(cases) > 0
    for ours, case in zip(found, cases):
        assert check_text.distance(ours, case["answer"]) <= check_text.TOLERANCE, (case, ours)


PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", "cafe", "café", "##s"]
VOCABULARY = "\n".join(PIECES).encode()


def of_any_length(has_mask=True):
    """A file with int64 inputs, whose vector for a token counts its piece, and then the places in its window."""
    file = TinyFile()
    ids, *_ = (
        file.input(np.zeros((1, 1), np.int64), name=name, shapeSignature=[1, -1])
        for name in ("ids", "mask")[: 1 + has_mask]
    )

    def made(kind, *inputs, table):
        return file.operator(kind, [*inputs], [file.tensor()], table)[0]

    rows = made("GATHER", file.constant(np.eye(9, 10, dtype=np.float32)), ids, table=options("Gather"))
    places = made("SUM", rows, file.constant([1, 2]), table=options("Reducer", keepDims=True))
    last = made("MUL", places, file.constant(np.eye(10, dtype=np.float32)[9]), table=options("Mul"))
    return file.returns(made("ADD", rows, last, table=options("Add"))).bytes()
