"""Names what is in a picture, with any classifier."""

from runner import stoppable
from vision import Viewer

viewer = Viewer("classification")
load, facts, answer = viewer.load, viewer.facts, stoppable(viewer.answer)
