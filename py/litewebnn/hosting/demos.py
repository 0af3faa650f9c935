"""The files of the demos and the playground, with the models that they use."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from litewebnn.backends import AUTOMATIC, FALLBACK, TITLES
from litewebnn.errors import FileError
from litewebnn.files import read_bytes
from litewebnn.hosting import extra, site, wheel
from litewebnn.hosting.backbone import backbone
from litewebnn.hosting.downloads import DAGRE, FACE_DETECTION, HANDS, OBJECTRON, SELFIE_SEGMENTATION, Pin
from litewebnn.terminal import notice

_USERS_OWN = {
    "classifier.tflite": "resnet18*.tflite",
    "labels.txt": "imagenet_labels.txt",
    "sentences.tflite": "minilm*.tflite",
    "vocabulary.txt": "minilm_vocab.txt",
    "speech.tflite": "whisper*.tflite",
    "chat.litertlm": "*.litertlm",
    "objects.tflite": "detector*.tflite",
    "objects.txt": "detector*.txt",
}
"""The site's name for each file that comes from a user's folder, and what it is called there."""
_DETECTOR = "object_detection_ssd_mobilenetv2_oidv4_fp16.tflite"


def files(
    folders: Sequence[Path] = (),
    has_notebooks: bool = False,
    export: Callable[[Mapping[str, bytes]], dict[str, bytes]] = lambda models: {},
) -> dict[str, bytes]:
    """The files of the demos, but for the runtime. `export` makes those of their first answers, from the models."""
    own = _found_in(folders)
    models = mediapipe_models() | {name: read_bytes(path) for name, path in own.items()}
    if "objects.tflite" in own and "objects.txt" not in own:
        del models["objects.txt"]  # they are the labels of the detector that it replaces
    origins = {"objects.tflite": _DETECTOR} | {name: path.name for name, path in own.items()}
    models["index.json"] = json.dumps(list(models)).encode()
    vendor = {
        Path(name).name: data
        for name, data in DAGRE.unpack(["dist/dagre.esm.js", "dist/dagre.esm.js.LEGAL.txt"]).items()
    }
    exports = export(models)
    pages = _pages(has_notebooks, origins, {path.partition("/")[0] for path in exports})
    return pages | exports | site.under("models", models) | site.under("vendor", vendor)


def mediapipe_models() -> dict[str, bytes]:
    hands, objects = _packed(HANDS), _packed(OBJECTRON)
    return {
        **FACE_DETECTION.unpack([f"face_detection_{reach}_range.tflite" for reach in ("short", "full")]),
        **HANDS.unpack(["hand_landmark_full.tflite"]),
        **SELFIE_SEGMENTATION.unpack(["selfie_segmentation.tflite"]),
        "palm_detection_full.tflite": hands["palm_detection_full.tflite"],
        "objects.tflite": objects[_DETECTOR],
        "features.tflite": backbone(objects[_DETECTOR]),
        "objects.txt": objects["object_detection_oidv4_labelmap.txt"],
    }


def _packed(package: Pin) -> dict[str, bytes]:
    """Some of MediaPipe's files are byte ranges of one, which its loader lists."""
    stem = f"{package.name.partition('/')[2]}_solution_packed_assets"
    files = package.unpack([f"{stem}.data", f"{stem}_loader.js"])
    ranges = re.findall(r'([\w.]+)", "start": (\d+), "end": (\d+)', files[f"{stem}_loader.js"].decode())
    return {name: files[f"{stem}.data"][int(start) : int(end)] for name, start, end in ranges}


def _pages(has_notebooks: bool, origins: dict[str, str], exported: set[str]) -> dict[str, bytes]:
    """`origins` has what each model that the site renames was called, and `exported` the demos that have an export."""
    sources = {name: data for name, data in wheel.assets("web").items() if not name.startswith("notebooks/")}
    templates = {name: sources.pop(name).decode() for name in list(sources) if name.endswith(".html")}
    jinja = extra("jinja2")
    environment = jinja.Environment(loader=jinja.DictLoader(templates), autoescape=True)
    environment.globals.update(titles=TITLES, automatic=AUTOMATIC, fallback=FALLBACK[0].name, origins=origins)
    for name in (name for name in templates if name.endswith("index.html")):
        sources[name] = (
            environment.get_template(name)
            .render(name=name.rpartition("/")[0], has_notebooks=has_notebooks, exported=exported)
            .encode()
        )
    return sources


def _found_in(folders: Sequence[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in folders:
        own = {
            name: path for name, pattern in _USERS_OWN.items() for path in sorted(folder.glob(pattern))[:1]
        }
        if not own:
            raise FileError(
                f"{folder} has none of {', '.join(_USERS_OWN.values())}: `litewebnn models` writes them"
            )
        found |= own
    for model, text in ("classifier.tflite", "labels.txt"), ("sentences.tflite", "vocabulary.txt"):
        if model in found and text not in found:
            notice(f"no folder has {_USERS_OWN[text]}, so a visitor will have to drop it on the page")
    return found
