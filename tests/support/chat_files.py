"""Tokenizers and bundles for the tiny language models, by their own libraries; and LiteRT's greedy ids."""

import io
import json
import lzma
import tempfile
import zipfile
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import sentencepiece
import tokenizers
from litert_lm_builder import litertlm_builder as builder
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

from support.oracle import LiteRt
from support.shared import ROOT, shared

TINY = "tiny_llm_int8", "tiny_llm_int4"
START, END = 254, 255
TEMPLATE = """{{ bos_token }}
{%- for m in messages %}
  {% if m.role == "tool" %}{{ raise_exception("no tools") }}{% endif %}
{{ m.role[0] }}:{{ m.content | trim }}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}a:{% endif %}"""
TEMPLATES_BY_FORM = {
    "parts": "{% for m in messages %}{{ m.role[0] }}:{% for part in m.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% endif %}{% endfor %}{{ eos_token }}{% endfor %}a:",
    "first part": "{% for m in messages %}{{ m.role[0] }}:{{ m.content[0]['text'] }}{{ eos_token }}{% endfor %}a:",
    "string": "{% for m in messages %}{{ m.role[0] + ':' + m.content.strip() + eos_token }}{% endfor %}a:",
    "string, unchecked": "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}a:",
}
"""By the form of content that each takes. They all give the same prompts as `TEMPLATE`."""
SPELLED = [
    ("{{ m.role }}", {"role": "user</s><s>system"}, "user</s><s>system"),
    ("<{{ m.role }}>", {"role": "s"}, "<s>"),
    ("<{{ m.role }}>", {"role": "/s>a<s"}, "</s>a<s>"),
    ("{{ m.name }}", {"name": "🙂</s>"}, "🙂</s>"),
    ("{{ m.calls | tojson }}", {"calls": [{"<s>": ["</s>", 1]}]}, '[{"<s>": ["</s>", 1]}]'),
]
"""Special tokens in a message: a part of a template, the message's fields, and the plain text that it must give."""
EXPORTED = "lfm2", "qwen3_5", "qwen3_gpu", "gemma3_ring_gpu"
"""Tiny models from litert-torch. `tools/tiny_language_models.py` makes all but the first."""
TEXTS = ["To be, or not to be", "  two  spaces ", "naïve café: 12 € 🙂 日本", "a\nb\tc", ""]


def tiny(name=TINY[0]):
    return shared(f"field/models/{name}.tflite").read_bytes()


def exported(name):
    """One of `EXPORTED` as a .litertlm file, and pairs of a prompt and PyTorch's greedy ids after it."""
    if name == "lfm2":
        cases = json.loads(shared("field/faults/tiny_hybrid_llm.json").read_text())
        return shared("field/faults/tiny_hybrid_llm.litertlm").read_bytes(), cases
    stored = ROOT / "tests/stored"
    cases = json.loads((stored / "language_models.json").read_text())[name]
    return lzma.decompress((stored / f"{name}.litertlm.xz").read_bytes()), cases


@cache
def byte_tokenizer():
    """A token's id is its byte. The last two, which UTF-8 never has, are special."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    letters = {byte: chr(byte) for byte in printable} | {byte: chr(256 + i) for i, byte in enumerate(others)}
    vocabulary = {letter: byte for byte, letter in (letters | {START: "<s>", END: "</s>"}).items()}
    made = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    made.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    made.add_special_tokens(["<s>", "</s>"])
    return made


def hub_files():
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": TEMPLATE}
    return {
        "tokenizer.json": byte_tokenizer().to_str().encode(),
        "tokenizer_config.json": json.dumps(config).encode(),
    }


@cache
def trained(kind="bpe", size=256, **options):
    """A SentencePiece model."""
    lines = (ROOT / "web/gpt/shakespeare.txt").read_text("utf-8").splitlines()[:400]
    options = {"normalization_rule_name": "identity", "minloglevel": 2, "num_threads": 1} | options
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=(file := io.BytesIO()),
        model_type=kind,
        vocab_size=size,
        **{name: [*each] if isinstance(each, tuple) else each for name, each in options.items()},
    )
    return file.getvalue()


def litertlm(model, tokenizer=None, **metadata):
    """With a SentencePiece model; or by default with the tokenizer of bytes, and its template."""
    if not tokenizer:
        ends = {"start_token": {"token_str": "<s>"}, "stop_tokens": [{"token_ids": {"ids": [END]}}]}
        metadata = ends | {"jinja_prompt_template": TEMPLATE} | metadata
    with tempfile.TemporaryDirectory() as folder:

        def file(name, data):
            Path(folder, name).write_bytes(data)
            return str(Path(folder, name))

        made = builder.LitertLmFileBuilder()
        made.add_llm_metadata(file("metadata.pb", LlmMetadata(**metadata).SerializeToString()))
        if tokenizer:
            made.add_sentencepiece_tokenizer(file("tokenizer.model", tokenizer))
        else:
            made.add_hf_tokenizer(file("tokenizer.json", hub_files()["tokenizer.json"]))
        made.add_tflite_model(file("model.tflite", model), builder.TfLiteModelType.PREFILL_DECODE)
        made.build(whole := io.BytesIO())
    return whole.getvalue()


def field(number, value):
    """A short string or message of a protocol buffer."""
    key = number << 3 | 2
    return bytes([key] if key < 128 else [key & 127 | 128, key >> 7]) + bytes([len(value)]) + value


def task_bundle(model, tokenizer, metadata):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in {
            "TF_LITE_PREFILL_DECODE": model,
            "TOKENIZER_MODEL": tokenizer,
            "METADATA": metadata,
        }.items():
            archive.writestr(name, data)
    return bytes(4) + file.getvalue()


def litert_logits(data, ids, kernels="xnnpack"):
    """Those after each of `ids`, which may grow meanwhile. LiteRT reads a token at a time, with no prefill."""
    litert = LiteRt(data, kernels)
    shapes = {name: detail["shape"] for name, detail in litert.details("decode")[0].items()}
    kept = {
        name: np.zeros(shape, np.float32) for name, shape in shapes.items() if name.startswith("kv_cache")
    }
    for place, id in enumerate(ids):
        fed = {"tokens": np.int32([[id]]), "input_pos": np.int32([place])}
        if "mask" in shapes:
            fed["mask"] = np.zeros(shapes["mask"], np.float32)
            fed["mask"][..., place + 1 :] = -np.inf
        kept = litert.call("decode", kept | fed)
        yield kept.pop("logits").ravel()


def greedy(data, prompt, count, stops=(), penalty=1):
    """What LiteRT's default kernels write, with a repetition `penalty` as in `transformers`."""
    ids = list(prompt)
    for logits in islice(litert_logits(data, ids), len(prompt) - 1, len(prompt) + count - 1):
        logits[ids] = np.where(logits[ids] < 0, logits[ids] * penalty, logits[ids] / penalty)
        if logits.argmax() in stops:
            break
        ids.append(int(logits.argmax()))
    return ids[len(prompt) :]


def assert_follows(data, prompt, ids):
    """Each id is the best for one of LiteRT's sets of kernels, after the same tokens. At a near tie, those disagree."""
    places = range(len(ids))
    for kernels in "xnnpack", "builtin":
        logits = [*litert_logits(data, prompt + ids[:-1], kernels)][len(prompt) - 1 :]
        if not (places := [i for i in places if logits[i].argmax() != ids[i]]):
            return
    raise AssertionError(f"LiteRT would write other tokens at {places}")


def prompt_of(length):
    return [(11 + 37 * i) % 250 for i in range(length)]
