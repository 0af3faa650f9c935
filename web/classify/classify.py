"""Names what is in a picture, with any classifier."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("classification")
load, range_source, answer = viewer.load, viewer.range_source, stoppable(viewer.answer)
