"""Finds things in a picture, with any detector."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("detection")
load, range_source, answer = viewer.load, viewer.range_source, stoppable(viewer.answer)
