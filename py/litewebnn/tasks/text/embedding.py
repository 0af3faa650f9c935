"""Gives vectors that are near each other where the meanings of texts are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, ShapeError, UnsupportedError
from litewebnn.graph import Array
from litewebnn.io.options import spelled
from litewebnn.tasks.embedding import unit_rows
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.spec import Basis, Fact, Reading, option
from litewebnn.tasks.text.outputs import Output, outputs_of, with_given_files
from litewebnn.tasks.text.task import TextTask, is_list
from litewebnn.tasks.tokenization.files import settings

_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda rows: rows.mean(axis=0),
    "max": lambda rows: rows.max(axis=0),
    "cls": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
    "model": lambda rows: rows[0],
}
"""How one vector is made of those of a window's tokens. With "model", the model gives only one."""
_POOLING_FILE = "1_Pooling/config.json"
_MODES = {"mean_tokens": "mean", "max_tokens": "max", "cls_token": "cls", "lasttoken": "last"}
"""What sentence-transformers calls them."""


class TextEmbedder(TextTask):
    kind = "embedding"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts := with_given_files(parts), reading)
        outputs = sorted(outputs_of(parts), key=lambda each: -each.size)
        pooled, tokens = (next((x for x in outputs if x.is_per_token == per), None) for per in (False, True))
        if not outputs:
            raise ShapeError(f"no output of {self.model!r:.400} is a vector")
        if parts.pooling not in (None, *_POOLINGS):
            raise ArgumentError(f"pooling must be one of {list(_POOLINGS)}, not {parts.pooling!r:.60}")
        pooling = self.spec.settle(
            "pooling", option("pooling", parts.pooling) or _pooling(parts, pooled, tokens)
        )
        output = pooled if pooling == "model" else tokens
        if not output:
            raise ArgumentError(f"the model has no output that goes with pooling={pooling!r}")
        self._output, self.size, self._pool = output, output.size, _POOLINGS[pooling]

    async def __call__(self, given: Any, /, pair: None = None, *, truncate: bool = False) -> Array:
        """float32 [count, size], with a row of length 1 for each text of a list, or for the one that is given.

        A long text's vector is the mean of its windows', or with `truncate` the first window's.
        """
        if pair is not None:
            raise ArgumentError("an embedder takes no pair: for a vector of each text, pass them in one list")
        texts = given if is_list(given) else [given]
        sums = np.zeros((len(texts), self.size))
        for total, text in zip(sums, texts):
            for window in self._feed.windows([text], truncate):
                rows = await self._rows(window)
                total += self._pool(rows[: max(window.length, 1)])
        return unit_rows(sums)


def _pooling(parts: Parts, pooled: Output | None, tokens: Output | None) -> Fact:
    """BERT has a pooler that ends in a tanh. Most embedders leave it untrained, and pool its tokens themselves."""
    if pooled and (not tokens or pooled.operator != "tanh"):
        return Fact("model", Basis.GRAPH, "the model gives one vector for a text")
    if b"Dense" in parts.files.get("modules.json", b""):
        if pooled:
            return Fact("model", Basis.METADATA, "modules.json has a dense layer, as the model's pooler does")
        raise UnsupportedError(
            "modules.json has a dense layer after the pooling, which the model lacks:"
            " convert the whole SentenceTransformer"
        )
    if config := settings(parts.files, _POOLING_FILE):
        flags = [name.removeprefix("pooling_mode_") for name, value in config.items() if value is True]
        modes = (
            [config["pooling_mode"]]
            if "pooling_mode" in config
            else [x for x in flags if x != "include_prompt"]
        )
        mode = _MODES.get(str(modes[0]), modes[0]) if len(modes) == 1 else None
        if mode not in list(_MODES.values()):
            raise UnsupportedError(
                f"{_POOLING_FILE} asks for {modes}, and not for one of {list(_MODES.values())}"
            )
        return Fact(mode, Basis.METADATA, _POOLING_FILE)
    if pooled:
        raise ArgumentError(
            "the model gives a vector for each token, and its pooler's for all. Pass the model's folder, with its"
            f' {_POOLING_FILE}, as {spelled("tokenizer")}. Or pass pooling="mean", as most embedders need,'
            ' or "cls", or "model" for the pooler\'s'
        )
    return Fact("mean", Basis.DEFAULT, "as sentence-transformers does")
