"""Gives vectors that are near each other where the meanings of texts are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError, ShapeError, UnsupportedError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.options import spelled
from litewebnn.io.packed import settings
from litewebnn.tasks.embedding import embedded
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ports import summary
from litewebnn.tasks.spec import Basis, Fact, Reading, option
from litewebnn.tasks.text.feed import TextWindow
from litewebnn.tasks.text.outputs import Output, outputs_of, with_given_files
from litewebnn.tasks.text.task import TextTask, is_list


def _are_used(rows: Operand, count: Operand) -> Operand:
    return constant(np.arange(rows.shape[0])[:, None], "int32").lesser(count)


_POOLINGS: dict[str, Callable[[Operand, Operand], Operand]] = {
    "mean": lambda rows, count: (
        ops.only(_are_used(rows, count), rows).reduce_sum(axes=[0]) / count.cast("float32")
    ),
    "max": lambda rows, count: ops.where(_are_used(rows, count), rows, rows.like(-np.inf)).reduce_max(
        axes=[0]
    ),
    "cls": lambda rows, _: ops.item(rows, 0),
    "last": lambda rows, count: rows.gather(count - 1),
    "model": lambda rows, _: ops.item(rows, 0),
}
"""How one vector is made of the first `count` rows, one for each token. With "model", the model gives only one."""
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
            raise ShapeError(f"no output of {summary(self.model)} is a vector")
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
        rows = await self._answers(given if is_list(given) else [given], {"truncate": bool(truncate)})
        return np.array(rows, np.float32).reshape(-1, self.size)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        def add(window: TextWindow, total: Operand) -> list[Operand]:
            rows = self._feed.run(tracer, window, self._output)
            return [total + self._pool(rows, ops.max(window.length, window.length.like(1)))]

        zeros = constant(np.zeros(self.size), "float32")
        _, (total,) = self._feed.each_window(tracer, add, [zeros], may_be_pair=False)
        return embedded(total)

    def _result(self, plain: dict[str, Any], medium: Any) -> Any:
        return plain["vectors"]

    def _reader(self) -> Reader:
        return super()._reader()._replace(lists="stacked")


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
