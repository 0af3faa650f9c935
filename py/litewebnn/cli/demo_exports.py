"""The exports that give the demos their first answers while Python starts."""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from litewebnn import tasks
from litewebnn.errors import Error
from litewebnn.export.sources import Sources
from litewebnn.export.writer import Writer
from litewebnn.hosting import SetupError, site, wheel
from litewebnn.hosting.downloads import derived
from litewebnn.hosting.publishing import sha256
from litewebnn.tasks.labels import labels_in
from litewebnn.terminal import notice

K = TypeVar("K", bound=Hashable)

_LEAST_SHARED = 1024


def _detector(model: bytes, labels: bytes | None = None) -> tasks.Task:
    return tasks.prepare(model, kind="detection", labels=labels_in(labels) if labels else None)


def _classifier(model: bytes, labels: bytes | None = None) -> tasks.Task:
    names = labels_in(labels) if labels else None
    return tasks.prepare(model, kind="classification", labels=names, range="imagenet")


def _embedder(model: bytes, vocabulary: bytes | None = None) -> tasks.Task:
    return tasks.prepare(model, tokenizer=vocabulary)


class _Demo(NamedTuple):
    files: tuple[str, ...]
    """Its files in the site's `models/`, with the main model first."""
    prepare: Callable[..., tasks.Task]
    """Makes its task of their bytes, as the demo's own script does."""


DEMOS = {
    "faces": _Demo(("face_detection_full_range.tflite",), tasks.prepare),
    "hands": _Demo(
        ("hand_landmark_full.tflite", "palm_detection_full.tflite"),
        lambda model, detector: tasks.prepare(model, detector=detector),
    ),
    "blur": _Demo(("selfie_segmentation.tflite",), lambda model: tasks.prepare(model, range=(0, 1))),
    "objects": _Demo(("objects.tflite", "objects.txt"), _detector),
    "classify": _Demo(("classifier.tflite", "labels.txt"), _classifier),
    "search": _Demo(("sentences.tflite", "vocabulary.txt"), _embedder),
}


class _SourcesInModels(Sources):
    """Stores the models' files whole, and reads their weights in place. So one download serves Python as well."""

    def __init__(self, models: Collection[bytes]):
        super().__init__()
        self._models = models

    def files(
        self, users: Mapping[K, Collection[int]]
    ) -> Iterator[tuple[set[K], bytes, dict[int, tuple[int, int]]]]:
        found: dict[int, tuple[int, int]] = {}
        for model in self._models:
            spans = {
                number: (start, start + len(content))
                for number, content in enumerate(self._contents)
                if number not in found and (start := _aligned_start(model, content)) is not None
            }
            found |= spans
            yield {name for name, used in users.items() if spans.keys() & used}, model, spans
        yield from super().files({name: {*used} - found.keys() for name, used in users.items()})


def _aligned_start(model: bytes, content: memoryview) -> int | None:
    """Where a weight lies in a model's file, if a typed array can view it there. Small ones aren't worth the search."""
    start = model.find(content) if len(content) >= _LEAST_SHARED else -1
    return start if start >= 0 and start % 4 == 0 else None


def exports(models: Mapping[str, bytes], names: Collection[str] = DEMOS.keys()) -> dict[str, bytes]:
    """The files of `NAME/export/` for each of these demos whose model the site has."""
    files: dict[str, bytes] = {}
    for name in names:
        given = {file: models[file] for file in DEMOS[name].files if file in models}
        if DEMOS[name].files[0] in given:
            try:
                files |= site.under(f"{name}/export", _export(name, given))
            except SetupError:
                raise
            except Error as error:  # a user's own model may need the visitor's word on its range
                notice(f"{name}/ will wait for Python, since its model can't be exported: {error}")
    return files


def _export(name: str, given: Mapping[str, bytes]) -> dict[str, bytes]:
    """One demo's export. Its `models.json` tells the page which of its files are the models."""
    models = {file: data for file, data in given.items() if file.endswith(".tflite")}
    digests = {file: sha256(data) for file, data in given.items()}
    paths = {file: f"model.files/{digests[file][:16]}.bin" for file in models}

    def zipped() -> bytes:
        task, writer = DEMOS[name].prepare(*given.values()), Writer(_SourcesInModels(models.values()))
        writer.add_model(task.model)
        task.add_to(writer)
        data = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(data, "w") as archive:
            writer.write(root := Path(folder))
            for path in sorted([root / "model.js", *root.glob("model.files/**/*")]):
                if path.is_file() and (member := path.relative_to(root).as_posix()) not in paths.values():
                    archive.writestr(member, path.read_bytes())
        return data.getvalue()

    key = json.dumps([name, digests, _version()]).encode()
    with zipfile.ZipFile(io.BytesIO(derived("demo-export", key, zipped))) as archive:
        files = {member: archive.read(member) for member in archive.namelist()}
    listed = {file: {"url": f"export/{path}", "sha256": digests[file]} for file, path in paths.items()}
    return (
        files | {paths[file]: models[file] for file in models} | {"models.json": json.dumps(listed).encode()}
    )


@cache
def _version() -> str:
    """A hash of all the code that an export depends on."""
    paths = (
        path for path in sorted(wheel.PACKAGE.rglob("*")) if path.suffix in (".py", ".json", ".wasm", ".wgsl")
    )
    return sha256(b"".join([*map(Path.read_bytes, paths), *wheel.assets("webnn_bridge").values()]))
