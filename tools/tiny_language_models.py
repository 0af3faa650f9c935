"""Exports the tiny language models of `tests/stored`, with random weights, and stores PyTorch's greedy ids for them.

Run it with `tests` on PYTHONPATH, in an environment that has the `dev` extra, litert-torch 0.10.0 and transformers
5.17.0, but not the package `kernels`.
"""

import json
import lzma
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

STORED = Path(__file__).parents[1] / "tests/stored"
SIZES = {
    "vocab_size": 256,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "head_dim": 16,
}
COMMON = SIZES | {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.4}
LINEAR = {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
FOR_GPU = {"apply_gpu_composites": True}
MODELS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "qwen3_gpu": ("qwen3", {}, FOR_GPU),
    "qwen3_5": ("qwen3_5_text", LINEAR | {"layer_types": ["linear_attention", "full_attention"]}, {}),
    "gemma3_ring_gpu": (
        "gemma3_text",
        {"sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]},
        FOR_GPU | {"sliding_window_ring_buffer_size": 32},
    ),
}
"""For each, the type of model, its own settings, and the exporter's options."""


def continued(model: Any, length: int) -> tuple[list[int], list[int]]:
    """A random prompt, and the eight tokens that follow it."""
    ids = np.random.default_rng(length).integers(0, 250, length).tolist()
    for _ in range(8):
        ids.append(int(model(torch.tensor([ids]), use_cache=False).logits[0, -1].argmax()))
    return ids[:length], ids[length:]


def main() -> None:
    # The exporter imports TensorFlow for a schema alone, and LiteRT has the same one.
    sys.modules["tensorflow.lite.python"] = import_module("ai_edge_litert")
    export = import_module("litert_torch.generative.export_hf.export").export
    files = import_module("support.chat_files")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=files.byte_tokenizer(),
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<s>",
        chat_template=files.TEMPLATE,
    )
    ids = {"bos_token_id": files.START, "eos_token_id": files.END, "pad_token_id": files.START}
    answers = {}
    for name, (kind, settings, options) in MODELS.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(
            kind, tie_word_embeddings=False, **COMMON, **ids, **settings
        )
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        answers[name] = [continued(model, length) for length in (5, 14, 40, 117)]
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            sizes = {"prefill_lengths": [16], "cache_length": 128, "quantization_recipe": ""}
            export(
                folder, f"{folder}/out", bundle_litert_lm=True, use_jinja_template=True, **sizes, **options
            )
            data = Path(folder, "out/model.litertlm").read_bytes()
        (STORED / f"{name}.litertlm.xz").write_bytes(lzma.compress(data))
    (STORED / "language_models.json").write_text(json.dumps(answers) + "\n", "utf-8")


if __name__ == "__main__":
    main()
