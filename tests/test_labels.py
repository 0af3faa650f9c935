"""Labels from Ultralytics' exports and from text files, and the classes of a model that has none."""

import json
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.tasks.labels import labels_in, name_of, settle_labels
from support.label_files import LABEL_FILES, PETS
from support.picture_files import ULTRALYTICS, reshaper, with_archive
from support.shared import shared

NAMES = tuple(ULTRALYTICS["names"].values())
YOLOV5 = {"stride": 32, "names": ULTRALYTICS["names"]}
UNIT = (0,), (255,)
DETECTOR, CLASSIFIER, MASKS = [1, 8, 24], [1, 192], [1, 4, 4, 12]
FINGERS = "0 fingers", "2 fingers", "3 fingers, spread"


def settled(given, count, own=None, family=None):
    return settle_labels(lw.tasks.Spec(), labels_in(given), own, count, family=family)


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
        ("0 cat\n1 dog", ("cat", "dog")),
        ("0 fingers\n1 finger\n2 fingers", ("0 fingers", "1 finger", "2 fingers")),
        ('```json\n// Pets\n["a", "", "c"]\n```\n', ("a", "1", "c")),
        ("index,name", ()),
        ("Class 1\nClass 2", ("Class 1", "Class 2")),
        ("1\n0", ("1", "0")),
        ('{"0": 0, "1": 1, "10": 2}', ("0", "1", "10")),
        ("{0: 1, 1: 0}", ("1", "0")),
        ('{"labels": 1, "names": 0}', ("names", "labels")),
        ("person: 0\ntrain: 1", ("person", "train")),
        (
            "names: [red\n  light, 'it''s', \"\\xE9\\u732B\", C#, no]",
            ("red light", "it's", "é猫", "C#", "no"),
        ),
        ("names:\n  0: a long\n    name", ("a long name",)),
        ("item { id: 0 name: '\\303\\251猫' }", ("é猫",)),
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


@pytest.mark.parametrize("form", LABEL_FILES)
def test_each_format_names_a_classifiers_and_a_detectors_classes(form):
    for text in LABEL_FILES[form], "\ufeff" + LABEL_FILES[form].replace("\n", "\r\n") + "\r\n\r\n":
        for family in None, "ssd", "yolo":
            assert settled(text.encode(), 3, family=family) == PETS
        assert settled(text.encode(), None, family="ssd") == PETS
        for count in 2, 4:
            with pytest.raises(lw.ArgumentError, match=f"there are 3 labels.* has {count} classes"):
                settled(text.encode(), count, family="ssd")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: images\nnc: 2", "0 keys 'names'"),
        ("nc: 3\nnames: [a, b]", "'nc: 3', but have 2"),
        ("names: coco.names", "line 1"),
        ("names:\n  - a\n  - *other", "line 3"),
        ("names:\n  0: a\n  1:\n    name: b", "line 3"),
        ("names: [a, [b]]", "line 1"),
        ("names: [a, b,", "cut short"),
        ("item { id: 1 name: 'a'", "cut short"),
        ("item { id: 1 name: 'a'\nitem { id: 2 name: 'b' } }", "line 2"),
        ("item { id: 1 }", "lacks an id or a name"),
        ("item { id: 1 name: 'a\\q' }", "backslash"),
        ("0 a\n1 b\n1 c", "class 1 twice"),
        ("Pets\n0 a\n1 b\n2 c", "line 1, 'Pets', is not"),
        ("id,name\n0,a\n1,b,c", "line 3.*3 cells under 2"),
        ('{"1": 0, "2": 1}', "numbers on both sides"),
        ("id,name\n0,\n1,", "all empty"),
        ('{"a": 0, "b": null}', r"\('b', None\) is not"),
        ('["a", "b"', "not a whole one"),
        ("<!DOCTYPE html>\n<p>", "web page"),
        ("a\0\n\0b\0", "not UTF-8"),
    ],
)
def test_what_is_not_certain_is_refused_by_its_cause(text, cause):
    with pytest.raises(lw.FileError, match=cause):
        lw.parse_labels(text.encode())


def test_a_dict_as_labels():
    for labels in dict(enumerate(PETS, 1)), dict(zip(PETS[::-1], np.arange(3)[::-1])):
        assert settled(labels, 3) == PETS
    for labels in {"cat": "dog"}, set(PETS):
        with pytest.raises(lw.ArgumentError, match="dict"):
            settled(labels, 3)


def test_the_usual_lists_of_coco_and_imagenet():
    ninety, imagenet = (labels_in(shared(f"inputs/{name}_labels.txt")) for name in ("coco", "imagenet"))
    eighty = tuple(name for name in ninety if name != "n/a")
    all_named = [name.replace("n/a", "hat") for name in ninety]
    for labels in ninety, eighty, all_named, ("???", *ninety), ("__background__", *eighty):
        assert settled(labels, 80, family="yolo") == settled(labels, None, family="yolo") == eighty
        assert settled(labels, 90, family="ssd")[16::73] == ("cat", "toothbrush")
    for labels in imagenet, imagenet[1:]:
        assert (settled(labels, 1001), settled(labels, 1000)) == (imagenet, imagenet[1:])
    with pytest.raises(lw.ArgumentError, match="1001 labels, but the model has 90"):
        lw.tasks.prepare(shared("models/ssd_mobilenet_v1_uint8.tflite"), labels=imagenet)


def test_a_masks_labels_are_never_shifted_or_cut_to_fit():
    voc = labels_in(shared("inputs/pascal_voc_segmentation_labels.txt"))[:21]
    for model in (lw.load(shared(f"models/deeplabv3_{name}.tflite")) for name in ("f32", "dm05_uint8")):
        prepare = partial(lw.tasks.prepare, model, kind="segmentation")
        for labels in shared("inputs/pascal_voc_segmentation_labels.txt"), ("__ignore__", *voc):
            assert prepare(labels=labels).spec.labels == voc
        for labels in (*voc, "void"), voc[1:]:
            with pytest.raises(lw.ArgumentError, match="but the model has 21 classes"):
                prepare(labels=labels)


def test_an_end_to_end_yolo_tells_its_count_by_a_remainder():
    b = lw.GraphBuilder()
    numbers = b.reshape(b.input("image", [1, 10, 10, 3]), [1, 50, 6])
    classes = b.cast(b.cast(b.slice(numbers, [0, 0, 5], [1, 50, 1]), "int32") % 3, "float32")
    model = b.build({"rows": b.concat([b.slice(numbers, [0, 0, 0], [1, 50, 5]), classes], 2)})
    prepare = partial(lw.tasks.prepare, model, family="end_to_end", boxes="fractions")
    assert prepare(labels=PETS).spec.labels == PETS
    with pytest.raises(lw.ArgumentError, match="2 labels, but the model has 3"):
        prepare(labels=PETS[:2])


def test_stored_anchors_may_count_the_background():
    model = Path(__file__).parent / "stored/six_guesses_with_anchors.tflite"
    assert lw.tasks.prepare(model, labels={1: "a", 2: "b"}).spec.labels[1:] == ("a", "b")


def test_labels_for_a_kind_with_no_classes():
    with pytest.raises(lw.ArgumentError, match="embedding has none"):
        lw.tasks.prepare(shared("models/mnist_conv_f32.tflite"), kind="embedding", range=(0, 1), labels=PETS)


def test_where_the_graph_tells_no_count():
    assert settled(["background", "cat"], None, family="yolo") == ("background", "cat")
    assert [name_of(PETS, number) for number in (-1, 0, 3)] == ["-1", "cat", "3"]
    with pytest.raises(lw.ArgumentError, match="3 labels, but the model has 2"):
        settled(PETS, None, own=["a", "b"], family="yolo")
    with pytest.raises(lw.ArgumentError, match="label 2 is empty"):
        settled(b"a\n\nb", None, family="yolo")


@pytest.mark.parametrize(
    "labels",
    [
        FINGERS,
        ("0 cat", "1 dog", "3 owl"),
        ("???", "background", "n/a"),
        (" a", "b ", "\tc"),
        ("2", "0", "30"),
        ("index,name", "0,a", "1,b"),
        ("names:", "- a", "item {"),
        ("[", "1", "]"),
        ("{", "'", "}"),
    ],
)
def test_saved_labels_come_back_exactly(labels):
    b = lw.GraphBuilder()
    model = b.build({"y": b.reduce_mean(b.input("image", [1, 8, 8, 3]), axes=[1, 2]).softmax(1)})
    first = lw.load(model.to_bytes(labels=labels, normalization=(0, 1)))
    assert first.labels == lw.tasks.prepare(first).spec.labels == labels
    assert lw.load(first.to_bytes(labels=PETS)).files == {"labels.txt": "\n".join([*PETS, ""]).encode()}


def test_only_a_class_with_no_name_prints_as_its_number():
    ranking = lw.tasks.Ranking([lw.tasks.Class("30", 0.75, 2), lw.tasks.Class("1", 0.25, 1)])
    assert str(ranking) == "0.750  30\n0.250  class 1"


def test_labels_that_an_earlier_version_saved():
    assert lw.load(Path(__file__).parent / "stored/finger_labels.tflite").labels == FINGERS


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
