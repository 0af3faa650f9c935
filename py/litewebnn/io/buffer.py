"""`Buffer`: an output that stays on its device."""

from litewebnn.graph import Array, Dims, DType
from litewebnn.io.resident import Resident, Value, read


class Buffer:
    """An output that `run` was told to `keep`. Any session takes it as an input, and it is freed when it is dropped."""

    def __init__(self, value: Value, dtype: DType):
        self.shape: Dims = value.shape
        self.dtype = dtype
        self.value = value
        if isinstance(value, Resident):
            value.is_shared = True

    async def read(self) -> Array:
        """The buffer's values, in an array that is yours."""
        (array,) = await read([self.value])
        return array.astype(self.dtype, copy=array is self.value)

    def __repr__(self) -> str:
        return f"<Buffer {self.dtype}{list(self.shape)}>"
