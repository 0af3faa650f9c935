"""How a hub model's own settings say to prepare a picture: `transformers`' processor, or timm's config."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from litewebnn.errors import FileError
from litewebnn.io.normalization import Normalization, is_usable
from litewebnn.io.packed import PREPROCESSOR, settings

_UNFOLLOWED = "do_flip_channel_order", "rescale_offset", "include_top", "do_pad", "do_thumbnail"
_LEAST_WARPED = 384
"""From this size on, ConvNeXt's processor stretches a picture and crops nothing."""


class Preprocessing(NamedTuple):
    """`size` is the input's height and width. The input shows the middle `share` of the resized picture's sides."""

    size: tuple[int, int] | None
    normalization: Normalization
    keeps_aspect: bool
    share: float
    file: str
    unfollowed: tuple[str, ...] = ()
    """The settings that ask for a step which no task takes."""


def stated_in(files: Mapping[str, bytes]) -> Preprocessing | None:
    name = PREPROCESSOR if PREPROCESSOR in files else "config.json"
    config = settings(files, name)
    try:
        if name == PREPROCESSOR and ("size" in config or "image_mean" in config):
            found = _of_transformers(config)
        elif "pretrained_cfg" in config:
            found = _of_timm(config["pretrained_cfg"])
        else:
            return None
        if is_usable(found.normalization) and 0 < found.share <= 1:
            return found
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        pass
    raise FileError(f"{name} has sizes, a mean or a deviation that can't be used")


def size_in(given: Any) -> tuple[int, int] | None:
    """A height and a width, from one number, a list, or a dict with those two."""
    pair = [given.get("height"), given.get("width")] if isinstance(given, dict) else given
    pair = pair if isinstance(pair, list | tuple) else [pair] * 2
    return (
        (pair[0], pair[1])
        if len(pair) == 2 and all(type(x) is int and 0 < x < 1 << 14 for x in pair)
        else None
    )


def _normalization(mean: Any, deviation: Any, factor: float) -> Normalization:
    return Normalization(
        *(tuple((np.ravel(np.asarray(x, float)) / factor).tolist()) for x in (mean, deviation))
    )


def _of_timm(config: Mapping[str, Any]) -> Preprocessing:
    normalization, mode = (
        _normalization(config["mean"], config["std"], 1 / 255),
        config.get("crop_mode", "center"),
    )
    size, share = size_in(config["input_size"][1:]), float(config.get("crop_pct", 0.875))
    unfollowed = () if mode in ("center", "squash") else ("crop_mode",)
    return Preprocessing(size, normalization, mode != "squash", min(share, 1), "config.json", unfollowed)


def _of_transformers(config: Mapping[str, Any]) -> Preprocessing:
    factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    is_normalized = config.get("do_normalize", True) and config.get("image_mean") is not None
    mean, deviation = (config["image_mean"], config["image_std"]) if is_normalized else (0, 1)
    normalization = _normalization(mean, deviation, factor)
    resized, unfollowed = config.get("size"), tuple(name for name in _UNFOLLOWED if config.get(name))
    edge = (
        resized.get("shortest_edge")
        if isinstance(resized, dict)
        else resized
        if type(resized) is int
        else None
    )
    size, keeps_aspect, share = None if "max_size" in config else size_in(resized), False, 1.0
    if config.get("do_center_crop") and (crop := size_in(config.get("crop_size"))):
        size, keeps_aspect, share = crop, bool(edge), min(1, min(crop) / (edge or min(size or crop)))
    elif edge and config.get("crop_pct"):
        size, keeps_aspect = size_in(edge), edge < _LEAST_WARPED
        share = config["crop_pct"] if keeps_aspect else 1
    return Preprocessing(size, normalization, keeps_aspect, share, PREPROCESSOR, unfollowed)
