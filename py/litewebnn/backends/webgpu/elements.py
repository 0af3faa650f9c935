"""How elements lie in a buffer, and what they are in a shader.

A tensor has the same bytes as its array. A shader computes in 32 bits, on one element or on four that lie side by side.
"""

from litewebnn.graph import DType
from litewebnn.graph.dtypes import name_of

TYPES = dict.fromkeys(["float32", "float16"], "f32") | {"uint32": "u32"}
TYPES |= dict.fromkeys(["int32", "int16", "uint16", "int8", "uint8"], "i32")


def type_of(dtype: DType, lanes: int = 1) -> str:
    return TYPES[name_of(dtype)] if lanes == 1 else f"vec4<{TYPES[name_of(dtype)]}>"


def fitted(value: str, dtype: DType) -> str:
    """One value as its type would hold it: rounded, or with just its low bits."""
    if dtype.itemsize == 4:
        return value
    return _from_bits(f"half_bits({value})" if dtype.kind == "f" else f"u32({value})", "0u", dtype)


def divided(value: str, divisor: str, lanes: int) -> str:
    return f"divide_{'f32' if lanes == 1 else 'four'}({value}, {divisor})"


def _from_bits(word: str, shift: str, dtype: DType) -> str:
    if dtype.kind == "f":
        return f"half_value({word} >> {shift})"
    return f"i32(extractBits({dtype.kind}32({word}), {shift}, {8 * dtype.itemsize}))"


def _to_bits(value: str, shift: str, dtype: DType) -> str:
    bits = f"half_bits({value})" if dtype.kind == "f" else f"(u32({value}) & {256**dtype.itemsize - 1})"
    return f"({bits} << {shift})"


def _place(dtype: DType, lane: int | None = None) -> tuple[str, str]:
    """The word and the shift of a narrow element i, or of a `lane` of the four that start there."""
    count, bits = 4 // dtype.itemsize, 8 * dtype.itemsize
    if lane is None:
        return f"i / {count}", f"(i % {count} * {bits})"
    return f"i / {count} + {lane // count}", f"{lane % count * bits}u"


def loads(name: str, dtype: DType, widths: set[int]) -> tuple[str, str]:
    """The type of a binding's items, and a function for each width that it is read at."""
    if dtype.itemsize == 4:
        item = type_of(dtype, max(widths))
        values = {1: f"{name}[i / 4][i % 4]" if 4 in widths else f"{name}[i]", 4: f"{name}[i / 4]"}
    else:
        places = (_place(dtype, lane) for lane in (None, 0, 1, 2, 3))
        one, *four = (_from_bits(f"{name}[{word}]", shift, dtype) for word, shift in places)
        item, values = "u32", {1: one, 4: f"vec4({', '.join(four)})"}
    return item, "\n".join(
        f"fn {name}_{lanes}(i: u32) -> {type_of(dtype, lanes)} {{ return {values[lanes]}; }}"
        for lanes in sorted(widths)
    )


def store(dtype: DType, lanes: int) -> tuple[str, str]:
    """The type of the items of `result`, and the function `store`. Lone narrow elements share a word with others."""
    if dtype.itemsize == 4:
        item, body = type_of(dtype, lanes), f"result[i / {lanes}] = v;"
    elif lanes == 4:
        words: dict[str, list[str]] = {}
        for lane in range(4):
            word, shift = _place(dtype, lane)
            words.setdefault(word, []).append(_to_bits(f"v[{lane}]", shift, dtype))
        item, body = "u32", " ".join(f"result[{word}] = {' | '.join(bits)};" for word, bits in words.items())
    else:
        word, shift = _place(dtype)
        item, mask = "atomic<u32>", f"~({256**dtype.itemsize - 1}u << {shift})"
        body = (
            f"atomicAnd(&result[{word}], {mask}); atomicOr(&result[{word}], {_to_bits('v', shift, dtype)});"
        )
    return item, f"fn store(i: u32, v: {type_of(dtype, lanes)}) {{ {body} }}"
