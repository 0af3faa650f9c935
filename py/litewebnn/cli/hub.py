"""ResNet-18 and MiniLM as .tflite files. Their graphs are built here around the hub's weights, with no PyTorch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from litewebnn.authoring.builder import GraphBuilder
from litewebnn.graph import Array, Operand
from litewebnn.hosting import SetupError, extra
from litewebnn.model import Model
from litewebnn.terminal import notice
from litewebnn.training.safetensors import load_safetensors

RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
IMAGENET_LABELS = "microsoft/resnet-50"
"""A model whose configuration names the classes, as the ResNet-18's doesn't."""

Weights = Mapping[str, Array]
Width = Literal["int8", "float16", "float32"]


def converted(width: Width) -> dict[str, bytes]:
    names = json.loads(download(IMAGENET_LABELS, "config.json").read_bytes())["id2label"]
    labels = [names[str(i)].partition(",")[0] for i in range(len(names))]
    return {
        "resnet18.tflite": resnet18(weights_of(RESNET)).to_bytes(
            weights=width, labels=labels, normalization="imagenet"
        ),
        "imagenet_labels.txt": "".join(f"{label}\n" for label in labels).encode(),
        "minilm.tflite": minilm(weights_of(MINILM)).to_bytes(weights=width),
        "minilm_vocab.txt": download(MINILM, "vocab.txt").read_bytes(),
    }


def download(repository: str, file: str) -> Path:
    hub = extra("huggingface_hub", "hub")
    notice(f"fetching {file} of {repository}")
    try:
        return Path(hub.hf_hub_download(repository, file))
    except Exception as error:  # the client lets those of its HTTP library through
        raise SetupError(f"can't fetch {file} of {repository}: {error}") from error


def weights_of(repository: str) -> Weights:
    return load_safetensors(download(repository, "model.safetensors"))


def resnet18(weights: Weights) -> Model:
    """ResNet-18, which takes [1, 3, 224, 224] with ImageNet's normalization, and gives 1,000 logits."""
    b = GraphBuilder()

    def block(x: Operand, conv: str, norm: str, stride: int) -> Operand:
        filter = b.constant(weights[f"{conv}.weight"])
        x = b.conv2d(x, filter, strides=[stride] * 2, padding=[filter.shape[2] // 2] * 4, label=conv)
        names = "running_mean", "running_var", "weight", "bias"
        mean, variance, scale, bias = (b.constant(weights[f"{norm}.{name}"]) for name in names)
        return b.batch_normalization(x, mean, variance, scale=scale, bias=bias)

    x = block(b.input("image", [1, 3, 224, 224]), "conv1", "bn1", 2).relu()
    x = b.max_pool2d(x, window_dimensions=[3, 3], strides=[2, 2], padding=[1] * 4)
    for name in (f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = block(block(x, f"{name}.conv1", f"{name}.bn1", stride).relu(), f"{name}.conv2", f"{name}.bn2", 1)
        x = b.relu(y + (block(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride > 1 else x))
    return b.build({"logits": dense(b.reduce_mean(x, axes=[2, 3]), weights, "fc")})


def minilm(weights: Weights, length: int = 128, layers: int = 6, heads: int = 12) -> Model:
    """MiniLM, which takes ids and their mask, and gives a sentence's vector of length 1."""
    b = GraphBuilder()

    def norm(x: Operand, name: str) -> Operand:
        scale, bias = (b.constant(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return b.layer_normalization(x, scale=scale, bias=bias, axes=[1], epsilon=1e-12)

    ids, mask = (b.input(name, [1, length], "int32") for name in ("input_ids", "attention_mask"))
    words, places, kinds = (
        weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    x = norm(
        b.gather(b.constant(words), b.reshape(ids, [length])) + (places[:length] + kinds[0]), "embeddings"
    )
    kept, size = b.cast(mask, "float32"), x.shape[1] // heads
    for name in (f"encoder.layer.{i}" for i in range(layers)):
        q, k, v = (
            dense(x, weights, f"{name}.attention.self.{part}")
            .reshape([length, heads, size])
            .transpose(permutation=order)
            for part, order in (("query", [1, 0, 2]), ("key", [1, 2, 0]), ("value", [1, 0, 2]))
        )
        attended = b.softmax(q @ k / np.sqrt(size) + (kept - 1) * 1e9, 2) @ v
        joined = attended.transpose(permutation=[1, 0, 2]).reshape(x.shape)
        x = norm(x + dense(joined, weights, f"{name}.attention.output.dense"), f"{name}.attention.output")
        hidden = dense(x, weights, f"{name}.intermediate.dense").gelu()
        x = norm(x + dense(hidden, weights, f"{name}.output.dense"), f"{name}.output")
    total = kept @ x
    return b.build({"embedding": total / b.reduce_l2(total)})


def dense(x: Operand, weights: Weights, name: str) -> Operand:
    product = x @ weights[f"{name}.weight"].T
    return product + weights[f"{name}.bias"] if f"{name}.bias" in weights else product
