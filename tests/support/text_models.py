"""The tiny models of text that tools/convert_text_models.py stores, and their check against `transformers`."""

import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import check_text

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
