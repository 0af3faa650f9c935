"""Checks an operator's arguments against its annotations, and puts them in the form that nodes keep."""

import numbers
import operator
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike

from litewebnn.graph import dtypes
from litewebnn.graph.ir import Graph, Operand, TensorType

Converter = Callable[[Any], Any]
"""A function that gives the settled form of an argument, or raises TypeError."""


def _instance(kind: Any, settle: Converter) -> Converter:
    def convert(value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError
        return settle(value)

    return convert


def _as_it_is(kind: Any) -> Converter:
    def convert(value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError
        return value

    return convert


def _number(value: Any) -> float:
    if isinstance(value, float):  # this is much quicker to ask than the abstract classes below
        return float(value)
    if not isinstance(value, numbers.Real):
        raise TypeError
    # An integer stays one: a float can't hold every bound of a 64-bit clamp.
    return int(value) if isinstance(value, numbers.Integral) else float(value)


_SIMPLE: dict[Any, tuple[str, Converter]] = {
    Operand: ("an operand", _as_it_is(Operand)),
    Graph: ("a graph", _as_it_is(Graph)),
    TensorType: ("a tensor's type", _as_it_is(TensorType)),
    Callable[..., Any]: ("a function", _as_it_is(Callable)),
    int: ("an integer", operator.index),
    float: ("a number", _number),
    bool: ("True or False", _instance(bool | np.bool_, bool)),
    str: ("a string", _instance(str, str)),
    NoneType: ("None", _as_it_is(NoneType)),
    DTypeLike: ("a data type", dtypes.parse),
}


def settled_types(annotation: Any) -> set[type]:
    """The types whose values `annotation` takes as they are, so that they need no converter."""
    is_union = annotation not in _SIMPLE and get_origin(annotation) in (Union, UnionType)
    parts = get_args(annotation) if is_union else [annotation]
    settled = {Operand, int, float, bool, str, NoneType}.intersection(parts)
    return settled | {int} if float in settled else settled


def converter(annotation: Any) -> tuple[str, Converter]:
    """What `annotation` asks for, in words, and its converter."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in _SIMPLE:
        return _SIMPLE[annotation]
    if origin is Sequence:
        words, item = converter(parts[0])
        return f"a list, each item {words}", lambda values: tuple(map(item, values))
    if origin is Literal:
        return " or ".join(map(repr, parts)), _first([_equal_to(part) for part in parts])
    assert origin in (Union, UnionType), annotation
    choices = [converter(part) for part in parts]
    first = _first([convert for part, (_, convert) in zip(parts, choices) if part is not NoneType])
    return ", or ".join(words for words, _ in choices), _or_none(first) if NoneType in parts else first


def _or_none(convert: Converter) -> Converter:
    return lambda value: None if value is None else convert(value)


def _equal_to(choice: str) -> Converter:
    def convert(value: Any) -> str:
        if not isinstance(value, str) or value != choice:
            raise TypeError
        return choice

    return convert


def _first(converters: list[Converter]) -> Converter:
    def convert(value: Any) -> Any:
        for attempt in converters[:-1]:
            try:
                return attempt(value)
            except TypeError:
                continue
        return converters[-1](value)

    return convert if len(converters) > 1 else converters[0]
