"""SmolLM2 as llama.cpp reads it, with its matrices in Q8_0. llama.cpp's own package writes it from the hub's files."""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from litewebnn.cli.converter import SMOLLM
from litewebnn.hosting.downloads import Pin, derived

_GGUF = Pin(
    "pip",
    "gguf",
    "0.19.0",
    "gguf-0.19.0-py3-none-any.whl",
    "sha256-cLzRDt/ml/strW5AryI0udjs6aQamXYUBRIevaHDwc0=",
)
_SPECIAL, _USUAL = 3, 1


def smollm() -> bytes:
    return derived("gguf-q8_0", SMOLLM.encode(), _written)


def _written() -> bytes:
    sys.path.append(str(_GGUF.path()))
    gguf, download = import_module("gguf"), import_module("huggingface_hub").snapshot_download
    hub = Path(download(SMOLLM, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((hub / "config.json").read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(path := Path(folder, "model.gguf"), "llama")
        _add_sizes(writer, config)
        _add_tokenizer(writer, hub, config)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        head, q8_0 = config["hidden_size"] // config["num_attention_heads"], gguf.GGMLQuantizationType.Q8_0
        for name, tensor in import_module("safetensors.torch").load_file(hub / "model.safetensors").items():
            x, own_name = tensor.float().numpy(), names.get_name(name, [".weight"])
            if (
                "q_proj" in name or "k_proj" in name
            ):  # llama.cpp rotates neighbours, and the hub halves of a head
                x = x.reshape(-1, 2, head // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
            if x.ndim == 1:
                writer.add_tensor(own_name, x)
            else:
                writer.add_tensor(own_name, gguf.quantize(x, q8_0), raw_dtype=q8_0)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path.read_bytes()


def _add_sizes(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: Any, hub: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((hub / "tokenizer.json").read_bytes())
    ids, added = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([_SPECIAL if token in added else _USUAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((hub / "tokenizer_config.json").read_bytes())["chat_template"])
