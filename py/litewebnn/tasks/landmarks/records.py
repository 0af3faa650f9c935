"""Named tensors side by side in the rows of one table, so that a loop or a tracker carries just one tensor for them."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from litewebnn import ops
from litewebnn.graph import Dims, Operand, constant

Record = dict[str, Operand]
"""Float32 fields by name."""


class Layout(NamedTuple):
    """`shapes` has the shape of each field in one row."""

    shapes: Mapping[str, Dims]

    @property
    def width(self) -> int:
        return sum(map(prod, self.shapes.values()))

    def zeros(self, rows: int) -> Operand:
        return constant(0, "float32").expand([rows, self.width])

    def packed(self, record: Record) -> Operand:
        """One row."""
        return ops.concat([ops.reshape_to(record[name], [record[name].size]) for name in self.shapes], 0)

    def field(self, table: Operand, name: str) -> Operand:
        """A field of one row, or of all the rows of a table."""
        sizes, place = [*map(prod, self.shapes.values())], [*self.shapes].index(name)
        part = ops.cut(table, table.rank - 1, sum(sizes[:place]), sizes[place])
        return ops.reshape_to(part, [*table.shape[:-1], *self.shapes[name]])

    def unpacked(self, table: Operand) -> Record:
        return {name: self.field(table, name) for name in self.shapes}
