"""A task reads a model as its evidence says, or else asks: never from the values of a call."""

import json

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.graph import Graph
from litewebnn.runtime.program import Program
from support import scenes, yolos
from support.picture_files import with_archive
from support.shared import shared
from support.task_checks import model

GREY = np.full((8, 8, 3), 128, np.uint8)


@pytest.fixture(scope="module")
def pictures():
    return yolos.pictures(shared())


def rows(found):
    return np.array([[*each.box, each.score, each.number] for each in found])


def ending(head, channels, stride=None, bias=0, name="y"):
    """A model whose last layer gives `bias`, for the whole picture or for each cell of `stride` pixels."""
    b, side = lw.GraphBuilder(), stride or 32
    y = b.conv2d(
        b.input("image", [1, 32, 32, 3]),
        b.constant(np.zeros((channels, 3, side, side), np.float32)),
        bias=b.constant(np.full(channels, bias, np.float32)),
        strides=[side, side],
        input_layout="nhwc",
    )
    return b.build({name: head(y if stride else y.reshape([1, channels]))})


@pytest.mark.parametrize("name", yolos.FILES)
async def test_the_answers_are_those_of_ultralytics(name):
    task = await lw.tasks.load(yolos.FILES[name]())
    stored = json.loads((scenes.STORED / "ultralytics.json").read_text())[name]
    for shape, pixels in yolos.pictures(shared(), is_stretched=name == "rtdetr").items():
        found, theirs = await task(pixels), np.array(stored[shape])
        if name == "classifier":
            assert [x.score for x in sorted(found, key=lambda x: x.number)] == pytest.approx(theirs, abs=0.01)
            continue
        theirs[:, :4] = theirs[:, :4].clip(0, pixels.shape[1::-1] * 2)
        theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(axis=1)]  # we drop what is all in the bars
        assert len(theirs) > 2
        np.testing.assert_allclose(rows(found), theirs[np.argsort(-theirs[:, 4], kind="stable")], atol=0.002)


@pytest.mark.parametrize(
    ("family", "classes"), [("yolov5", 1), ("yolov5", 3), ("yolov8", 2), ("end_to_end", 3)]
)
async def test_the_graph_tells_a_yolos_family_and_units(family, classes, pictures):
    answers = []
    for units in "fractions", "pixels":
        task = await lw.tasks.load(yolos.built(family, units=units, classes=classes))
        assert (task.spec.family, task.spec.boxes) == (family, units)
        answers.append(rows(await task(pictures["wide"], threshold=0.1)))
    assert len(answers[0]) and answers[0] == pytest.approx(answers[1], abs=0.01)


def changed(model, change):
    """The model with one more step at its end."""
    graph = model.graph
    return lw.Model(Program.of(Graph(graph.inputs, map(change, graph.outputs)), ["x"], ["y"]))


async def test_a_row_for_each_cell_is_no_yolov5(pictures):
    usual = yolos.built("yolov8")
    transposed = changed(usual, lambda y: y.transpose(permutation=[0, 2, 1]))
    assert await (await lw.tasks.load(transposed))(pictures["wide"]) == await (await lw.tasks.load(usual))(
        pictures["wide"]
    )
    anchored = changed(transposed, lambda y: y + np.float32([0, 0, 0.1, 0.1, 0, 0, 0]))
    undecoded = changed(transposed, lambda y: y * np.float32([0, 0, 0, 0, 1, 1, 1]))
    for source, name in (anchored, "this is a YOLOX"), (undecoded, "grid undecoded"):
        with pytest.raises(lw.ArgumentError, match=name):
            lw.tasks.prepare(source)


def test_rows_of_centres_with_no_record_are_a_question():
    built = yolos.built("rtdetr")
    with pytest.raises(lw.ArgumentError, match=r'(?s)family="end_to_end".*family="rtdetr"'):
        lw.tasks.prepare(built)
    spec = lw.tasks.prepare(built, family="rtdetr").spec
    assert (spec.kind, spec.fit, spec.facts["family"].evidence) == (
        "detection",
        "stretch",
        "you passed family=",
    )


@pytest.mark.parametrize("has_record", [False, True])
def test_rotated_boxes_are_refused_by_name(has_record):
    built = yolos.built("yolov8", extras=1)
    source = yolos.exported(built, task="obb") if has_record else built
    assert lw.tasks.kind_of(source) is None
    for kind in None, "segmentation", "detection":
        with pytest.raises(lw.ArgumentError, match="rotated"):
            lw.tasks.prepare(source, kind=kind)


def test_a_yolo_whose_output_is_too_small_for_pixels():
    assert (
        lw.tasks.prepare(
            ending(lambda y: y.reshape([1, 7, 21]).clamp(min_value=0, max_value=1), 147)
        ).spec.boxes
        == "fractions"
    )


async def test_a_yolos_logits_get_one_sigmoid():
    logits = np.tile([0.5, 0.5, 0.2, 0.2, -1, 2], 63)
    is_box = np.float32([1, 1, 1, 1, 0, 0])
    for head in lambda y: y, lambda y: y * is_box + y.sigmoid() * (1 - is_box):
        built = ending(lambda y, head=head: head(y.reshape([1, 63, 6])), len(logits), bias=logits)
        task = await lw.tasks.load(built, family="yolov5", scores="sigmoid", boxes="fractions")
        (found,) = await task(GREY, threshold=0.1)
        assert found.score == pytest.approx(1 / (1 + np.exp(1)) / (1 + np.exp(-2)))


def test_a_map_with_about_as_many_classes_as_columns():
    spec = lw.tasks.prepare(ending(lambda y: y.softmax(3), 17, 2), range=(0, 1)).spec
    assert len(spec.labels) == 17


async def test_the_caller_sets_the_overlap(pictures):
    task = await lw.tasks.load(yolos.built("yolov8"))
    counts = [len(await task(pictures["wide"], threshold=0.1, overlap=x)) for x in (0, 0.3, None, 0.7)]
    assert counts[0] < counts[1] < counts[2] == counts[3]
    with pytest.raises(lw.ArgumentError, match="overlap must be a number from 0 to 1"):
        await task(GREY, overlap=45)


async def test_each_label_may_have_its_own_threshold(pictures):
    task = await lw.tasks.load(yolos.FILES["yolov8"]())
    every, least = await task(pictures["wide"], threshold=0), {"cat": 0.1, "dog": 0.5, "bird": 0.25}
    found = await task(pictures["wide"], threshold={"cat": 0.1, "dog": 0.5})
    assert (
        found == [each for each in every if each.score >= least[each.label]] != await task(pictures["wide"])
    )
    for threshold, words in ({"cow": 0.5}, "names 'cow', which is not"), ({"cat": 5}, "from 0 to 1, not 5"):
        with pytest.raises(lw.ArgumentError, match=words):
            await task(GREY, threshold=threshold)


@pytest.mark.parametrize(
    ("built", "name"),
    [
        (lambda: ending(lambda y: y.sigmoid(), 1, 1, name="disparity"), 'kind="depth"'),
        (lambda: ending(lambda y: y.sigmoid(), 17, 4), "heatmaps"),
        (lambda: yolos.built("yolov8", extras=10), "several poses"),
        (lambda: ending(lambda y: y, 17, 1), "heatmaps"),
        (lambda: ending(lambda y: y, 9, 4), "its 9 channels"),
        (lambda: ending(lambda y: y * y.sigmoid(), 16, 1), "prototypes"),
        (lambda: ending(lambda y: (y * y.sigmoid()).reduce_mean(axes=[1, 2]), 40, 8), 'kind="embedding"'),
        (lambda: ending(lambda y: y.hard_swish().reduce_mean(axes=[1, 2]), 96, 8), 'kind="embedding"'),
        (lambda: ending(lambda y: y.reshape([1, 20, 21]) + 16, 420), "several poses"),
        (lambda: ending(lambda y: y, 125, 16), "grid undecoded"),
        (lambda: ending(lambda y: y * y.sigmoid(), 32, 4), "prototypes"),
        (lambda: ending(lambda y: y.tanh(), 3, 1), "makes a picture"),
        (lambda: ending(lambda y: y.reshape([1, 6, 56]), 336), "MultiPose"),
        (lambda: ending(lambda y: y.reshape([1, 12, 37]).softmax(2), 444), "OCR"),
        (lambda: ending(lambda y: y.relu(), 100), 'kind="embedding"'),
        (lambda: ending(lambda y: y.sigmoid(), 136), "68 points"),
        (lambda: lw.trace(lambda x: x.mean(2), np.zeros((1, 80, 3000))), "Whisper"),
    ],
)
def test_what_no_task_reads_is_named(built, name):
    with pytest.raises(lw.ArgumentError, match=name):
        lw.tasks.prepare(built(), range=(0, 1))


@pytest.mark.parametrize(
    ("head", "channels", "stride", "kind"),
    [
        (lambda y: y / y.reduce_l2(axes=[1], keep_dimensions=True), 100, None, "embedding"),
        (lambda y: y * (1 / (y * y).reduce_sum(axes=[1], keep_dimensions=True).sqrt()), 9, None, "embedding"),
        (lambda y: y.relu(), 1000, None, "classification"),
        (lambda y: y.relu(), 1, 1, "depth"),
        (lambda y: y.sigmoid() * 80 + 0.1, 1, 2, "depth"),
        (lambda y: (y.exp() + 1).log(), 1, 1, "depth"),
        (lambda y: y, 21, 16, "segmentation"),
        (lambda y: y, 1, 1, "segmentation"),
        (lambda y: y.softmax(3), 3, 8, "segmentation"),
        (lambda y: y.arg_max(3).cast("float32"), 5, 1, "segmentation"),
    ],
)
def test_the_kind_that_a_head_shows(head, channels, stride, kind):
    assert lw.tasks.prepare(ending(head, channels, stride), range=(0, 1)).kind == kind


@pytest.mark.parametrize("logit", [-0.3, 0.3, 1.1])
@pytest.mark.parametrize("head", [lambda y: y, lambda y: y.sigmoid(), lambda y: 1 / (1 + (-y).exp())])
async def test_a_logit_is_never_taken_for_a_probability(logit, head):
    expected = pytest.approx(1 / (1 + np.exp(-logit)))
    pooled = ending(lambda y: head(y).reduce_mean(axes=[1, 2]), 1, 8, logit)
    ranking = await (await lw.tasks.load(pooled, labels=["cat", "dog"], range=(0, 1)))(GREY)
    assert {each.label: each.score for each in ranking}["dog"] == expected
    mask = await (await lw.tasks.load(ending(head, 1, 2, logit), range=(0, 1)))(GREY)
    assert mask.scores.max() == expected and mask.mask.all() == (logit > 0)


async def test_several_labels_may_apply_at_once():
    logits = np.array([-4, -8, -9])
    plain, squashed = (ending(head, 3, bias=logits) for head in (lambda y: y, lambda y: y.sigmoid()))
    config = {"config.json": json.dumps({"problem_type": "multi_label_classification"})}
    for source, scores in (
        (plain, "sigmoid"),
        (squashed, "sigmoid"),
        (with_archive(plain.to_bytes(), config), None),
    ):
        task = await lw.tasks.load(source, scores=scores, range=(0, 1))
        assert [each.score for each in await task(GREY)] == pytest.approx(1 / (1 + np.exp(-logits)))


def test_a_softmax_of_16_bit_integers_is_known():
    assert lw.tasks.prepare(model("mnist_conv_int16x8"), range=(0, 1)).spec.scores == "probabilities"


def test_the_operator_tells_an_ssds_outputs():
    fact = lw.tasks.prepare(model("ssd_v2_fpnlite")).spec.facts["outputs"]
    assert fact.value == ("scores", "boxes", "count", "classes") and "PostProcess" in fact.evidence


async def test_a_signature_keeps_the_stored_anchors():
    loaded = lw.load(scenes.STORED / "six_guesses_with_anchors.tflite")
    (name,) = loaded.signatures
    assert await (await lw.tasks.load(loaded, signature=name))(GREY) == await (await lw.tasks.load(loaded))(
        GREY
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "yolo"}, 'family= must be one of .*"yolov5"'),
        ({"family": "ssd"}, 'not shaped as a detector of the family "ssd"'),
        ({"scores": "logits"}, "scores= must be"),
        ({"boxes": "inches"}, "boxes= must be"),
    ],
)
def test_a_wrong_option(options, message):
    with pytest.raises(lw.Error, match=message):
        lw.tasks.prepare(yolos.built("yolov8"), **options)


def test_run_asks_for_its_own_flags_and_prints_the_spec(tmp_path, monkeypatch, capsys, pictures):
    def run(flags):
        main(["run", "--local", "model.tflite", "photo.png", *flags.split()])
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    yolos.built("rtdetr").save("model.tflite")
    Image.fromarray(pictures["tall"]).save("photo.png")
    assert "Pass --family rtdetr" in run("--spec").err
    printed = run("--spec --family rtdetr").out
    assert "you passed --family" in printed and "stretch" in printed
    assert run("--family rtdetr --overlap 0").out.count(" at (") < printed.count(" at (")
