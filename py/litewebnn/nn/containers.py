"""Modules that hold others, and name them by their places."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from litewebnn.nn.module import Module

Layer = Callable[..., Any]


class ModuleList(Module):
    """A list of modules. A plain list in an attribute does as well."""

    def __init__(self, modules: Iterable[Layer] = ()):
        self.layers = list(modules)

    def append(self, module: Layer) -> Self:
        return self.extend([module])

    def extend(self, modules: Iterable[Layer]) -> Self:
        self.layers += modules
        return self

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __getitem__(self, index: int | slice) -> Any:
        return ModuleList(self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __setitem__(self, index: int, module: Layer) -> None:
        self.layers[index] = module

    def _children(self) -> Mapping[str, Any]:
        return {str(i): layer for i, layer in enumerate(self.layers)} | vars(self)


class Sequential(ModuleList):
    """Modules and plain functions of a tensor, one after another."""

    def __init__(self, *layers: Layer):
        super().__init__(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]
