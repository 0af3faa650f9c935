"""Prints what `transformers` hears in some WAV files of 16-bit samples at 16 kHz, greedily and with timestamps.

    python tools/whisper_answers.py MODEL FILE...

It needs the environment that `onnx_files.py` makes.
"""

import json
import sys
import wave
from typing import Any

import numpy as np
import transformers

_WINDOW = 30 * 16000


def heard(model: Any, tokenizer: Any, path: str) -> dict[str, Any]:
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
    extractor = transformers.WhisperFeatureExtractor(model.config.num_mel_bins)
    padding = "longest" if len(samples) > _WINDOW else "max_length"
    features = extractor(samples, sampling_rate=16000, truncation=False, padding=padding, return_tensors="pt")
    language = tokenizer.id_to_token(int(model.detect_language(features.input_features)))
    found = model.generate(
        features.input_features, task="transcribe", return_timestamps=True, return_segments=True
    )
    end = model.generation_config.eos_token_id
    segments = [
        [
            float(each["start"]),
            float(each["end"]),
            tokenizer.decode([x for x in each["tokens"].tolist() if x < end]),
        ]
        for each in found["segments"][0]
    ]
    return {"language": language.strip("<|>"), "segments": segments}


def main(name: str, *paths: str) -> None:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name).backend_tokenizer
    json.dump([heard(model, tokenizer, path) for path in paths], sys.stdout)


main(*sys.argv[1:])
