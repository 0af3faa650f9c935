"""Finds things in a picture, with any detector."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("detection")
load, needs_range, look = viewer.load, viewer.needs_range, stoppable(viewer.look)
