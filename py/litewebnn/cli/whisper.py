"""Whisper as a .tflite file. Its graphs are built here around the hub's weights, with no PyTorch.

`encode` takes a log-mel spectrogram, and gives each decoder layer's keys and values of the sound. `decode` takes those,
a `token` and its `position`, and each layer's keys and values of the tokens before. It gives the latter with this
token's written in, and the `logits` of the next.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.cli.hub import Weights, Width, dense, download, weights_of
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Graph, Operand, constant
from litewebnn.io.packed import GENERATION, TOKENIZER, json_in
from litewebnn.model import Model
from litewebnn.ops import pieces
from litewebnn.runtime.program import Program

USUAL = "openai/whisper-tiny"
_MASKED = -1e30


def converted(name: str, width: Width) -> dict[str, bytes]:
    """`name` is a model's on the hub, or one of OpenAI's sizes, such as "base"."""
    repository = name if "/" in name else f"openai/whisper-{name.removeprefix('whisper-')}"
    config = json_in(download(repository, "config.json").read_bytes(), "config.json")
    if config.get("model_type") != "whisper":
        raise UnsupportedError(f"{repository} is not a Whisper, but a {config.get('model_type')!r:.60}")
    files = {file: download(repository, file).read_bytes() for file in (TOKENIZER, GENERATION)}
    stem = repository.rpartition("/")[2].removeprefix("whisper-")
    return {f"whisper-{stem}.tflite": to_bytes(config, weights_of(repository), files, width)}


def to_bytes(config: Mapping[str, Any], weights: Weights, files: Mapping[str, bytes], width: Width) -> bytes:
    """The file for what a hub's folder has: its config.json, its weights, and the files to pack."""
    if config["activation_function"] != "gelu":
        raise UnsupportedError(f"this Whisper has {config['activation_function']!r:.60} in the place of GELU")
    whisper = _Whisper(config, weights)
    encode = whisper.encode()
    return Model(encode, {"encode": encode, "decode": whisper.decode(encode)}, files).to_bytes(weights=width)


class _Whisper:
    def __init__(self, config: Mapping[str, Any], weights: Weights):
        self._config = config
        self._weights = {
            name.removeprefix("model."): x.astype(np.float32, copy=False) for name, x in weights.items()
        }

    def encode(self) -> Program:
        config, heads = self._config, self._config["encoder_attention_heads"]
        features = Operand(
            (1, config["num_mel_bins"], 2 * config["max_source_positions"]), np.dtype(np.float32)
        )
        x = pieces.with_axis(features.transpose(permutation=[0, 2, 1]), 1)
        for name, stride in ("encoder.conv1", 1), ("encoder.conv2", 2):
            filter, bias = (
                constant(self._weights[f"{name}.weight"][:, :, None]),
                self._constant(f"{name}.bias"),
            )
            x = x.conv2d(
                filter, bias=bias, strides=[1, stride], padding=[0, 0, 1, 1], input_layout="nhwc"
            ).gelu()
        x = x.reshape(x.shape[2:]) + self._weights["encoder.embed_positions.weight"]
        for layer in (f"encoder.layers.{i}" for i in range(config["encoder_layers"])):
            name, normal = f"{layer}.self_attn", self._norm(x, f"{layer}.self_attn_layer_norm")
            x = self._fed_forward(
                x + self._attended(normal, name, self._keys_and_values(normal, name, heads)), layer
            )
        x, outputs = self._norm(x, "encoder.layer_norm"), {}
        for i in range(config["decoder_layers"]):
            pair = self._keys_and_values(
                x, f"decoder.layers.{i}.encoder_attn", config["decoder_attention_heads"]
            )
            outputs[f"sound_keys_{i}"], outputs[f"sound_values_{i}"] = pair
        return _program({"input_features": features}, outputs)

    def decode(self, encode: Program) -> Program:
        config, heads = self._config, self._config["decoder_attention_heads"]
        token, position = (Operand((1,), np.dtype(np.int32)) for _ in range(2))
        inputs = {"token": token, "position": position} | {
            x.name: Operand(x.shape, x.dtype) for x in encode.outputs
        }
        context, outputs = config["max_target_positions"], {}
        mask = constant(np.arange(context), "int32").greater(position).cast("float32") * _MASKED
        table = self._constant("decoder.embed_tokens.weight")
        x = ops.gather(table, token) + ops.gather(self._constant("decoder.embed_positions.weight"), position)
        for i in range(config["decoder_layers"]):
            layer = f"decoder.layers.{i}"
            normal, caches = self._norm(x, f"{layer}.self_attn_layer_norm"), []
            for part, new in zip(
                ("keys", "values"), self._keys_and_values(normal, f"{layer}.self_attn", heads)
            ):
                name = f"own_{part}_{i}"
                inputs[name] = Operand((heads, context, new.shape[2]), new.dtype)
                outputs[name] = ops.update_slice(inputs[name], new, position * [0, 1, 0])
                caches.append(outputs[name])
            x += self._attended(normal, f"{layer}.self_attn", caches, mask)
            normal = self._norm(x, f"{layer}.encoder_attn_layer_norm")
            x += self._attended(
                normal, f"{layer}.encoder_attn", [inputs[f"sound_{part}_{i}"] for part in ("keys", "values")]
            )
            x = self._fed_forward(x, layer)
        last = self._weights.get("proj_out.weight", self._weights["decoder.embed_tokens.weight"])
        return _program(inputs, {"logits": self._norm(x, "decoder.layer_norm") @ last.T} | outputs)

    def _constant(self, name: str) -> Operand:
        return constant(self._weights[name])

    def _norm(self, x: Operand, name: str) -> Operand:
        scale, bias = self._constant(f"{name}.weight"), self._constant(f"{name}.bias")
        return ops.layer_normalization(x, scale=scale, bias=bias, axes=[1])

    def _keys_and_values(self, x: Operand, name: str, heads: int) -> list[Operand]:
        return [_by_head(dense(x, self._weights, f"{name}.{part}_proj"), heads) for part in "kv"]

    def _attended(
        self, x: Operand, name: str, pair: Sequence[Operand], mask: Operand | None = None
    ) -> Operand:
        keys, values = pair
        heads, _, size = keys.shape
        queries = _by_head(dense(x, self._weights, f"{name}.q_proj") / np.sqrt(size), heads)
        scores = queries @ keys.transpose(permutation=[0, 2, 1])
        attended = ops.softmax(scores + mask if mask else scores, 2) @ values
        return dense(
            attended.transpose(permutation=[1, 0, 2]).reshape(x.shape), self._weights, f"{name}.out_proj"
        )

    def _fed_forward(self, x: Operand, layer: str) -> Operand:
        hidden = dense(self._norm(x, f"{layer}.final_layer_norm"), self._weights, f"{layer}.fc1").gelu()
        return x + dense(hidden, self._weights, f"{layer}.fc2")


def _by_head(x: Operand, heads: int) -> Operand:
    """[rows, width] as [heads, rows, size]."""
    return x.reshape([x.shape[0], heads, x.shape[1] // heads]).transpose(permutation=[1, 0, 2])


def _program(inputs: Mapping[str, Operand], outputs: Mapping[str, Operand]) -> Program:
    return Program.of(Graph([*inputs.values()], [*outputs.values()]), [*inputs], [*outputs])
