"""Names what is in a picture, with any classifier."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("classification")
load, needs_range, look = viewer.load, viewer.needs_range, stoppable(viewer.look)
