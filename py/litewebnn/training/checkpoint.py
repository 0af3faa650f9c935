"""All that a training run needs to go on, as one safetensors file.

Its tensors are `weights/NAME`, and the moments `optimizer/m/INDEX` and `optimizer/v/INDEX`. The metadata has the
format's `version` and, as JSON, the `optimizer`'s other fields, the names of its `parameters` in order, the `random`
state and the user's `settings`.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from litewebnn import files
from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Mutable
from litewebnn.browser import storage
from litewebnn.errors import ArgumentError, AutogradError, FileError, located
from litewebnn.graph import Array
from litewebnn.nn.module import Module, fitted_weights
from litewebnn.optim import AdamCheckpoint, AdamW, AdamWCheckpoint, Optimizer, SGDCheckpoint
from litewebnn.training import migration, safetensors

FORMAT, VERSION = "litewebnn checkpoint", "1"
_OPTIMIZERS = {"Adam": AdamCheckpoint, "AdamW": AdamWCheckpoint, "SGD": SGDCheckpoint}
_MOMENTS = ("m", "v")

Network = Module | Mapping[str, Mutable]


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoint:
    """A copy of the weights and buffers, the optimizer, the state of `lw.rng()`, and any JSON data of your own."""

    weights: dict[str, Array]
    optimizer: AdamWCheckpoint | SGDCheckpoint | None
    parameters: list[str]
    """The names of the optimizer's parameters, in its order."""
    random: Mapping[str, Any]
    settings: Any

    @classmethod
    def of(cls, network: Network, optimizer: Optimizer | None = None, settings: Any = None) -> Self:
        """Take one of a module, or of parameters by name. After compiled steps, `await step.sync()` first."""
        try:
            settings = json.loads(json.dumps(settings, default=_plain))
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"the settings must be JSON data: {error}") from None
        weights = {name: parameter.numpy() for name, parameter in _parameters(network).items()}
        return cls(
            weights,
            optimizer.checkpoint() if optimizer else None,
            _names(network, optimizer),
            rng().bit_generator.state,
            settings,
        )

    def restore(self, network: Network, optimizer: Optimizer | None = None) -> None:
        """Put the weights back. With an optimizer, put it and the random state back too, to go on training.

        If something doesn't fit, nothing changes.
        """
        self._migrated(network, optimizer)._put_back(network, optimizer)

    def _migrated(self, network: Network, optimizer: Optimizer | None) -> Self:
        added = migration.widened_weights(network) if isinstance(network, Module) else {}
        if not added or added.keys() & self.weights.keys():
            return self
        names, state = _names(network, optimizer), self.optimizer
        if [name for name in names if name not in added] != self.parameters:
            names = self.parameters  # they don't fit, and `restore` says so
        elif isinstance(optimizer, AdamW) and isinstance(state, AdamWCheckpoint):
            state = migration.with_new_moments(state, self.parameters, optimizer.checkpoint(), names)
        return replace(self, weights=self.weights | added, optimizer=state, parameters=names)

    def _put_back(self, network: Network, optimizer: Optimizer | None) -> None:
        weights = fitted_weights(_parameters(network), self.weights)
        if optimizer:
            if not self.optimizer:
                raise AutogradError("the checkpoint was taken without an optimizer")
            if (names := _names(network, optimizer)) != self.parameters:
                raise AutogradError(
                    f"the optimizer has the parameters {names!s:.200}, not {self.parameters!s:.200}"
                )
            optimizer.restore(self.optimizer)
            rng().bit_generator.state = self.random
        for parameter, array in weights:
            parameter.cell.write(array)

    def save(self, path: files.AnyPath) -> None:
        """Write a file. If that is interrupted, the one that was there stays whole."""
        files.write_bytes(path, self.to_bytes())

    @classmethod
    def load(cls, source: files.AnyPath | bytes) -> Self:
        """Read a file, given its path or its bytes."""
        if isinstance(source, bytes | bytearray | memoryview):
            return cls._decoded(bytes(source))
        data = files.read_bytes(source)
        with located(os.fspath(source)):
            return cls._decoded(data)

    async def store(self, name: str) -> None:
        """Keep it in the browser's storage for this site. If that is interrupted, the last one stays whole."""
        await storage.store(name, self.to_bytes())

    @classmethod
    async def stored(cls, name: str) -> Self | None:
        """The checkpoint of this name in the browser's storage, or None."""
        data = await storage.stored(name)
        return None if data is None else cls._decoded(data)

    def to_bytes(self) -> bytes:
        arrays, fields = {f"weights/{name}": array for name, array in self.weights.items()}, None
        if self.optimizer:
            fields = {
                "kind": type(self.optimizer).__name__.removesuffix("Checkpoint"),
                **vars(self.optimizer),
            }
            for moment in _MOMENTS:
                arrays |= {f"optimizer/{moment}/{i}": array for i, array in enumerate(fields.pop(moment, ()))}
        notes = {
            "optimizer": fields,
            "parameters": self.parameters,
            "random": self.random,
            "settings": self.settings,
        }
        metadata = {"format": FORMAT, "version": VERSION} | {
            key: json.dumps(note) for key, note in notes.items()
        }
        return safetensors.encode(arrays, metadata)

    @classmethod
    def _decoded(cls, data: bytes) -> Self:
        arrays, metadata = safetensors.decode(data)
        if metadata.get("format") != FORMAT:
            raise FileError("this safetensors file is not a litewebnn checkpoint")
        if metadata.get("version") != VERSION:
            raise FileError(
                f"the checkpoint has version {metadata.get('version')!r:.20}: update litewebnn to read it"
            )
        try:
            fields, names, random, settings = (
                json.loads(metadata[key]) for key in ("optimizer", "parameters", "random", "settings")
            )
            np.random.PCG64(0).state = random
            kind = _OPTIMIZERS[fields.pop("kind")] if fields is not None else None
            is_adam = kind in (AdamCheckpoint, AdamWCheckpoint)
            for moment in _MOMENTS if is_adam else "m" if kind and fields.get("momentum") else ():
                fields[moment] = [arrays[f"optimizer/{moment}/{i}"] for i in range(len(names))]
            if is_adam:
                fields["weight_decays"] = [*fields["weight_decays"]]
            optimizer = kind(**fields) if kind else None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise FileError(f"the checkpoint is damaged ({error!r:.80})") from None
        weights = {
            name.removeprefix("weights/"): x for name, x in arrays.items() if name.startswith("weights/")
        }
        return cls(weights, optimizer, names, random, settings)

    def __repr__(self) -> str:
        step = f", at step {self.optimizer.step}" if self.optimizer else ""
        return f"<Checkpoint of {len(self.weights)} parameters{step}>"


def _parameters(network: Network) -> Mapping[str, Mutable]:
    found = network._stored() if isinstance(network, Module) else network
    if not isinstance(found, Mapping) or not all(isinstance(p, Mutable) for p in found.values()):
        raise ArgumentError(f"expected a module, or a dict of parameters by name, not {network!r:.60}")
    return found


def _names(network: Network, optimizer: Optimizer | None) -> list[str]:
    names, trained = (
        {id(p): name for name, p in _parameters(network).items()},
        optimizer.params if optimizer else (),
    )
    if not all(id(p) in names for p in trained):
        raise AutogradError("the optimizer trains a parameter that the network doesn't have")
    return [names[id(p)] for p in trained]


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"{value!r:.60} is not")
    return value.tolist()
