"""`Module`: a tree of parameters, and the function that uses them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd import tracing
from litewebnn.autograd.tensor import Parameter, as_tensor
from litewebnn.errors import ArgumentError, AutogradError, located
from litewebnn.graph import Array


class Module:
    """Subclass it, keep parameters and other modules in attributes, lists or dicts, and write `forward`."""

    _training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """`forward`, with tensors in the place of NumPy's arrays."""
        return self.forward(*(as_tensor(x) if isinstance(x, np.ndarray) else x for x in args), **kwargs)

    def named_parameters(self) -> dict[str, Parameter]:
        """By path, such as "blocks.0.attention.qkv.weight". Frozen ones are there too, and a shared one once."""
        tracing.watch(lambda: [member for _, member in self._members()])
        return {name: member for name, member in self._members() if isinstance(member, Parameter)}

    def parameters(self) -> list[Parameter]:
        return list(self.named_parameters().values())

    def freeze(self, *patterns: str) -> Self:
        """Keep training from changing the parameters whose names match, as in "*.bias". By default, all."""
        for parameter in self._matching(patterns):
            parameter.requires_grad = False
        return self

    def unfreeze(self, *patterns: str) -> Self:
        for parameter in self._matching(patterns):
            parameter.requires_grad = True
        return self

    @property
    def training(self) -> bool:
        """Whether dropout is on. A compiled step follows a change of it."""
        return self._training

    def train(self, training: bool = True) -> Self:
        for module in self._modules():
            module._training = bool(training)
        return self

    def eval(self) -> Self:
        return self.train(False)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Be in eval mode inside, and as before afterwards."""
        modes = [(module, module._training) for module in self._modules()]
        self.eval()
        try:
            yield
        finally:
            for module, training in modes:
                module._training = training

    def state_dict(self) -> dict[str, Array]:
        """Copies of the parameters' values, by name."""
        return {name: parameter.numpy() for name, parameter in self.named_parameters().items()}

    def load_state_dict(self, weights: Mapping[str, ArrayLike]) -> None:
        """Assign every parameter. If a name or a shape doesn't fit, none changes."""
        for parameter, array in fitted_weights(self.named_parameters(), weights):
            parameter.cell.write(array)

    def __repr__(self) -> str:
        parameters = self.parameters()
        total, free = sum(p.numel for p in parameters), sum(p.numel for p in parameters if p.requires_grad)
        return f"<{type(self).__name__} of {total:,} weights{f', of which {free:,} train' * (free < total)}>"

    def _children(self) -> Mapping[str, Any]:
        return vars(self)

    def _members(self) -> Iterator[tuple[str, Any]]:
        seen: set[int] = set()

        def walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
            if id(value) in seen or not isinstance(value, Parameter | Module | dict | list | tuple):
                return
            seen.add(id(value))
            yield path, value
            if not isinstance(value, Parameter):
                children = value._children() if isinstance(value, Module) else value
                for name, child in children.items() if isinstance(children, Mapping) else enumerate(children):
                    yield from walk(child, f"{path}.{name}" if path else str(name))

        return walk(self, "")

    def _modules(self) -> list["Module"]:
        return [member for _, member in self._members() if isinstance(member, Module)]

    def _matching(self, patterns: tuple[str, ...]) -> list[Parameter]:
        named, chosen = self.named_parameters(), list[Parameter]()
        for pattern in patterns:
            found = [p for name, p in named.items() if name == pattern or fnmatchcase(name, pattern)]
            if not found:
                raise ArgumentError(f"no parameter's name matches {pattern!r}; see named_parameters()")
            chosen += found
        return chosen if patterns else list(named.values())


def fitted_weights(
    parameters: Mapping[str, Parameter], weights: Mapping[str, ArrayLike]
) -> list[tuple[Parameter, Array]]:
    """Each parameter with a checked copy of its weights."""
    if missing := [name for name in parameters if name not in weights]:
        raise AutogradError(f"there are no weights for the parameter {missing[0]!r}")
    if extra := [name for name in weights if name not in parameters]:
        raise AutogradError(f"there is no parameter for the weights {extra[0]!r}")
    pairs = []
    for name, parameter in parameters.items():
        with located(f"the weights {name!r}"):
            pairs.append((parameter, parameter.fitted(weights[name])))
    return pairs
