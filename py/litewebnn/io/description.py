"""What a model says of one of its inputs or outputs."""

from typing import NamedTuple

import numpy as np

from litewebnn.graph import Dims, DType
from litewebnn.io.normalization import Normalization
from litewebnn.io.quantization import Quantization
from litewebnn.io.scoring import Scoring


class Description(NamedTuple):
    """The facts alone. `TensorInfo` adds the conversions, which are written in terms of these."""

    name: str
    shape: Dims
    dtype: DType
    shape_signature: Dims
    quantization: Quantization | None = None
    normalization: Normalization | None = None
    labels: tuple[str, ...] | None = None
    sample_rate: int | None = None
    scoring: Scoring = Scoring()

    @property
    def notes(self) -> str:
        """The tensor's quantization, normalization and labels, in words."""
        notes = []
        if self.quantization and np.ndim(self.quantization.scale) == 0:
            notes.append(f"scale {self.quantization.scale:.6g}, zero point {self.quantization.zero_point}")
        if self.normalization:
            notes += [
                f"{name} {' '.join(f'{x:g}' for x in values)}"
                for name, values in self.normalization._asdict().items()
            ]
        if self.labels:
            notes.append(f"{len(self.labels)} label{'s' if len(self.labels) > 1 else ''}")
        return ", ".join(notes)

    def __str__(self) -> str:
        return ", ".join(
            filter(None, [f"{self.name!r}: {self.dtype}{list(self.shape_signature)}", self.notes])
        )
