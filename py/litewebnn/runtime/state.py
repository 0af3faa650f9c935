"""`State`: what lasts from one run to the next."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from litewebnn.errors import DTypeError
from litewebnn.graph import DType
from litewebnn.io.resident import Resident
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Variables


class State:
    """The variables of a model, with what it carries. The sessions that share a state run one at a time."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.written: Variables = {}
        """The variables that runs have written. A reset replaces the dict, so a run under way can't undo the reset."""
        self._carried_types: dict[str, tuple[DType, DType]] = {}

    def admit(self, carried: Iterable[TensorInfo]) -> None:
        """Check that a session's carried inputs have the data types that earlier sessions gave their names."""
        types = {}
        for info in carried:
            types[info.name] = own = info.dtype, info.storage_type
            if (known := self._carried_types.get(info.name, own)) != own:
                raise DTypeError(
                    f"can't carry to the input {info}: the state carries {known[0]} under that name"
                )
        self._carried_types |= types

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """Undo what runs do to the state meanwhile."""
        written, before = self.written, dict(self.written)
        for x in written.values():
            if isinstance(x, Resident):
                x.is_shared = True
        try:
            yield
        finally:
            written.clear()
            written.update(before)
