"""What the shapes and types of a model's inputs and outputs show."""

from textwrap import shorten

import numpy as np

from litewebnn.io.packed import GENERATION, TOKENIZER
from litewebnn.io.pixels import axes_of
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model


def picture_size(model: Model) -> tuple[int, int] | None:
    """The width and the height, if all that the model takes is a picture."""
    sizes = axes_of(model.inputs[0].shape) if len(model.inputs) == 1 else {}
    is_picture = len(sizes) > 2 and min(sizes["w"], sizes["h"]) > 1 and model.inputs[0].dtype.kind in "fiu"
    return (sizes["w"], sizes["h"]) if is_picture else None


def is_language_model(model: Model) -> bool:
    decode = model.signatures.get("decode")
    return bool(decode and any(info.name == "input_pos" for info in decode.inputs))


def is_whisper(model: Model) -> bool:
    """Whether it has the signatures and the files that `cli/whisper.py` gives it."""
    encode, decode = model.signatures.get("encode"), model.signatures.get("decode")
    if not (encode and decode and {TOKENIZER, GENERATION} <= model.files.keys()):
        return False
    taken = {info.name for info in decode.inputs}
    wanted = {"token", "position", "own_values_0", *(info.name for info in encode.stated_outputs)}
    given = [info.name for info in decode.stated_outputs if info.name not in taken]
    return wanted <= taken and given == ["logits"] and [x.shape[::2] for x in encode.inputs] == [(1, 3000)]


def takes_text(model: Model) -> bool:
    """Whether the inputs are one to three rows of integers, as for a text's ids, their mask and their segments."""
    inputs = model.inputs
    are_ids = all(x.dtype.kind == "i" and x.dtype.itemsize > 2 and len(x.shape) == 2 for x in inputs)
    return 1 <= len(inputs) <= 3 and are_ids and len({x.shape for x in inputs}) == inputs[0].shape[0] == 1


def is_real(info: TensorInfo) -> bool:
    return info.dtype.kind == "f" or info.quantization is not None


def is_feature_count(size: int) -> bool:
    """Whether a vector of this length is more likely to be an embedding than scores."""
    return size % 64 == 0


def size_of(info: TensorInfo) -> int:
    return int(np.prod(info.shape))


def summary(model: Model) -> str:
    """The model's inputs and outputs, short enough for a message."""
    return shorten(repr(model), 400, placeholder=" …)>")
