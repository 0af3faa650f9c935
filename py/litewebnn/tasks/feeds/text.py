"""Makes a model's inputs of a text."""

import numpy as np

from litewebnn.errors import DTypeError
from litewebnn.graph import Array
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.task import Medium
from litewebnn.tasks.vocabularies import vocabulary_for


class TextFeed:
    """For a model of a text's ids, and perhaps of their mask and their segments."""

    takes: Medium = "text"

    def __init__(self, parts: Parts):
        self.model = parts.model
        self._vocabulary = vocabulary_for(parts)
        self._roles = _roles([info.name.lower() for info in self.model.inputs])

    @staticmethod
    def fits(parts: Parts) -> bool:
        inputs = parts.model.inputs
        are_ids = all(x.dtype.kind == "i" and x.dtype.itemsize > 2 and len(x.shape) == 2 for x in inputs)
        return 1 <= len(inputs) <= 3 and are_ids and len({x.shape for x in inputs}) == inputs[0].shape[0] == 1

    def of_text(self, text: str) -> tuple[list[Array], int]:
        """The inputs, and how many of their ids are the text's."""
        if not isinstance(text, str):
            raise DTypeError(f"the model takes text, not {text!r:.60}")
        first = self.model.inputs[0]
        is_free = (first.shape_signature[1], first.shape[1]) == (-1, 1)
        ids = self._vocabulary.encode(text, 512 if is_free else first.shape[1])
        spare = 0 if is_free else first.shape[1] - len(ids)
        rows = {
            "ids": ids + [self._vocabulary.padding] * spare,
            "mask": [1] * len(ids) + [0] * spare,
            "segments": [0] * (len(ids) + spare),
        }
        return [np.array([rows[role]], x.dtype) for role, x in zip(self._roles, self.model.inputs)], len(ids)


def _roles(names: list[str]) -> list[str]:
    """What each input is: as its name says, or else in BERT's order."""
    roles = ["mask" if "mask" in x else "segments" if "segment" in x or "type" in x else "ids" for x in names]
    return roles if roles.count("ids") == 1 else ["ids", "mask", "segments"][: len(names)]
