"""Makes a model's input of a picture."""

from litewebnn.errors import ShapeError
from litewebnn.graph import Array
from litewebnn.io import ranges
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks.ports import picture_size
from litewebnn.tasks.task import Medium


class PictureFeed:
    """`usual` is the range of all models of this one's family, for a file that tells none."""

    takes: Medium = "picture"

    def __init__(self, model: Model, range: Range | None, usual: Range | None = None):
        size = picture_size(model)
        if not size:
            raise ShapeError(f"{model!r:.400} doesn't take one picture of a set size")
        self.size, (self._info,) = size, model.inputs
        self._range = usual if range is None and ranges.needs_range(self._info) else range
        ranges.chosen(self._info, self._range)
        self._is_fused = model.program().is_whole
        self.model = model.with_pixel_input(range=self._range) if self._is_fused else model
        """The one to compile."""

    def of_rgba(self, rgba: Array) -> list[Array]:
        return [rgba if self._is_fused else self._info.from_picture(rgba, self._range)]
