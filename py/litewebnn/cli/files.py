"""Reads a model's inputs from pictures, .npy and .npz files, and writes its outputs."""

import zipfile
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from litewebnn.cli.pictures import read_picture
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes, write_bytes
from litewebnn.graph import Array
from litewebnn.io.arrays import read_arrays
from litewebnn.io.inputs import collect
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo


def read_inputs(inputs: Sequence[TensorInfo], paths: Sequence[Path], pixels: Range | None) -> list[Array]:
    """Checked arrays for `inputs`. A .npz file gives them by name; other files fill the rest in order."""
    given: dict[str, Array] = {}
    for path in sorted(paths, key=lambda path: path.suffix.lower() != ".npz"):
        data = read_bytes(path)
        free = [info for info in inputs if info.name not in given]
        with located(str(path)):
            if not free:
                raise ArgumentError(f"no input is left for this file: the model has {len(inputs)}")
            if path.suffix.lower() not in (".npy", ".npz"):
                given[free[0].name] = read_picture(data, free[0], pixels)
            elif isinstance(loaded := read_arrays(data), dict):
                unnamed = list(loaded) == [f"arr_{i}" for i in range(len(free))]
                given |= dict(zip((info.name for info in free), loaded.values())) if unnamed else loaded
            else:
                given[free[0].name] = loaded
    return collect(inputs, [given])


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write a .npz file, or leave the old one whole. `np.savez` would take some names for its own arguments."""
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy".replace("\0", r"\0"), "w", force_zip64=True) as member:
                np.save(member, array.astype("S") if array.dtype == object else array, allow_pickle=False)
    if path.exists() and not path.is_file():  # a pipe or a device mustn't be replaced
        path.write_bytes(file.getvalue())
    else:
        write_bytes(path.resolve() if path.is_symlink() else path, file.getvalue())
