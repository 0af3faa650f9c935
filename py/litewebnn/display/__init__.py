"""Pictures, loss curves and progress for notebooks. None of it needs Pillow or matplotlib."""

from litewebnn.display import views as views
from litewebnn.display.curve import Curve, progress
from litewebnn.display.image import Image, read_image

__all__ = ["Curve", "Image", "progress", "read_image"]
