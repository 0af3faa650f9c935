"""Labels from Ultralytics' exports and from text files, and the classes of a model that has none."""

import json
from pathlib import PurePosixPath

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.picture_files import ULTRALYTICS, reshaper, with_archive
from support.shared import shared

NAMES = tuple(ULTRALYTICS["names"].values())
YOLOV5 = {"stride": 32, "names": ULTRALYTICS["names"]}
UNIT = (0,), (255,)
DETECTOR, CLASSIFIER, MASKS = [1, 8, 24], [1, 192], [1, 4, 4, 12]


@pytest.mark.parametrize(
    ("name", "text", "is_described"),
    [
        ("temp_meta.txt", str(ULTRALYTICS), True),
        ("temp_meta.txt", str(ULTRALYTICS | {"args": {"data": PurePosixPath("pets.yaml")}}), True),
        ("metadata.json", json.dumps(ULTRALYTICS, indent=2), False),
        ("meta.txt", str(YOLOV5), False),
        ("meta.txt", str(YOLOV5 | {"names": [*NAMES]}), False),
    ],
)
def test_an_export_of_ultralytics(name, text, is_described):
    model = lw.load(with_archive(reshaper(DETECTOR, label_file=is_described and name), {name: text}))
    assert (model.labels, model.normalization) == (NAMES, UNIT)


def test_the_names_are_not_of_the_masks():
    model = lw.load(with_archive(reshaper(MASKS, DETECTOR), {"metadata.json": json.dumps(ULTRALYTICS)}))
    assert [info.labels for info in model.outputs] == [None, NAMES]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (ULTRALYTICS, UNIT),
        (ULTRALYTICS | {"version": "8.0.20"}, None),
        (YOLOV5, None),
        ({"names": ["a"]}, None),
    ],
)
def test_only_its_newer_classifiers_tell_their_range(record, expected):
    assert lw.load(with_archive(reshaper(CLASSIFIER), {"meta.txt": str(record)})).normalization == expected


def test_a_damaged_dict_is_not_a_label():
    data = with_archive(reshaper(DETECTOR, label_file="meta.txt"), {"meta.txt": str(ULTRALYTICS)[:-9]})
    with pytest.warns(UserWarning, match="start as a dict"):
        assert lw.load(data).labels is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"\ufeff{ULTRALYTICS}\r\n", NAMES),
        ("{2: 'c',\n 0: 'a'}", ("a", "1", "c")),
        ('["\\ud83d\\udc08", "dog"]', ("🐈", "dog")),
        ("[PAD]\n[UNK]\n{\n}", ("[PAD]", "[UNK]", "{", "}")),
        ("[PAD]", ("[PAD]",)),
        ("0  a\n1  b\n3  d e", ("a", "b", "2", "d e")),
        ("0 cat\n1 dog", ("0 cat", "1 dog")),
        ("0 km/h\n30 km/h", ("0 km/h", "30 km/h")),
        ("{\n}\nword", ("{", "}", "word")),
    ],
)
def test_the_forms_of_a_file_of_labels(text, expected):
    assert lw.parse_labels(text.encode()) == expected


@pytest.mark.parametrize(
    "text",
    ["{'author': 'me'}", "{'names': open('x')}", "{0: ['a']}", "{-1: 'a'}", "{99999999: 'a'}", "{0: " * 9999],
    ids=lambda text: text[:20],
)
def test_a_dict_that_is_not_of_labels(text):
    with pytest.raises(lw.FileError, match="the labels"):
        lw.parse_labels(text.encode())


@pytest.mark.parametrize("text", ["nc: 1\nnames:\n  0: cat", "item {\n  id: 1\n  name: 'cat'\n}"])
def test_a_file_of_settings_is_not_read_as_lines(text):
    with pytest.raises(lw.FileError, match="one on each line"):
        lw.parse_labels(text.encode())


def test_with_no_labels_top_gives_class_numbers():
    info = lw.TensorInfo("y", (1, 3), np.dtype(np.int8), (1, 3), lw.Quantization(0.5, -2))
    scores = np.int8([[0, 4, -2]])
    assert info.top(scores, count=2) == [("1", 3), ("0", 1)]
    assert info.top(scores, ["a", "b"]) == info.top(scores.repeat(2, axis=0)) == []
    assert info.top(np.array([b"a", b"b"], object)) == []


def test_run_shows_class_numbers_beside_the_values(capsys):
    files = shared("models/mnist_conv_int8.tflite"), shared("inputs/mnist_sample8.png")
    main(["run", "--local", *map(str, files)])
    _, values, best, *_ = capsys.readouterr().out.splitlines()
    assert values.startswith("  [") and best.endswith("class 8")
