"""Writes one shader. Its sizes and other numbers go in a uniform, so steps that differ only in those share a source."""

import re
import struct
from collections import ChainMap
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from litewebnn import ops
from litewebnn.backends.webgpu import elements
from litewebnn.backends.webgpu.elements import type_of
from litewebnn.graph import DType, Node, Operand
from litewebnn.passes.strides import Axis

THREADS = 64
"""The number of threads in a workgroup."""
MOST_READ = 7
"""A shader may bind eight buffers, and one is its result."""
STATUS = Operand((2,), np.dtype(np.int32))
"""The number of the check that has failed in this run, from 1, and the value that failed it."""

Formula = Callable[["Shader", Node, str, int], str]
"""A function that writes a node's result at a flat index, which is a multiple of the lanes."""

_MAIN = f"""@compute @workgroup_size({THREADS})
fn main(
  @builtin(workgroup_id) at: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(local_invocation_index) local: u32
) {{
let group = at.y * grid.x + at.x;
if (group >= p.n0) {{ return; }}"""


class Shader:
    """A shader being written. Statements go to `main`, which knows its `group` and `local` thread, or to a function.

    The nodes that are `inlined` are computed by `formula` wherever their results are read.
    """

    def __init__(self, formula: Formula, inlined: Container[Node] = ()):
        self._formula, self._inlined = formula, inlined
        self._numbers: list[tuple[str, int]] = [("u32", 0)]
        self._bindings: dict[Operand, set[int] | str] = {}
        self._declarations: dict[str, None] = {}
        self._lines: list[str] = []
        self._known = ChainMap[Hashable, str]()
        self._count = 0

    def number(self, value: float, type: str = "u32") -> str:
        """A number as the shader reads it. Unsigned arithmetic wraps, so a step or an offset may be negative."""
        with np.errstate(over="ignore"):
            word = struct.unpack("<I", np.float32(value).tobytes())[0] if type == "f32" else int(value)
        self._numbers.append((type, word % (1 << 32)))
        return f"p.n{len(self._numbers) - 1}"

    def name(self, stem: str = "v") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def add(self, *lines: str) -> None:
        self._lines += lines

    def let(self, value: str) -> str:
        self.add(f"let {(name := self.name())} = {value};")
        return name

    def var(self, type: str, value: str = "") -> str:
        self.add(f"var {(name := self.name())} = {type}({value});")
        return name

    def declare(self, text: str) -> None:
        self._declarations[text] = None

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents
        self.add("}")

    @contextmanager
    def function(self, signature: str, known: Mapping[Hashable, str] = {}) -> Iterator[str]:
        """Write a WGSL function inside this context, which gives the function's name."""
        outer, name = (self._lines, self._known), self.name("function")
        self._lines, self._known = [], ChainMap({**known})
        yield name
        self.declare("\n".join([f"fn {name}{signature} {{", *self._lines, "}"]))
        self._lines, self._known = outer

    def bind(self, x: Operand, item: str) -> str:
        """The name of an array of `item` in the operand's bytes."""
        self._bindings[x] = item
        return f"b{[*self._bindings].index(x)}"

    def read(self, x: Operand, i: str, lanes: int) -> str:
        """The element at a flat index, or the four from there."""
        if (x, i, lanes) not in self._known:
            self._known[x, i, lanes] = self.let(self._value(x, i, lanes))
        return self._known[x, i, lanes]

    def _value(self, x: Operand, i: str, lanes: int) -> str:
        if x.is_constant and x.size == 1:
            return self.number(x.evaluate().item(), type_of(x.dtype))
        if x.node and (x.node in self._inlined or _is_widened(x)):
            return self._formula(self, x.node, i, lanes)
        widths = self._bindings.setdefault(x, set())
        assert isinstance(widths, set)
        widths.add(lanes)
        return f"b{[*self._bindings].index(x)}_{lanes}({i})"

    def offset(self, i: str, loops: Axis, start: int = 0) -> str:
        """The offset that nested loops reach in their iteration number `i`."""
        if not start and len(loops) == 1 and loops[0][1] == 1:
            return i
        if (i, loops, start) not in self._known:
            terms, inner = [self.number(start)] if start else [], 1
            for depth, (size, step) in reversed([*enumerate(loops)]):
                if step:
                    counter = f"{i} / {self.number(inner)}" if inner > 1 else i
                    counter += f" % {self.number(size)}" if depth else ""
                    terms.append(counter if step == 1 else f"{counter} * {self.number(step)}")
                inner *= size
            self._known[i, loops, start] = self.let(" + ".join(terms) or "0u")
        return self._known[i, loops, start]

    def by_lane(self, dtype: DType, i: str, one: Callable[[str], str]) -> str:
        """A vector of four elements that aren't contiguous, given the function that reads `one`."""
        four, lane = self.var(type_of(dtype, 4)), self.name()
        with self.block(f"for (var {lane} = 0u; {lane} < 4; {lane}++)"):
            self.add(f"{four}[{lane}] = {one(self.let(f'{i} + {lane}'))};")
        return four

    def reader(self, x: Operand, lanes: int) -> str:
        """The name of a function that does `read`."""
        with self.function(f"(i: u32) -> {type_of(x.dtype, lanes)}") as name:
            self.add(f"return {self.read(x, 'i', lanes)};")
        return name

    def storing(self, y: Operand, lanes: int) -> None:
        """Declare `result`, and `store(i, v)`."""
        item, function = elements.store(y.dtype, lanes)
        self.declare(f"@group(0) @binding(1) var<storage, read_write> result: array<{item}>;\n{function}")

    def finisher(self, x: Operand, y: Operand, lanes: int, width: int = 0) -> str:
        """The name of a function that takes an index and the value of `x` there, and stores what `y` is of that.

        Given the `width` of a row, it also takes the column, which spares a division for each bias.
        """
        self.storing(y, lanes)
        known: dict[Hashable, str] = {(x, "i", lanes): "v"}
        known |= {("i", ((x.size // width, 0), (width, 1)), 0): "column"} if width else {}
        with self.function(
            f"(i: u32, v: {type_of(x.dtype, lanes)}{', column: u32' if width else ''})", known
        ) as name:
            self.add(f"store(i, {self.read(y, 'i', lanes)});")
        return name

    @property
    def reads(self) -> list[Operand]:
        """The operands of its bindings from number 2 on. The uniform and the result come first."""
        return [*self._bindings]

    def words(self, groups: int) -> list[int]:
        """The uniform, for a dispatch of so many workgroups."""
        return [groups, *(word for _, word in self._numbers[1:])]

    def source(self) -> str:
        members = ", ".join(f"n{i}: {type}" for i, (type, _) in enumerate(self._numbers))
        parts = [f"struct Numbers {{ {members} }}", "@group(0) @binding(0) var<uniform> p: Numbers;"]
        for i, (x, use) in enumerate(self._bindings.items()):
            item, functions = (use, "") if isinstance(use, str) else elements.loads(f"b{i}", x.dtype, use)
            parts += [f"@group(0) @binding({i + 2}) var<storage> b{i}: array<{item}>;", functions]
        # A pipeline's layout has only the bindings that `main` reaches, and a formula may drop what it has read.
        reached = (f"_ = &b{i};" for i in range(len(self._bindings)))
        text = "\n".join([*parts, *self._declarations, _MAIN, *reached, *self._lines, "}"])
        return "\n".join([*_called(text).values(), text])


def _is_widened(x: Operand) -> bool:
    """Whether it is a constant that can stay as narrow as its file has it."""
    cast = x.made_by(ops.cast) if x.is_constant else None
    return bool(cast and cast.input.dtype.name in elements.TYPES and cast.input.nbytes < x.nbytes)


@cache
def _library() -> dict[str, str]:
    text = Path(__file__).with_name("functions.wgsl").read_text("utf-8")
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^fn (\w+).*?^}", text)}


def _called(text: str) -> dict[str, str]:
    """The library's functions that a text calls, and those that they call."""
    found: dict[str, str] = {}
    for name, function in _library().items():
        if f"{name}(" in text and not text.startswith(f"fn {name}("):
            found |= _called(function) | {name: function}
    return found
