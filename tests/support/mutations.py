"""Seeded damage to a file: to its bytes, or to what they mean."""

import copy
import json
import struct
from contextlib import suppress

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from litewebnn.onnx.converters import CONVERTERS
from support.tiny_files import packed

NUMBERS = [
    0,
    0,
    1,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    -1,
    -1,
    -2,
    64,
    127,
    128,
    255,
    1000,
    65536,
    10**6,
    2**30,
    2**31 - 1,
    -(2**31),
]
FLOATS = [0.0, -1.0, 1e-38, 1e38, float("inf"), float("nan")]


def of_bytes(data, dice):
    """Offsets outside the file, lengths that overflow, flipped bits, and pieces cut out or moved."""
    data = bytearray(data)
    for _ in range(dice.pick([1, 1, 1, 2, 4])):
        # The tables of a large file lie at its ends.
        at = dice.pick([dice.int(0, len(data) - 1), dice.int(-3000, 3000)]) % len(data)
        way = dice.int(0, 9)
        if way < 3:
            data[at] ^= 1 << dice.int(0, 7)
        elif way < 5:
            data[at] = dice.pick(NUMBERS) & 255
        elif way < 9:
            data[at & ~3 : (at & ~3) + 4] = struct.pack("<i", dice.pick([*NUMBERS, len(data) - at, at]))
        else:
            other = dice.int(0, len(data) - 1)
            data[at : at + dice.int(0, 16)] = data[other : other + dice.int(1, 16)]
    return bytes(data)


def _places(value):
    """Each container with the key of one of its items, all the way down."""
    if isinstance(value, np.ndarray):
        yield from ((value, i) for i in range(min(len(value), 12)))
        return
    container = vars(value) if hasattr(value, "__dict__") else value
    if isinstance(container, list | dict):
        for key in container if isinstance(container, dict) else range(len(container)):
            yield container, key
            yield from _places(container[key])


def _change(root, dice, others):
    container, key = dice.pick([*_places(root)])
    value = container[key]
    if isinstance(container, np.ndarray):
        container[key] = np.array(dice.pick(FLOATS if value.dtype.kind == "f" else NUMBERS)).astype(
            value.dtype
        )
    elif isinstance(value, list | np.ndarray) and dice.int(0, 3):
        items = [*value]
        changed = dice.pick([items[:-1], items[1:], items + items[-1:], items[::-1], items * 3, []])
        container[key] = np.array(changed, value.dtype) if isinstance(value, np.ndarray) else changed
    elif isinstance(value, int | float) and dice.int(0, 9):
        container[key] = dice.pick(
            FLOATS if isinstance(value, float) else [*NUMBERS, value + 1, dice.int(0, 160)]
        )
    else:
        container[key] = dice.pick(others)


def of_model(data, dice):
    """A well-formed flatbuffer with wrong indices, shapes, types, operators, options or calls, cycles among them."""
    original = schema.ModelT.InitFromPackedBuf(bytearray(data), 0)
    while True:
        model = copy.deepcopy(original)
        for _ in range(dice.pick([1, 1, 2, 3])):
            _change(model, dice, [None])
        try:
            return packed(model)
        except (TypeError, ValueError, AttributeError, OverflowError, AssertionError, struct.error):
            continue  # the format has no way to say that


def of_json(text, dice):
    root = json.loads(text)
    for _ in range(dice.pick([1, 1, 2])):
        _change(
            root or [root],
            dice,
            [None, "", "x", "object", "conv2d", 1.5, 2**70, [], {}, [[]], {"$operand": 99}],
        )
    return json.dumps(root)


def of_safetensors(data, dice):
    """Its header, or one of the JSON texts inside that."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    key = dice.pick(
        [*(key for key in ("optimizer", "parameters", "random") if key in header["__metadata__"]), None, None]
    )
    header["__metadata__"] |= {key: of_json(header["__metadata__"][key], dice)} if key else {}
    text = (json.dumps(header) if key else of_json(json.dumps(header), dice)).encode()
    return len(text).to_bytes(8, "little") + text + data[end:]


def _fields(message):
    """Each message, or repeated field, with the key of one of its numbers or texts, all the way down."""
    for field, value in message.ListFields():
        items = (
            [(value, i) for i in range(min(len(value), 12))] if field.is_repeated else [(message, field.name)]
        )
        for owner, key in items:
            item = owner[key] if field.is_repeated else value
            yield owner, key, item
            if field.message_type:
                yield from _fields(item)


def of_onnx(data, dice):
    """A well-formed ONNX file with wrong names, shapes, types, operators, attributes or weights."""
    model = onnx.load_from_string(data)
    for _ in range(dice.pick([1, 1, 2, 3])):
        owner, key, item = dice.pick(fields := [*_fields(model)] or [(model, "ir_version", 0)])
        choices = {
            int: [*NUMBERS, 2**40, -(2**63)],
            float: FLOATS,
            str: [
                "",
                *(other for _, _, other in fields if isinstance(other, str)),
                dice.pick(sorted(CONVERTERS)),
            ],
            bytes: [b"", item and isinstance(item, bytes) and of_bytes(item, dice)],
        }.get(type(item))
        with suppress(TypeError, ValueError):  # the format has no way to say that
            if not choices or not dice.int(0, 5):
                owner.ClearField(key) if isinstance(key, str) else owner.pop(key)
            elif isinstance(key, str):
                setattr(owner, key, dice.pick(choices))
            else:
                owner[key] = dice.pick(choices)
    return model.SerializeToString()
