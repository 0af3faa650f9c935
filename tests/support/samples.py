"""Inputs for the shared files: real ones where there are some, else seeded noise."""

import re

import numpy as np
from PIL import Image

from support.oracle import photo
from support.shared import shared


def tokens(sentence):
    """MiniLM's ids and attention mask, for a sentence whose words are all in its vocabulary."""
    vocabulary = shared("inputs/minilm_vocab.txt").read_text("utf-8").split("\n")
    ids = [vocabulary.index(word) for word in ["[CLS]", *re.findall(r"\w+", sentence.lower()), "[SEP]"]]
    return [np.pad(np.array([row], np.int32), [(0, 0), (0, 128 - len(ids))]) for row in (ids, [1] * len(ids))]


def stored(pixels, spec):
    """Pixels from 0 to 255, as an input's type holds them."""
    if spec["dtype"] == "float32":
        return pixels.astype(np.float32) / 255
    if spec["dtype"] == "int16":
        return pixels.astype(np.int16) * 128
    return (pixels.astype(int) + np.iinfo(spec["dtype"]).min).astype(spec["dtype"])


def picture(name, spec):
    shape = spec["shape"]
    if shape[1] == 3:
        return stored(photo(name, *shape[2:]).transpose(0, 3, 1, 2), spec)
    pixels = photo(name, *shape[1:3])
    return stored(pixels if shape[3] == 3 else pixels[..., 1:2], spec)


def digit(number, spec):
    return stored(
        np.asarray(Image.open(shared(f"inputs/mnist_sample{number}.png")).convert("L")), spec
    ).reshape(spec["shape"])


def _noise(spec, random):
    shape, dtype = spec["shape"], spec["dtype"]
    if dtype == "string":
        return np.asarray(np.char.add(b"word ", np.asarray(random.integers(0, 999, shape), "S3")))
    if dtype == "float32":
        return np.asarray(random.uniform(-1, 1, shape), dtype)
    if "scale" in spec:
        reach = 100_000 if dtype == "int32" else 8000 if dtype == "int16" else 127
        return np.asarray(random.integers(0 if dtype == "uint8" else -reach, reach, shape), dtype)
    return np.asarray(
        random.integers(0, 2, shape) if dtype == "bool" else random.integers(1, 4, shape), dtype
    )


def inputs(name, specs, seed):
    random, shape = np.random.default_rng(seed), specs[0]["shape"]
    if "minilm" in name:
        return tokens("A cat sleeps on the warm window")
    if "mnist" in name:
        return [digit(seed + 3, specs[0])]
    if "dilated_conv" in name:
        return [random.random((2, 9, 14, 3), np.float32)]
    if "while_op" in name:  # LiteRT loses the string if the loop turns twice
        return [np.array([1], np.int32), np.array([b"kept"])]
    if "kv_cache" in name:
        return [_noise(spec, random) if spec["dtype"] == "float32" else _positions(spec) for spec in specs]
    if name.startswith("models/") and len(shape) == 4 and min(shape[1:3]) > 2 and shape[2] > 16:
        return [picture("chelsea" if "mobilenet_v2" in name or "resnet" in name else "astronaut", specs[0])]
    return [np.asarray(_noise(spec, random)) for spec in specs]


def _positions(spec):
    return np.arange(np.prod(spec["shape"]), dtype=spec["dtype"]).reshape(spec["shape"])
