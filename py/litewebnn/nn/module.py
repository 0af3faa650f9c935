"""`Module`: a tree of parameters and buffers, and the function that uses them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd import habits, tracing
from litewebnn.autograd.buffer import Buffer
from litewebnn.autograd.tensor import Mutable, Parameter, Tensor, as_tensor
from litewebnn.errors import ArgumentError, AutogradError, located
from litewebnn.graph import Array
from litewebnn.markup import table, tag

T = TypeVar("T")


class Unmatched(NamedTuple):
    """The names that a module has no weights for, and those of weights that it has no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class _Name(str):
    """A member's name, which unpacks to the name and the member."""

    member: object

    def __iter__(self) -> Iterator[Any]:
        return iter((str(self), self.member))

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class Named(dict[str, T]):
    """Members by name. Loop over it as over any dict, or as in PyTorch, with `for name, member in`."""

    def __iter__(self) -> Iterator[Any]:
        for key, member in self.items():
            name = _Name(key)
            name.member = member
            yield name


class Module:
    """Subclass it, keep parameters, buffers and other modules in attributes, lists or dicts, and write `forward`."""

    _training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """`forward`, with tensors in the place of NumPy's arrays."""
        return self.forward(*(as_tensor(x) if isinstance(x, np.ndarray) else x for x in args), **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        held = vars(self).get(name)
        if isinstance(held, Buffer) and isinstance(value, Tensor | np.ndarray):
            is_new = isinstance(value, Buffer) and not tracing.current()
            value = value if value is held or is_new else held.replaced(value)
        elif isinstance(value, Tensor) and value._trace:
            raise tracing.kept(f"in {type(self).__name__}.{name}")
        super().__setattr__(name, value)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # a property has failed, and its own error tells why
                return super().__getattribute__(name)
            raise habits.missing(type(self).__name__, name, habits.OF_MODULES)

    def register_buffer(self, name: str, tensor: ArrayLike | None, persistent: bool = True) -> None:
        """Make the attribute `name` a `Buffer`. Assigning a tensor to it then changes the buffer's values."""
        vars(self)[name] = None if tensor is None else Buffer(tensor, persistent)

    def named_parameters(self) -> Named[Parameter]:
        """A dict of the parameters by path, such as "blocks.0.up.weight". `for name, p in` it works too.

        Frozen ones are there, and a shared one once.
        """
        return Named(self._named(Parameter))

    def parameters(self) -> list[Parameter]:
        return list(self.named_parameters().values())

    def named_buffers(self) -> Named[Buffer]:
        return Named(self._named(Buffer))

    def buffers(self) -> list[Buffer]:
        return list(self.named_buffers().values())

    def modules(self) -> list["Module"]:
        """This module and all that are inside it."""
        return list(self._named(Module).values())

    def zero_grad(self) -> None:
        """Forget the parameters' gradients, which become None."""
        for parameter in self.parameters():
            parameter.zero_grad()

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
        """Whether dropout is on, and a batch norm goes by the batch."""
        return self._training

    def train(self, training: bool = True) -> Self:
        for module in self.modules():
            module._training = bool(training)
        return self

    def eval(self) -> Self:
        return self.train(False)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Be in eval mode inside, and as before afterwards."""
        modes = [(module, module._training) for module in self.modules()]
        self.eval()
        try:
            yield
        finally:
            for module, training in modes:
                module._training = training

    def state_dict(self) -> dict[str, Array]:
        """Copies of the values of the parameters and buffers, by name."""
        return {name: tensor.numpy() for name, tensor in self._stored().items()}

    def load_state_dict(self, weights: Mapping[str, ArrayLike], strict: bool = True) -> Unmatched:
        """Assign the parameters and buffers. If a shape doesn't fit, or when `strict` a name, none changes."""
        stored = self._stored()
        for tensor, array in fitted_weights(stored, weights, strict):
            tensor.cell.write(array)
        return _unmatched(stored, weights)

    def _repr_html_(self) -> str:
        rows = [
            (name, list(p.shape), "" if p.requires_grad else "frozen")
            for name, p in self.named_parameters().items()
        ]
        return tag("details", tag("summary", repr(self)[1:-1]), table(rows, ["Parameter", "Shape", ""]))

    def __repr__(self) -> str:
        parameters = self.parameters()
        total, free = sum(p.numel for p in parameters), sum(p.numel for p in parameters if p.requires_grad)
        return f"<{type(self).__name__} of {total:,} weights{f', of which {free:,} train' if free < total else ''}>"

    def _children(self) -> Mapping[str, Any]:
        return vars(self)

    def _members(self) -> Iterator[tuple[str, Any]]:
        seen: set[int] = set()

        def walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
            if id(value) in seen or not isinstance(value, Mutable | Module | dict | list | tuple):
                return
            seen.add(id(value))
            yield path, value
            if not isinstance(value, Mutable):
                children = value._children() if isinstance(value, Module) else value
                for name, child in children.items() if isinstance(children, Mapping) else enumerate(children):
                    yield from walk(child, f"{path}.{name}" if path else str(name))

        return walk(self, "")

    def _named(self, kind: type[T]) -> dict[str, T]:
        return {name: member for name, member in self._members() if isinstance(member, kind)}

    def _stored(self) -> dict[str, Mutable]:
        """What is in a `state_dict`."""
        return {
            name: x for name, x in self._named(Mutable).items() if not isinstance(x, Buffer) or x.persistent
        }

    def _matching(self, patterns: tuple[str, ...]) -> list[Parameter]:
        named, chosen = self.named_parameters(), list[Parameter]()
        for pattern in patterns:
            found = [p for name, p in named.items() if name == pattern or fnmatchcase(name, pattern)]
            if not found:
                raise ArgumentError(f"no parameter's name matches {pattern!r}; see named_parameters()")
            chosen += found
        return chosen if patterns else list(named.values())


def _unmatched(stored: Mapping[str, Mutable], weights: Mapping[str, ArrayLike]) -> Unmatched:
    """Older files of PyTorch lack a batch norm's count, and it takes them all the same."""
    missing = [name for name in stored if name not in weights and not name.endswith("num_batches_tracked")]
    return Unmatched(missing, [name for name in weights if name not in stored])


def fitted_weights(
    stored: Mapping[str, Mutable], weights: Mapping[str, ArrayLike], strict: bool = True
) -> list[tuple[Mutable, Array]]:
    """Each parameter or buffer that has weights, with a checked copy of them."""
    missing, extra = _unmatched(stored, weights)
    if strict and missing:
        kind = type(stored[missing[0]]).__name__.lower()
        raise AutogradError(f"there are no weights for the {kind} {missing[0]!r}")
    if strict and extra:
        raise AutogradError(f"there is no parameter for the weights {extra[0]!r}")
    pairs = []
    for name in filter(weights.__contains__, stored):
        with located(f"the weights {name!r}"):
            pairs.append((stored[name], stored[name].fitted(weights[name])))
    return pairs
