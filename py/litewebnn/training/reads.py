"""Finds all that a function can read, so that it needn't be run again while none of that has changed.

The search starts at the function, and follows the names in its code through variables, attributes and items. What
it can't see into, such as a generator, a clock or a JavaScript object, may change at any time.
"""

import builtins
import pickle
import random
from abc import ABCMeta
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, EnumType
from functools import partial
from types import (
    BuiltinFunctionType,
    CellType,
    EllipsisType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    NotImplementedType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tracing import Reader
from litewebnn.autograd.value import Value
from litewebnn.graph import Graph, Operand, Primitive
from litewebnn.nn.meanings import Meanings
from litewebnn.nn.module import Module
from litewebnn.training.bytecode import Names, names_read

_MOST_VALUES, _MOST_BYTES = 10_000, 4 << 20
"""Past these, comparing costs more than running the function does."""

_CONSTANT = {bool, int, float, complex, str, bytes, NoneType, EllipsisType, NotImplementedType, range, slice}
_IMMUTABLE = (np.number, np.bool_, np.dtype, Enum, EnumType, Value, Operand, Graph, Primitive, Meanings)
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_OPEN_BASES = {object, *_CONSTANT, *_COLLECTIONS, dict, OrderedDict, defaultdict}
"""The built-in classes whose instances hide nothing."""

_CODE = (FunctionType, BuiltinFunctionType, type, np.ufunc, type(np.sum))
_PURE_PACKAGES = {"builtins", "math", "_operator", "itertools", "_functools", "numpy", "litewebnn"}
"""What their functions give depends on the arguments alone, but for these:"""
_IMPURE = {
    *"getattr hasattr vars dir type globals locals eval exec __import__ open input".split(),
    *"load loadtxt genfromtxt fromfile fromregex memmap datetime64".split(),
}
_NOT_OPERATORS = {
    *"__init__ __new__ __post_init__ __repr__ __replace__ __getstate__ __setstate__".split(),
    "__annotate_func__",
}
"""Any other special method may be called where no code names it."""

_HEAP_TYPE = 1 << 9
_FIELDS = (MemberDescriptorType, type(vars(Names)["globals"]))
"""How a class gives its slots, and a named tuple its items. The instance has their values."""


class Reads:
    """`readers` give all that a function reads, if they `are_complete`."""

    def __init__(self, function: Callable[..., Any]):
        self.readers: list[Reader] = []
        self._generators: list[object] = []
        self.are_complete = True
        self._names = {"forward", "_training"}  # a module reads these itself
        self._unnamed: dict[str, list[object]] = defaultdict(list)
        """The attributes that no code has named so far."""
        self._owners: list[object] = []
        """The modules, classes, functions and instances whose attributes count only if some code names them."""
        self._classes: set[type] = set()
        self._bytes = 0
        self._queue: list[object] = [function]
        seen: set[int] = set()
        for value in self._queue:
            if len(self._queue) > _MOST_VALUES:
                self.are_complete = False
                break
            if type(value) not in _CONSTANT and id(value) not in seen:
                seen.add(id(value))
                self._visit(value)
        self.readers += map(self._reader, self._owners)

    def random_states(self) -> bytes:
        """Those of the generators that the function can reach."""
        return pickle.dumps(self._generators)

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, _IMMUTABLE):
            return
        if value is rng:
            self._queue.append(rng())
        elif issubclass(kind, np.random.Generator | np.random.RandomState | random.Random):
            self._generators += [] if kind is random.SystemRandom else [value]  # that one has no state
            self.are_complete = False
        elif kind is np.ndarray:
            self._array(value)
        elif issubclass(kind, ModuleType):
            self._attributes(value)
            if "__getattr__" in vars(value) and _package(value.__name__) not in _PURE_PACKAGES:
                self.are_complete = False
        elif kind is MethodType:
            self._queue += value.__func__, value.__self__
        elif kind is BuiltinFunctionType and not isinstance(value.__self__, ModuleType | NoneType):
            self._queue.append(value.__self__)
        elif issubclass(kind, _CODE):
            self._code(value)
        elif kind is partial:
            self._queue += value.func, value.args, value.keywords
        elif kind is property:
            self._queue += value.fget, value.fset
        elif kind is staticmethod:
            self._queue.append(value.__func__)
        elif kind not in (classmethod, *_FIELDS):
            self._instance(value)

    def _follow(self, read: Reader) -> None:
        self.readers.append(read)
        self._queue += read()

    def _array(self, array: Any) -> None:
        self._bytes += array.nbytes
        if array.dtype.hasobject or self._bytes > _MOST_BYTES:
            self.are_complete = False
        else:
            self.readers.append(lambda: [*array.shape, array.dtype, array.tobytes()])

    def _code(self, value: Any) -> None:
        """A function or a class."""
        module = getattr(value, "__module__", None) or ""
        if value is partial or (isinstance(value, np.ufunc) and vars(np).get(value.__name__) is value):
            return
        if _package(module) in _PURE_PACKAGES:
            self.are_complete &= value.__name__ not in _IMPURE and not module.startswith("numpy.random")
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self._class(value)
            self._queue += (vars(base).get(name) for base in _own(value) for name in ("__init__", "__new__"))
        else:
            self.are_complete = False

    def _function(self, function: FunctionType) -> None:
        names = names_read(function.__code__)
        self.are_complete &= names.are_all
        self._name(names.attributes)
        enclosed = zip(function.__code__.co_freevars, function.__closure__ or ())
        cells = [cell for name, cell in enclosed if name in names.enclosed]
        self._queue += (vars(builtins).get(name) for name in names.globals - function.__globals__.keys())
        self._follow(
            lambda: [
                *map(function.__globals__.get, names.globals),
                *map(_content, cells),
                function.__defaults__,
                function.__kwdefaults__,
            ]
        )
        self.readers.append(lambda: [function.__code__])  # a notebook's autoreload replaces it
        self._attributes(function)

    def _instance(self, value: Any) -> None:
        kind = type(value)
        self._class(kind)
        if isinstance(value, dict):
            self._follow(lambda: [*dict.keys(value), *dict.values(value)])
            self._queue.append(value.default_factory if isinstance(value, defaultdict) else None)
        elif isinstance(value, _COLLECTIONS):
            items = next(base for base in _COLLECTIONS if isinstance(value, base)).__iter__
            self._follow(lambda: [*items(value)])  # type: ignore[arg-type]
        members = (x for base in kind.__mro__ if "__slots__" in vars(base) for x in vars(base).values())
        if slots := [x for x in members if type(x) is MemberDescriptorType]:
            self._follow(lambda: [_slot(slot, value) for slot in slots])
        if not kind.__dictoffset__:
            return
        # No code that is searched names what a library's class reads of its own instances.
        if any(_is_library(base) and base is not Module for base in kind.__mro__):
            self._follow(lambda: [*vars(value).values()])
        else:
            self._attributes(value)

    def _class(self, kind: type) -> None:
        self.are_complete &= type(kind) in (type, ABCMeta)
        for base in set(_own(kind)) - self._classes:
            self._classes.add(base)
            if _is_native(base):
                self.are_complete = False
                continue
            self._name(
                name
                for name, member in vars(base).items()
                if name.endswith("__") and isinstance(member, FunctionType) and name not in _NOT_OPERATORS
            )
            self._attributes(base)
            for name, member in vars(base).items():
                if type(member) is classmethod:
                    self._attribute(name, MethodType(member.__func__, kind))

    def _attributes(self, owner: object) -> None:
        self._owners.append(owner)
        for name, value in vars(owner).items():
            self._attribute(name, value)

    def _attribute(self, name: str, value: object) -> None:
        (self._queue if name in self._names else self._unnamed[name]).append(value)

    def _name(self, names: Iterable[str]) -> None:
        for name in names:
            self._names.add(name)
            self._queue += self._unnamed.pop(name, ())

    def _reader(self, owner: object) -> Reader:
        """It gives the count too, since a new attribute may hide another."""
        names = self._names & vars(owner).keys()
        return lambda: [len(now := vars(owner)), *map(now.get, names)]


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_library(kind: type) -> bool:
    """Whether its methods read only their instance: ours, and the namespaces that settings are kept in."""
    return _package(kind.__module__) in ("litewebnn", "argparse") or kind is SimpleNamespace


def _own(kind: type) -> list[type]:
    """Its bases whose code has to be searched."""
    return [base for base in kind.__mro__ if base not in _OPEN_BASES and not _is_library(base)]


def _is_native(kind: type) -> bool:
    """Whether it isn't written in Python, so that its instances may hold more than their attributes."""
    return not kind.__flags__ & _HEAP_TYPE or any(
        type(member) in (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)
        and kind in (getattr(member, "__self__", None), getattr(member, "__objclass__", None))
        for member in vars(kind).values()
    )


def _content(cell: CellType) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _slot(slot: MemberDescriptorType, instance: object) -> object:
    with suppress(AttributeError):
        return slot.__get__(instance)
    return None
