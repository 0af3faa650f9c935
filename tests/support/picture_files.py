"""Photos as cameras save them, and small models of pictures as their makers write them."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from support.shared import shared
from support.tiny_files import TinyFile, packed

IGNORING_QUALITY = """
for (const kind of ["CanvasRenderingContext2D", "OffscreenCanvasRenderingContext2D"]) {
  if (globalThis[kind]) Object.defineProperty(globalThis[kind].prototype, "imageSmoothingQuality", { set() {} });
}
"""
"""JavaScript that makes Chromium shrink pictures as Firefox and WebKit do."""

ULTRALYTICS = {
    "description": "Ultralytics YOLOv8n model trained on pets.yaml",
    "author": "Ultralytics",
    "version": "8.2.103",
    "stride": 32,
    "task": "detect",
    "imgsz": [8, 8],
    "names": {0: "person", 1: "chat tigré", 2: "potter's wheel"},
    "args": {"half": False, "data": None},
}


def saved(image, format, orientation=None, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({0x010F: "A maker", 0x0112: orientation} if orientation else {})
    image.save(file, format, **{"exif": exif} | options)
    return file.getvalue()


def grainy_cat(width=2700, height=1800):
    """A large photo, with grain that a good filter takes out as it shrinks it."""
    smooth = np.asarray(Image.open(shared("inputs/chelsea.png")).convert("RGB").resize((width, height)))
    grain = np.random.default_rng(0).integers(-40, 41, (height, width, 1), np.int16)
    return Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))


def edited(name, edit):
    """A shared model with no metadata, after `edit` has had it as a `TinyFile`."""
    file = TinyFile()
    file.model = schema.ModelT.InitFromPackedBuf(bytearray(shared(f"{name}.tflite").read_bytes()), 0)
    file.model.metadata = file.model.signatureDefs = None
    file.graph = file.model.subgraphs[0]
    edit(file)
    return file.bytes()


def with_archive(data, files):
    with zipfile.ZipFile(file := io.BytesIO(data), "a") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def _metadata(label_file, ends):
    """LiteRT's package has no classes for its metadata, so the fields go by their places in its schema."""
    b = flatbuffers.Builder()

    def table(offsets, small=None):
        b.StartObject(8)
        for slot, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in (small or {}).items():
            b.PrependUint8Slot(slot, number, 0)
        return b.EndObject()

    def just(offset):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    image = {3: table({1: table({}, {0: 1})}, {0: 2})}
    if ends:
        image[5] = table({i: b.CreateNumpyVector(np.float32([end])) for i, end in enumerate(ends[::-1])})
    output = {6: just(table({0: b.CreateString(label_file)}, {2: 2}))} if label_file else {}
    b.Finish(table({3: just(table({2: just(table(image)), 3: just(table(output))}))}), b"M001")
    return np.frombuffer(b.Output(), np.uint8)


def reshaper(*shapes, label_file=None, ends=None):
    """A model of one picture, with an output of each shape. It has metadata if that has anything to say."""
    file = TinyFile()
    x = file.input(np.zeros((1, 8, 8, 3), np.float32))
    file.returns(
        *(
            file.operator("RESHAPE", [x, file.constant(shape)], [file.tensor(shape=shape)])[0]
            for shape in shapes
        )
    )
    if label_file or ends:
        file.model.buffers.append(schema.BufferT(data=_metadata(label_file, ends)))
        file.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(file.model.buffers) - 1)]
    return packed(file.model)
