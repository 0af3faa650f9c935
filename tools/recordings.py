"""Recordings of speech, and what `transformers` hears in them. Debian's espeak-ng and sox make them, into the cache.

`python tools/recordings.py` stores what it hears with the tests' tiny Whisper.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from litewebnn.hosting.downloads import cache
from onnx_files import ROOT, exporters

_TEXTS = {
    "en": (
        "The train to the coast leaves at half past nine. Please keep your ticket until the end of the journey.",
        "My sister planted three apple trees behind the house, and two of them have survived the winter.",
        "Good morning. Today we will talk about the weather, the price of bread, and the history of the river.",
    ),
    "it": (
        "Buongiorno. Il treno per Roma parte oggi alle nove del mattino.",
        "Mia sorella abita in una piccola casa vicino al mare. Ha un cane e due gatti.",
        "In inverno qui fa molto freddo, ma in estate andiamo tutti i giorni in spiaggia.",
    ),
    "es": (
        "Buenos días. El tren para Madrid sale hoy a las nueve de la mañana.",
        "Mi hermana vive en una casa pequeña cerca del mar. Tiene un perro y dos gatos.",
        "En invierno hace mucho frío, pero en verano vamos a la playa todos los días.",
    ),
}
_WORDS_IN_FIVE_MINUTES = 760


def recordings() -> dict[str, Path]:
    """Nine short ones in three languages, and one of five minutes."""
    texts = {f"{code}{i}": text for code, own in _TEXTS.items() for i, text in enumerate(own)}
    play = (ROOT / "web/gpt/shakespeare.txt").read_text("utf-8").splitlines()
    spoken = " ".join(line for line in play if not line.endswith(":")).split()
    texts["en_long"] = " ".join(spoken[:_WORDS_IN_FIVE_MINUTES])
    return {name: _spoken(name, text) for name, text in texts.items()}


def _spoken(name: str, text: str) -> Path:
    if not (path := cache() / f"speech/{name}.wav").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        voice = ["espeak-ng", "-v", name[:2], "-s", "150", "--stdout", "--stdin"]
        sound = subprocess.run(voice, input=text.encode(), capture_output=True, check=True).stdout
        subprocess.run(["sox", "-V1", "-R", "-", "-r", "16000", path, "gain", "-3"], input=sound, check=True)
    return path


def makers_answers(model: str | Path, sounds: Iterable[Path]) -> list[dict[str, Any]]:
    """Each sound's `language` and `segments`. `model` is a name on the hub, or a folder as that has it."""
    command = [exporters(), ROOT / "tools/whisper_answers.py", model, *sounds]
    return list(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    whispers = import_module("support.whispers")
    with tempfile.TemporaryDirectory() as name:
        whispers.write_folder(folder := Path(name))
        answers = makers_answers(folder, (whispers.write_sound(folder, name) for name in whispers.SECONDS))
    whispers.EXPECTED.write_text(json.dumps(dict(zip(whispers.SECONDS, answers))) + "\n", "utf-8")


if __name__ == "__main__":
    main()
