"""Makes ONNX files of hub models as their users do: with PyTorch's two exporters, and ONNX Runtime's tools.

    python tools/export_onnx.py FOLDER

It needs an environment of its own, which `onnx_files.py` makes. It also stores the models' own libraries' answers.
"""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer
from PIL import Image
from sentence_transformers import SentenceTransformer

FOLDER = Path(sys.argv[1])
PHOTO = Path(__file__).parents[1] / "web/common/astronaut.jpg"
RESNET, DINO = "microsoft/resnet-50", "facebook/dinov2-small"
SST2, MINILM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "A cat sleeps.",
    "Zoë's café in 東京 was a dreadful cliché 😀",
    "",
    "I loved it, from first to last. " * 20,
]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any):
        super().__init__()
        self.model = model.eval()

    def forward(self, *inputs: Any) -> Any:
        return self.model(*inputs)[0]


def made(name: str, make: Callable[[str], object], hub: str = "", files: str = "") -> str:
    """The path of a model, in a folder with these files of the hub's. One that is there already is kept."""
    folder = FOLDER / name
    if not folder.exists():
        (draft := folder.with_suffix(".part")).mkdir(parents=True, exist_ok=True)
        make(str(draft / "model.onnx"))
        for file in files.split():
            shutil.copy(hf_hub_download(hub, file), draft)
        draft.rename(folder)
    return str(folder / "model.onnx")


def exported(
    load: Callable[[], Any], inputs: dict[str, Any], output: str, **how: Any
) -> Callable[[str], object]:
    names = {"input_names": [*inputs], "output_names": [output]}
    return lambda path: torch.onnx.export(
        FirstOutput(load()).eval(), (*inputs.values(),), path, **names, **how
    )


class WhisperEncoder(torch.nn.Module):  # type: ignore[misc]
    """It gives each decoder layer's keys and values of the sound, as ours does."""

    def __init__(self, whisper: Any):
        super().__init__()
        self.model = whisper.model

    def forward(self, features: Any) -> Any:
        states = self.model.encoder(features)[0]
        return [
            project(states).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
            for attention in (layer.encoder_attn for layer in self.model.decoder.layers)
            for project in (attention.k_proj, attention.v_proj)
        ]


class WhisperStep(torch.nn.Module):  # type: ignore[misc]
    """It takes a token, the keys and values of those before, and those of the sound."""

    def __init__(self, whisper: Any):
        super().__init__()
        self.whisper = whisper

    def forward(self, token: Any, *kept: Any) -> Any:
        pairs = [*zip(kept[::2], kept[1::2])]
        own, sound = (
            transformers.DynamicCache(half) for half in (pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :])
        )
        states = torch.zeros(1, 1500, self.whisper.config.d_model)  # unread, since the cache has their keys
        cache = transformers.EncoderDecoderCache(own, sound)
        logits = self.whisper(
            decoder_input_ids=token, encoder_outputs=(states,), past_key_values=cache
        ).logits
        return [logits, *(x for layer in own.layers for x in (layer.keys, layer.values))]


def whisper_in_int8() -> None:
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()
    caches = {
        f"{whose}_{part}_{i}": torch.zeros(1, 6, length, 64)
        for whose, length in (("own", 3), ("sound", 1500))
        for i in range(4)
        for part in ("keys", "values")
    }
    free = {name: {2: "length"} for name in caches if name.startswith("own")}
    parts: dict[str, tuple[Any, dict[str, Any], Any]] = {
        "encode": (WhisperEncoder(whisper), {"input_features": torch.zeros(1, 80, 3000)}, None),
        "decode": (WhisperStep(whisper), {"token": torch.ones(1, 1, dtype=torch.int64), **caches}, free),
    }
    for name, (module, inputs, axes) in parts.items():
        how = {"input_names": [*inputs], "dynamic_axes": axes, "dynamo": False}
        floats = made(
            f"whisper_{name}", partial(torch.onnx.export, module.eval(), (*inputs.values(),), **how)
        )
        # The runtime's convolutions are faster in floats.
        quantize = partial(quantization.quantize_dynamic, floats, op_types_to_quantize=["MatMul", "Gather"])
        made(f"whisper_{name}_int8", quantize)


class Photos:
    """Calibrates on the photo at several sizes."""

    def __init__(self) -> None:
        photo = Image.open(PHOTO).convert("RGB")
        crops = (
            photo.crop((edge, edge, 512 - edge, 512 - edge)).resize((224, 224)) for edge in range(0, 200, 25)
        )
        self._pictures = ((np.asarray(crop, np.float32) - 116) / 58 for crop in crops)

    def get_next(self) -> dict[str, Any] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {"pixel_values": picture.transpose(2, 0, 1)[None]}


def in_four_bits(source: str, path: str) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=False, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def main() -> None:
    picture, ids = {"pixel_values": torch.zeros(1, 3, 224, 224)}, torch.ones(1, 16, dtype=torch.int64)
    text, of_pictures = (
        {"input_ids": ids, "attention_mask": ids.clone()},
        "config.json preprocessor_config.json",
    )
    free = {name: {0: "batch", 1: "length"} for name in text}

    classifier = transformers.AutoModelForImageClassification.from_pretrained
    resnet = made(
        "resnet50", exported(lambda: classifier(RESNET), picture, "logits", dynamo=False), RESNET, of_pictures
    )
    for name, form in ("qdq", quantization.QuantFormat.QDQ), ("qlinear", quantization.QuantFormat.QOperator):
        how = {"quant_format": form, "per_channel": True, "activation_type": quantization.QuantType.QUInt8}
        quantize = partial(quantization.quantize_static, resnet, calibration_data_reader=Photos(), **how)
        made(f"resnet50_{name}", quantize, RESNET, of_pictures)
    made(
        "resnet50_float16", lambda path: onnx.save(float16.convert_float_to_float16(onnx.load(resnet)), path)
    )

    backbone = transformers.AutoModel.from_pretrained
    dino = made(
        "dinov2", exported(lambda: backbone(DINO), picture, "features", dynamo=True), DINO, of_pictures
    )
    made(
        "dinov2_dynamic",
        lambda path: quantization.quantize_dynamic(
            made("dinov2_traced", exported(lambda: backbone(DINO), picture, "features", dynamo=False)), path
        ),
    )
    made("dinov2_4_bits", lambda path: in_four_bits(dino, path))

    sound = {"input_features": torch.zeros(1, 80, 3000)}
    made(
        "whisper_encoder",
        exported(lambda: backbone("openai/whisper-tiny").encoder, sound, "states", dynamo=True),
    )

    whisper_in_int8()

    sst2 = exported(
        lambda: transformers.AutoModelForSequenceClassification.from_pretrained(SST2),
        text,
        "logits",
        dynamo=False,
        dynamic_axes=free,
    )
    made("sst2", sst2, SST2, "config.json vocab.txt tokenizer_config.json")

    minilm = hf_hub_download(MINILM, "onnx/model.onnx")
    fused = made(
        "minilm_fused",
        lambda path: optimizer.optimize_model(minilm, "bert", 12, 384).save_model_to_file(path),
    )
    floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    made(
        "minilm_fused_dynamic", lambda path: quantization.quantize_dynamic(fused, path, extra_options=floats)
    )

    answers = FOLDER / "answers.json"
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    best = transformers.pipeline("image-classification", RESNET)(str(PHOTO))
    moods = transformers.pipeline("text-classification", SST2)(TEXTS)
    answers.write_text(
        json.dumps({"texts": TEXTS, "vectors": encoder.encode(TEXTS).tolist(), "photo": best, "moods": moods})
    )


main()
