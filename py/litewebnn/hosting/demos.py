"""The files of the demos and the playground, with the models that they use."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from litewebnn.backends import FALLBACK, TITLES
from litewebnn.errors import FileError
from litewebnn.files import read_bytes
from litewebnn.hosting import extra, site, wheel
from litewebnn.hosting.downloads import DAGRE, FACE_DETECTION, HANDS, SELFIE_SEGMENTATION
from litewebnn.terminal import notice

_USERS_OWN = {
    "classifier.tflite": "resnet18*.tflite",
    "labels.txt": "imagenet_labels.txt",
    "sentences.tflite": "minilm*.tflite",
    "vocabulary.txt": "minilm_vocab.txt",
    "chat.litertlm": "*.litertlm",
}
"""The site's name for each file that comes from a user's folder, and what it is called there."""


def files(folders: Sequence[Path] = (), has_notebooks: bool = False) -> dict[str, bytes]:
    """All but the runtime."""
    models = mediapipe_models() | _found_in(folders)
    models["index.json"] = json.dumps(list(models)).encode()
    vendor = {
        Path(name).name: data
        for name, data in DAGRE.unpack(["dist/dagre.esm.js", "dist/dagre.esm.js.LEGAL.txt"]).items()
    }
    return _pages(has_notebooks) | site.under("models", models) | site.under("vendor", vendor)


def mediapipe_models() -> dict[str, bytes]:
    hands = HANDS.unpack(
        [
            "hand_landmark_full.tflite",
            *(f"hands_solution_packed_assets{end}" for end in (".data", "_loader.js")),
        ]
    )
    # The palm detector is a stretch of one packed file, which the loader's list describes.
    stretch = re.search(
        rb'palm_detection_full\.tflite", "start": (\d+), "end": (\d+)',
        hands.pop("hands_solution_packed_assets_loader.js"),
    )
    assert stretch
    hands["palm_detection_full.tflite"] = hands.pop("hands_solution_packed_assets.data")[
        int(stretch[1]) : int(stretch[2])
    ]
    faces = FACE_DETECTION.unpack(["face_detection_short_range.tflite"])
    return faces | hands | SELFIE_SEGMENTATION.unpack(["selfie_segmentation.tflite"])


def _pages(has_notebooks: bool) -> dict[str, bytes]:
    sources = {name: data for name, data in wheel.assets("web").items() if not name.startswith("notebooks/")}
    templates = {name: sources.pop(name).decode() for name in list(sources) if name.endswith(".html")}
    jinja = extra("jinja2")
    environment = jinja.Environment(loader=jinja.DictLoader(templates), autoescape=True)
    environment.globals.update(titles=TITLES, fallback=FALLBACK[0].name)
    for name in (name for name in templates if name.endswith("index.html")):
        sources[name] = (
            environment.get_template(name)
            .render(name=name.rpartition("/")[0], has_notebooks=has_notebooks)
            .encode()
        )
    return sources


def _found_in(folders: Sequence[Path]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for folder in folders:
        own = {
            name: read_bytes(path)
            for name, pattern in _USERS_OWN.items()
            for path in sorted(folder.glob(pattern))[:1]
        }
        if not own:
            raise FileError(
                f"{folder} has none of {', '.join(_USERS_OWN.values())}: `litewebnn models` writes them"
            )
        found |= own
    names = list(_USERS_OWN)
    for model, text in zip(names[::2], names[1::2]):
        if model in found and text not in found:
            notice(f"no folder has {_USERS_OWN[text]}, so a visitor will have to drop it on the page")
    return found
