"""Answers in place of tensors: a task does the work on both sides of a model."""

from litewebnn.tasks.depth_maps import Depth
from litewebnn.tasks.figures import Figure, Landmarks
from litewebnn.tasks.instance_masks import Instance, Instances
from litewebnn.tasks.kinds import kind_of, load, prepare
from litewebnn.tasks.masks import Segmentation
from litewebnn.tasks.results import (
    Class,
    Detection,
    Detections,
    Entities,
    Entity,
    Ranking,
)
from litewebnn.tasks.spec import Spec
from litewebnn.tasks.task import Task
from litewebnn.tasks.transcripts import Segment, Transcript

__all__ = [
    "Class",
    "Depth",
    "Detection",
    "Detections",
    "Entities",
    "Entity",
    "Figure",
    "Instance",
    "Instances",
    "Landmarks",
    "Ranking",
    "Segment",
    "Segmentation",
    "Spec",
    "Task",
    "Transcript",
    "kind_of",
    "load",
    "prepare",
]
