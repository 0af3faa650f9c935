"""Finds things in a picture, with any detector."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("detection")
load, facts, answer = viewer.load, viewer.facts, stoppable(viewer.answer)
