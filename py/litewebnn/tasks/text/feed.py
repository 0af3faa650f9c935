"""Makes a model's inputs of a text or a pair of texts, in as many windows as it takes to see all of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.packed import settings
from litewebnn.model import Model
from litewebnn.tasks import options, windows
from litewebnn.tasks.forms import AsTensor
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import LoadedPipeline, State, Tracer
from litewebnn.tasks.spec import Basis, Fact, Spec
from litewebnn.tasks.text.batches import LONGEST, Sizes, batch_sizes
from litewebnn.tasks.text.encoder import Slot, TextEncoder
from litewebnn.tasks.text.outputs import Output
from litewebnn.tasks.text.roles import roles_of

TRUNCATE = options.flag("truncate")
_PADDED = 16, 32, 48, 64, 96, *(128 << i for i in range(13))
"""The lengths to which a model of any length is padded. Each costs a compile, and most texts are short."""
_USUAL_LENGTH = 512
_LIMITS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}
"""Where a model of any length may tell the most tokens that it was made for."""


class Texts:
    """What a pipeline reads of a text or a pair. `webnn_bridge/tasks/text.js` gives it the same in an export."""

    def __init__(self, rows: Sequence[Sequence[int]]):
        self._rows = rows
        self.counts = [*map(len, rows), -1][:2]
        """How many tokens each text has. With no second text, that count is -1."""

    def ids(self, starts: Array, *, count: int) -> list[Array]:
        """A row of `count` ids for each text, from its start on. Zeros follow its end."""
        ids = np.zeros((2, count), np.int32)
        for row, own, start in zip(ids, self._rows, starts.tolist()):
            row[: len(own) - start] = own[start : start + count]
        return [ids]


class TextWindow(NamedTuple):
    """The `inputs` of one run, at the model's greatest length. They have `length` tokens before the padding."""

    inputs: list[Operand]
    length: Operand


class TextFeed:
    """The feed of a model that takes a text's ids, and perhaps their mask and their segments."""

    def __init__(self, parts: Parts, spec: Spec):
        self.model = parts.model
        """The model to compile."""
        self.encoder = TextEncoder(parts)
        spec.settle("tokenizer", self.encoder.fact)
        self._roles = spec.settle("roles", roles_of(parts.model, parts.roles))
        first = parts.model.inputs[0]
        self._is_free = (first.shape_signature[1], first.shape[1]) == (-1, 1)
        fixed = Fact(first.shape[1], Basis.SHAPES, "the inputs' shape")
        self._length: int = spec.settle("length", _longest(parts) if self._is_free else fixed)
        self.capacity, self._pair_capacity = (
            self._length - sum(len(slot.ids) for slot in slots) for slots in self.encoder.layouts
        )
        """How many tokens of one text fit beside the special tokens."""
        if self.capacity < 1:
            raise ShapeError(f"the model takes {self._length} tokens, which leaves no capacity for the text")
        self.takes_pair = bool(self.encoder.layouts[1]) and self._pair_capacity >= 2
        self._lengths: tuple[int, ...] = ()
        """Those to which a model of any length is padded. Without a mask, padding would change its answers."""
        if self._is_free and "mask" in self._roles:
            shorter = (length for length in _PADDED if length < self._length)
            self._lengths = spec.settle(
                "lengths",
                Fact((*shorter, self._length), Basis.DEFAULT, "a text is padded to the next, under its mask"),
            )
            # It is compiled at once for its stored shapes, so those should be some that a text will have.
            inputs = tuple(info._replace(shape=(1, self._lengths[0])) for info in self.model.inputs)
            self.model = Model(replace(self.model.program(), inputs=inputs), source=self.model.source)

    def opened(self, text: object, pair: object = None) -> Texts:
        if pair is not None and not self.takes_pair:
            raise ArgumentError("the model takes one text, and no pair")
        texts = [text] if pair is None else [text, pair]
        return Texts([self.encoder.encode(checked_text(each)).ids for each in texts])

    @cached_property
    def batch_sizes(self) -> Sizes:
        return batch_sizes(self.model.program(), self._lengths)

    def exported_model(self) -> Model:
        """The model at its one length, or with a signature for each of its lengths and each of its batches."""
        if not self._is_free:
            return Model(self.model.program(), source=self.model.source)
        if not self._lengths:
            raise UnsupportedError(
                "the model takes texts of any length but no mask, so only Python can compile it for each:"
                " convert it at a fixed length"
            )
        names = [info.name for info in self.model.inputs]
        shapes = {str(length): (1, length) for length in self._lengths}
        shapes |= {f"{size}x{length}": (size, length) for length, size in self.batch_sizes.items()}
        programs = {
            name: self.model.program().at_shapes(dict.fromkeys(names, x)) for name, x in shapes.items()
        }
        return Model(programs[str(self._lengths[0])], programs)

    def each_window(
        self, tracer: Tracer, step: Callable[..., State], state: State, may_be_pair: bool
    ) -> tuple[Operand, list[Operand]]:
        """The count of windows, and the last state of `state = step(window, *state)` for each of them.

        The shorter of a pair is whole in each window, unless it takes more than half of one. Then each part of one
        text meets each part of the other. With the option `truncate`, only the first window counts.
        """
        counts, is_pair, sizes = self._sizes(tracer, may_be_pair)
        parts = windows.count_of(counts, ops.max(sizes, sizes.like(1)))
        across = ops.item(parts, 1)
        count = ops.where(tracer.option(TRUNCATE).cast("uint8"), across.like(1), ops.item(parts, 0) * across)

        def visit(i: Operand, *state: Operand) -> State:
            starts = windows.start_of(ops.stack([i / across, i - i / across * across]), parts, counts, sizes)
            return step(self.window(tracer, starts, ops.min(counts, sizes), is_pair), *state)

        return count, tracer.each(count, visit, state)

    def window(
        self, tracer: Tracer, starts: Operand, sizes: Operand, is_pair: Operand | None = None
    ) -> TextWindow:
        """The window with `sizes` tokens of each text from its start, among the special tokens."""
        length, layouts = self._length, self.encoder.layouts
        (texts,) = tracer.call("ids", [starts], [((2, length), "int32")], count=length)
        special, tables = _tabled(layouts, length)
        table = constant(tables[0]) if is_pair is None else constant(tables).gather(is_pair)
        fixed, text, source, segment = (ops.item(table, i) for i in range(4))
        widths = fixed + ops.concat([sizes, sizes.like([0])], 0).gather(text)
        ends, places = widths.cumulative_sum(0), constant(np.arange(length), "int32")
        slots = ends.reshape([ends.size, 1]).lesser_or_equal(places).cast("int32").reduce_sum(axes=[0])
        pool = ops.concat([texts.reshape([2 * length]), constant([*special, 0], "int32")], 0)
        ids = pool.gather((source + widths - ends).gather(slots) + places)
        used = ops.item(ends, ends.size - 1)
        mask = places.lesser(used)
        values = {
            "ids": ops.where(mask, ids, ids.like(self.encoder.padding)),
            "mask": mask.cast("int32"),
            "segments": ops.only(mask, segment.gather(slots)),
        }
        return TextWindow([values[role].reshape([1, length]) for role in self._roles], used)

    def run(self, tracer: Tracer, window: TextWindow, output: Output) -> Operand:
        """An output for a window: one row for all, or a row for each token at the model's greatest length."""
        shape = self._length if output.is_per_token else 1, output.size
        if not self._is_free:
            return tracer.run(self.model, *window.inputs)[output.number].reshape(shape)
        return tracer.run_cut(self.model, self._padded(window), window.inputs, output.number, shape)[0]

    def _padded(self, window: TextWindow) -> Operand:
        """The length at which a model of any length runs a window."""
        length = ops.max(window.length, window.length.like(1))
        if not self._lengths:
            return length
        lengths = constant(self._lengths, "int32")
        return lengths.gather(lengths.lesser(length).cast("int32").reduce_sum())

    def _first_window(self, tracer: Tracer) -> TextWindow:
        counts, is_pair, sizes = self._sizes(tracer, may_be_pair=True)
        return self.window(tracer, counts.like([0, 0]), ops.min(counts, sizes), is_pair)

    def trace_for_batch(self, tracer: Tracer) -> dict[str, Any]:
        """The first window's padded length, and as much of its inputs as any batch takes."""
        window, longest = self._first_window(tracer), min(self._length, LONGEST)
        inputs = (AsTensor(ops.cut(x, 1, 0, longest)) for x in window.inputs)
        return {"length": self._padded(window), "inputs": dict(enumerate(inputs))}

    async def first_inputs(self, text: str, pair: str | None) -> list[Array]:
        """The model's inputs for the start of a text or a pair."""
        await self.encoder.load()
        window = self._first_window(tracer := Tracer([]))
        pipeline = await LoadedPipeline.of(
            tracer.finish(dict(enumerate([window.length, *window.inputs]))), None
        )
        length, *inputs = (await pipeline.run(self.opened(text, pair), {}, {}))[0].values()
        end = max(length, 1) if self._is_free else None
        return [x[:, :end].astype(info.dtype) for x, info in zip(inputs, self.model.inputs)]

    def _sizes(self, tracer: Tracer, may_be_pair: bool) -> tuple[Operand, Operand | None, Operand]:
        """The count of each text's tokens, 1 if they are a pair, and how many of each a window has room for."""
        given = tracer.input("counts", (2,), "int32")
        counts, alone = ops.max(given, given.like(0)), given.like([self.capacity, 0])
        if not (may_be_pair and self.takes_pair):
            return counts, None, alone
        first, second = ops.item(given, 0), ops.item(given, 1)
        short = ops.min(ops.min(first, second), first.like(self._pair_capacity // 2))
        shared = ops.where(
            first.lesser_or_equal(second).logical_xor(constant([0, 1], "uint8")),
            short,
            self._pair_capacity - short,
        )
        is_pair = second.greater_or_equal(second.like(0))
        return counts, is_pair.cast("int32"), ops.where(is_pair, shared, alone)


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise DTypeError(f"the model takes text, not {text!r:.60}")
    return text


def _tabled(layouts: Sequence[Sequence[Slot]], length: int) -> tuple[list[int], Array]:
    """The special tokens of all the slots, and for each layout a table with a column for each slot.

    A column has the slot's count of special tokens, its text or 2 for none, where its ids start, and its segment. Those
    ids are in a pool of `length` ids of each text, and then the special tokens.
    """
    special: list[int] = []
    tables = np.zeros((len(layouts), 4, max(map(len, layouts))), np.int32)
    tables[:, 1] = 2
    for table, slots in zip(tables, layouts):
        for column, slot in zip(table.T, slots):
            text, before = (2, len(special)) if slot.text is None else (slot.text, 0)
            column[:] = len(slot.ids), text, text * length + before, slot.segment
            special += slot.ids
    return special, tables


def _longest(parts: Parts) -> Fact:
    """A tokenizer_config.json that knows no limit has a huge number for it."""
    for file, name in _LIMITS.items():
        limit = settings(parts.files, file).get(name)
        if isinstance(limit, int) and 0 < limit < 1 << 20:
            # RoBERTa's positions start at 2, so its 514 are for 512 tokens.
            return Fact(limit - 2 if limit % 64 == 2 else limit, Basis.METADATA, f"{name} in {file}")
    return Fact(_USUAL_LENGTH, Basis.DEFAULT, "BERT's limit, since the model takes any length")
