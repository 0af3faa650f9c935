"""Places the points of faces, hands and bodies. `task.py` shows how the parts fit together."""

from litewebnn.tasks.landmarks.task import Landmarker

__all__ = ["Landmarker"]
