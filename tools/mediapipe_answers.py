"""Stores what MediaPipe finds in the tests' scenes. Run it in an environment with `mediapipe` and Pillow.

With the argument `attention`, it stores the answer of the face model with attention, which needs `mediapipe==0.10.14`.
"""

import io
import json
import sys
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def packed(table: Any, identifier: bytes) -> bytes:
    builder = import_module("flatbuffers").Builder()
    builder.Finish(table.Pack(builder), identifier)
    return bytes(builder.Output())


def with_anchors(data: bytes) -> bytes:
    """A model of six guesses among three classes, given anchors and labels by MediaPipe's own schemas."""
    schemas = [
        import_module(f"mediapipe.tasks.metadata.{name}schema_py_generated")
        for name in ("", "metadata_", "object_detector_metadata_")
    ]

    def table(kind: str, /, **fields: Any) -> Any:
        made = next(getattr(each, f"{kind}T")() for each in schemas if hasattr(each, f"{kind}T"))
        vars(made).update(fields)
        return made

    anchors = [
        table("FixedAnchor", xCenter=x, yCenter=y, width=0.2, height=0.3)
        for y in (0.3, 0.7)
        for x in (0.3, 0.32, 0.7)
    ]
    how = {"numClasses": 3, "numBoxes": 6, "numCoords": 4, "numValuesPerKeypoint": 2, "sigmoidScore": True}
    how |= {"xScale": 10, "yScale": 8, "wScale": 5, "hScale": 4, "applyExponentialOnBoxSize": True}
    options = table(
        "ObjectDetectorOptions",
        ssdAnchorsOptions=table(
            "SsdAnchorsOptions", fixedAnchorsSchema=table("FixedAnchorsSchema", anchors=anchors)
        ),
        tensorsDecodingOptions=table("TensorsDecodingOptions", **how),
    )
    unit = table(
        "ProcessUnit", optionsType=1, options=table("NormalizationOptions", mean=[127.5], std=[127.5])
    )
    box = table("BoundingBoxProperties", index=[1, 0, 3, 2], type=1)
    labels = table("AssociatedFile", name="labels.txt", type=2)
    subgraph = table(
        "SubGraphMetadata",
        inputTensorMetadata=[table("TensorMetadata", name="image", processUnits=[unit])],
        outputTensorMetadata=[
            table(
                "TensorMetadata",
                name="location",
                content=table("Content", contentPropertiesType=3, contentProperties=box),
            ),
            table("TensorMetadata", name="score", associatedFiles=[labels]),
        ],
        customMetadata=[table("CustomMetadata", name="DETECTOR_METADATA", data=[*packed(options, b"V001")])],
    )
    model = schemas[0].ModelT.InitFromObj(schemas[0].Model.GetRootAs(data, 0))
    model.buffers.append(
        table("Buffer", data=[*packed(table("ModelMetadata", subgraphMetadata=[subgraph]), b"M001")])
    )
    model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers) - 1)]
    with zipfile.ZipFile(file := io.BytesIO(packed(model, b"TFL3")), "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\nowl\n")
    return file.getvalue()


def corners(found: Any) -> list[list[int]]:
    box = found.bounding_box
    return [[box.origin_x, box.origin_y], [box.origin_x + box.width, box.origin_y + box.height]]


def created(task: str, model: bytes, **options: Any) -> Any:
    mp = import_module("mediapipe")
    settings = getattr(mp.tasks.vision, f"{task}Options")(
        mp.tasks.BaseOptions(model_asset_buffer=model), **options
    )
    return getattr(mp.tasks.vision, task).create_from_options(settings)


def image(pixels: Any) -> Any:
    mp = import_module("mediapipe")
    return mp.Image(mp.ImageFormat.SRGB, np.array(pixels))


def answer(task: str, model: bytes, pixels: Any, **options: float) -> Any:
    with created(task, model, **options) as made:
        run = getattr(made, {"ImageClassifier": "classify", "ImageSegmenter": "segment"}.get(task, "detect"))
        return run(image(pixels))


def placed(points: Any, pixels: Any) -> Any:
    return (np.array([[point.x, point.y] for point in points]) * pixels.shape[1::-1]).round(1).tolist()


def things(model: bytes, pixels: Any, **options: float) -> list[Any]:
    found = answer("ObjectDetector", model, pixels, **options).detections
    return [[x.categories[0].category_name, x.categories[0].score, corners(x)] for x in found]


def pose_bundle(scenes: Any) -> bytes:
    def with_range(name: str, black: int) -> bytes:
        """MediaPipe's tasks need the range in the metadata, which these older files lack."""
        model = import_module("litewebnn").load(SHARED / f"models/{name}.tflite")
        return bytes(model.to_bytes(normalization=(black, 1)))

    detector, model = with_range("pose_detection", -1), with_range("pose_landmark_full", 0)
    return bytes(scenes.bundle(pose_detector=detector, pose_landmarks_detector=model))


def of_figures(scenes: Any) -> dict[str, Any]:
    detector = (SHARED / "models/face_detection_short_range.tflite").read_bytes()
    bundle = (SHARED / "field/models/face_landmarker.task").read_bytes()
    found: dict[str, Any] = {"faces": {}, "meshes": {}, "hands": {}, "poses": {}}
    for name, pixels in scenes.faces(SHARED).items():
        faces = answer("FaceDetector", detector, pixels).detections
        found["faces"][name] = [corners(face) + placed(face.keypoints, pixels) for face in faces]
        meshes = answer("FaceLandmarker", bundle, pixels, num_faces=4).face_landmarks
        found["meshes"][name] = [placed(mesh[::9], pixels) for mesh in meshes]
    for name, pixels in scenes.hands().items():
        hands = answer("HandLandmarker", scenes.hand_bundle(SHARED), pixels, num_hands=4).hand_landmarks
        found["hands"][name] = [placed(hand, pixels) for hand in hands]
    bundle = pose_bundle(scenes)
    for name, pixels in scenes.bodies(SHARED).items():
        found["poses"][name] = [
            placed(x, pixels) for x in answer("PoseLandmarker", bundle, pixels).pose_landmarks
        ]
    return found


def whole_figure(result: Any, pixels: Any) -> dict[str, Any]:
    """All that a result tells of its one figure, under the names that we give it. A face keeps every ninth point."""
    fields = {name.split("_", 1)[-1]: each[0] for name, each in vars(result).items() if each}
    points, (height, width, _) = fields["landmarks"][:: 9 if "blendshapes" in fields else 1], pixels.shape
    found: dict[str, Any] = {
        "points": [[round(p.x * width, 2), round(p.y * height, 2)] for p in points],
        "depth": [round(p.z * width, 2) for p in points],
    }
    if hasattr(result, "pose_landmarks"):
        found["visibility"] = [round(p.visibility, 3) for p in points]
    if "world_landmarks" in fields:
        found["world"] = [[round(x, 4) for x in (p.x, p.y, p.z)] for p in fields["world_landmarks"]]
    if "blendshapes" in fields:
        found["blend_shapes"] = {x.category_name: round(x.score, 3) for x in fields["blendshapes"]}
    for name, key in ("handedness", "handedness"), ("gesture", "gestures"):
        for best in fields.get(key, [])[:1]:
            found |= {name: best.category_name, f"{name}_score": round(best.score, 3)}
    return found


def of_films(scenes: Any) -> dict[str, Any]:
    mp, gestures = import_module("mediapipe"), (SHARED / "field/tasks/gestures.task").read_bytes()
    faces = (SHARED / "field/models/face_landmarker.task").read_bytes()
    films: dict[str, Any] = {}
    for subject, task, verb, bundle, options in (
        ("face", "FaceLandmarker", "detect", faces, {"output_face_blendshapes": True}),
        ("hand", "GestureRecognizer", "recognize", gestures, {}),
        ("person", "PoseLandmarker", "detect", pose_bundle(scenes), {}),
    ):
        with created(task, bundle, running_mode=mp.tasks.vision.RunningMode.VIDEO, **options) as made:
            run = getattr(made, f"{verb}_for_video")
            frames = enumerate(scenes.film(SHARED, subject))
            films[subject] = [whole_figure(run(image(x), 40 * i), x) for i, x in frames]
    with created("GestureRecognizer", gestures) as made:
        stills = [whole_figure(made.recognize(image(x)), x) for x in scenes.gestures()]
    return {"films": films, "gestures": {"stills": stills}}


def of_attention(scenes: Any) -> dict[str, Any]:
    pixels = scenes.faces(SHARED)["tall"]
    with import_module("mediapipe").solutions.face_mesh.FaceMesh(True, refine_landmarks=True) as mesh:
        faces = mesh.process(pixels).multi_face_landmarks
    return {"attention": {"tall": [placed(face.landmark, pixels) for face in faces]}}


def of_metadata(scenes: Any) -> dict[str, Any]:
    saved, scored = import_module("support.saved_classifier"), import_module("support.scored_models")
    objects = with_anchors((scenes.STORED / "six_guesses.tflite").read_bytes())
    (scenes.STORED / "six_guesses_with_anchors.tflite").write_bytes(objects)
    classes = answer("ImageClassifier", saved.file(), saved.PIXELS, score_threshold=-9).classifications[0]
    scores = {each.category_name: each.score for each in classes.categories}
    found: dict[str, Any] = {"saved": {"digest": saved.digest(saved.file()), "scores": scores}}
    found["objects"] = {
        "wide": things(objects, np.zeros((300, 500, 3), np.uint8), score_threshold=0.35),
        "calibrated": things(*scored.detector(SHARED)),
    }
    found["classes"], found["masks"] = {}, {}
    for name, case in scored.classifiers().items():
        classes = answer("ImageClassifier", *case).classifications[0]
        found["classes"][name] = {each.display_name: each.score for each in classes.categories}
    for name, case in scored.segmenters().items():
        masks = np.dstack([each.numpy_view() for each in answer("ImageSegmenter", *case).confidence_masks])
        found["masks"][name] = masks[::3, ::3].astype(float).round(5).tolist()
    return found


def main() -> None:
    sys.path += [str(ROOT / "tests"), str(ROOT / "py")]
    scenes = import_module("support.scenes")
    path = scenes.STORED / "mediapipe.json"
    found = json.loads(path.read_bytes())
    if sys.argv[1:] == ["attention"]:
        found |= of_attention(scenes)
    else:
        found |= {
            "version": import_module("mediapipe").__version__,
            **of_figures(scenes),
            **of_films(scenes),
            **of_metadata(scenes),
        }
    path.write_text(json.dumps(found, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
