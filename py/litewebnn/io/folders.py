"""Finds a model in a folder as the Hugging Face hub has it, and the files that belong to one."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath

from litewebnn.errors import FileError
from litewebnn.files import read_bytes
from litewebnn.io.packed import PREPROCESSOR, SETTINGS, TOKENIZERS


def model_in_folder(folder: Path) -> Path:
    """Its model.onnx, or else its only ONNX file. Either may be in a subfolder named onnx."""
    found = [path for place in (folder, folder / "onnx") for path in sorted(place.glob("*.onnx"))]
    usual = [path for path in found if path.name == "model.onnx"] or found
    if len(usual) == 1 or (usual and usual[0].name == "model.onnx"):
        return usual[0]
    names = ", ".join(path.relative_to(folder).as_posix() for path in found)
    raise FileError(
        f"{folder} has several models, so name one: {names}" if found else f"{folder} has no .onnx file"
    )


def settings_for(model: Path, folder: Path | None = None) -> dict[str, bytes]:
    """The tokenizer and the settings in a hub model's `folder`.

    If the caller named only the file, they count if that has one of the hub's names, such as model_quantized.onnx.
    Beside any other file they may belong to another model.
    """
    if not (folder or model.name.startswith("model")):
        return {}
    folder = folder or model.absolute().parent
    if folder.name == "onnx" and not (folder / "config.json").exists():
        folder = folder.parent
    tokenizer = [name for name in TOKENIZERS if (folder / name).is_file()][:1]
    names = [*tokenizer, *SETTINGS, PREPROCESSOR]
    return {name: read_bytes(folder / name) for name in names if (folder / name).is_file()}


def checked_name(name: str) -> str:
    """The name of a file of weights, if it stays within the model's own folder on every system."""
    paths = PurePosixPath(name), PureWindowsPath(name)
    if not name or "\0" in name or any(path.anchor or ".." in path.parts for path in paths):
        raise FileError(f"its weights are said to be in {name!r:.80}, which is outside the model's folder")
    return name


def weights_for(model: Path, names: Iterable[str]) -> dict[str, bytes]:
    """The files beside a model. A link may lead only to where the model's own does, as in the hub's cache."""
    files = {}
    for name in names:
        path = (model.parent / checked_name(name)).resolve()
        if not (path.is_relative_to(model.parent.resolve()) or path.parent == model.resolve().parent):
            raise FileError(f"its weights, {name}, are a link to a place outside the model's folder")
        if not path.is_file():
            raise FileError(f"its weights are in {name}, which isn't beside it")
        files[name] = read_bytes(path)
    return files
