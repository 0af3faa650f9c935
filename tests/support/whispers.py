"""A tiny Whisper with random weights, and sounds for it. `tools/recordings.py` stores what `transformers` hears."""

import json
import string
import wave
from functools import cache
from pathlib import Path

import numpy as np

EXPECTED = Path(__file__).parents[1] / "stored/whisper.json"
SECONDS = {"short": 7.3, "one window": 30, "long": 71.13}
WIDTH, CONTEXT, TIMES = 32, 48, 1501
PIECES = [*string.ascii_lowercase, *(f"Ġ{letter}" for letter in string.ascii_lowercase), "Ã¼", "<b>", "&"]
SPECIAL = (
    "endoftext startoftranscript en de es translate transcribe startofprev nospeech notimestamps".split()
)
IDS = {name: len(PIECES) + i for i, name in enumerate(SPECIAL)}
SIZE = len(PIECES) + len(SPECIAL) + TIMES

ENDS = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], IDS["endoftext"]) | {
    "decoder_start_token_id": IDS["startoftranscript"]
}
CONFIG = ENDS | {
    "model_type": "whisper",
    "activation_function": "gelu",
    "d_model": WIDTH,
    "num_mel_bins": 80,
    "max_source_positions": 1500,
    "max_target_positions": CONTEXT,
    "vocab_size": SIZE,
    "begin_suppress_tokens": None,
    **{
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in {"layers": 2, "attention_heads": 2, "ffn_dim": 2 * WIDTH}.items()
    },
}
GENERATION = ENDS | {
    "is_multilingual": True,
    "lang_to_id": {f"<|{code}|>": IDS[code] for code in ("en", "de", "es")},
    "task_to_id": {name: IDS[name] for name in ("translate", "transcribe")},
    "no_timestamps_token_id": IDS["notimestamps"],
    "max_initial_timestamp_index": 50,
    "max_length": CONTEXT,
    "suppress_tokens": [3, 30, *(IDS[name] for name in SPECIAL[1:-1])],
}


@cache
def weights():
    random, found = np.random.RandomState(5), {}  # whose numbers never change

    def add(name, *shape, scale=1.5, has_bias=True):
        found[f"model.{name}.weight"] = random.normal(0, scale / np.sqrt(np.prod(shape[1:])), shape)
        if has_bias:
            found[f"model.{name}.bias"] = random.normal(0, 0.1, shape[0])

    def add_norm(name):
        add(name, WIDTH, scale=0.1)
        found[f"model.{name}.weight"] += 1

    add("encoder.conv1", WIDTH, 80, 3, scale=3)
    add("encoder.conv2", WIDTH, WIDTH, 3)
    for side, positions in ("encoder", 1500), ("decoder", CONTEXT):
        add(f"{side}.embed_positions", positions, WIDTH, scale=25 if side == "decoder" else 1, has_bias=False)
        add_norm(f"{side}.layer_norm")
        for layer in (f"{side}.layers.{i}" for i in range(2)):
            for attention in ["self_attn", "encoder_attn"][: 1 + (side == "decoder")]:
                add_norm(f"{layer}.{attention}_layer_norm")
                for part in "q", "k", "v", "out":
                    add(f"{layer}.{attention}.{part}_proj", WIDTH, WIDTH, scale=2.5, has_bias=part != "k")
            add_norm(f"{layer}.final_layer_norm")
            add(f"{layer}.fc1", 2 * WIDTH, WIDTH)
            add(f"{layer}.fc2", WIDTH, 2 * WIDTH, scale=6)
    add("decoder.embed_tokens", SIZE, WIDTH, scale=5, has_bias=False)
    found["model.decoder.embed_tokens.weight"][-TIMES:] *= 0.5  # or the many timestamps would leave no text
    return {name: x.astype(np.float32) for name, x in found.items()}


def files(**generation):
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    tokenizer = {
        "added_tokens": [{"id": id, "content": f"<|{name}|>", **flags} for name, id in IDS.items()],
        **dict.fromkeys(["normalizer", "post_processor"]),
        **dict.fromkeys(["pre_tokenizer", "decoder"], level),
        "model": {"type": "BPE", "vocab": {piece: i for i, piece in enumerate(PIECES)}, "merges": []},
    }
    named = {"tokenizer.json": tokenizer, "generation_config.json": GENERATION | generation}
    return {name: json.dumps(content).encode() for name, content in named.items()}


def write_folder(folder):
    """As the hub has it."""
    from safetensors.numpy import save_file

    save_file(weights(), folder / "model.safetensors")
    for name, data in (files() | {"config.json": json.dumps(CONFIG).encode()}).items():
        (folder / name).write_bytes(data)


@cache
def model_file(width="float32"):
    from litewebnn.cli import whisper

    return whisper.to_bytes(CONFIG, weights(), files(), width)


def samples(name):
    """Notes of a third of a second, as int16 at 16 kHz. A long sound is loudest in its last window."""
    random, count = np.random.RandomState(len(name)), round(SECONDS[name] * 16000)
    pitches = np.repeat(random.uniform(0.02, 2.5, count // 5000 + 1), 5000)[:count]
    return (np.sin(np.cumsum(pitches)) * np.geomspace(300, 20000, count) + random.normal(0, 2, count)).astype(
        np.int16
    )


def write_sound(folder, name):
    with wave.open(str(path := folder / f"{name}.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples(name).tobytes())
    return path


def check(heard, name):
    """Hold a transcript's plain form to that of `transformers`, which writes on past the sound's end."""
    expected, seconds = json.loads(EXPECTED.read_bytes())[name], int(SECONDS[name] * 100) / 100
    segments = [
        (start, min(end, seconds), text) for start, end, text in expected["segments"] if start < seconds
    ]
    assert (heard["kind"], heard["language"]) == ("transcription", expected["language"])
    assert heard["text"] == "".join(text for *_, text in segments).strip()
    assert [each["text"] for each in heard["segments"]] == [text.strip() for *_, text in segments]
    times = [(each["start"], each["end"]) for each in heard["segments"]]
    np.testing.assert_allclose(times, [each[:2] for each in segments], atol=1e-6)
