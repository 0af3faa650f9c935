"""Writes a graph as a plan: steps over an arena. `engines/wasm.js` describes the format."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from litewebnn import limits
from litewebnn.backends.plan import Plan
from litewebnn.backends.wasm.assembly import Assembly
from litewebnn.backends.wasm.records import CONTROLS, KERNELS, WORDS, At, Sharing
from litewebnn.backends.wasm.selection import Step, rounded_up
from litewebnn.graph import Graph, Operand
from litewebnn.passes import memory

_NUMBERS = {name: number for number, name in enumerate([*KERNELS, *CONTROLS])}
_COST_OF_A_PART = 150_000
"""Some microseconds, beside which handing a part to another thread takes little."""
_LEAST_SHARED = 4_000_000
"""A run that costs less is over before a worker is awake."""


def make_plan(graph: Graph) -> Plan:
    assembly = Assembly(graph)
    room = rounded_up(max((step.room for step in assembly.steps), default=0), 64)
    rooms = Operand((room,), np.dtype(np.uint8))
    is_large = assembly.loops or sum(step.cost for step in assembly.steps) >= _LEAST_SHARED

    def grid(step: Step) -> int:
        return min(step.cost // _COST_OF_A_PART, 1 << 30) if is_large else 0

    steps = [
        [
            _NUMBERS[step.kernel],
            *_words(Sharing(grid(step), rooms, room), assembly),
            *_words(step.record, assembly),
        ]
        for step in assembly.steps
    ]
    touched = [[word.operand for word in step if isinstance(word, At)] for step in steps]
    weights = [*dict.fromkeys(block for blocks in touched for block in blocks if block.is_constant)]
    ports = [*graph.inputs, *assembly.outputs]
    regions = {block: region for region, block in reversed([*enumerate([*ports, *weights], 1)])}
    lives = memory.lives(
        ([x for x in blocks if x not in regions and x is not rooms] for blocks in touched), assembly.loops
    )
    offsets, arena = memory.place(lives, {block: block.nbytes for block in lives})
    offsets[rooms] = arena
    limits.check_engine_bytes(arena + room + sum(x.nbytes for x in ports))

    words, links = [0] * (WORDS * len(steps)), []
    for number, step in enumerate(steps):
        for place, word in enumerate(step, number * WORDS):
            if isinstance(word, At):
                links += [place, regions.get(word.operand, 0)]
                word = offsets.get(word.operand, 0) + word.offset
            words[place] = word
    body = {
        "words": words,
        "links": links,
        "steps": len(steps),
        "arena": arena,
        "room": room,
        "grid": max(map(grid, assembly.steps), default=0),
        "inPlace": assembly.in_place,
        "checks": assembly.checks,
        "loops": bool(assembly.loops),
    }
    return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], weights, body, assembly.work)


def _words(record: Any, assembly: Assembly) -> Iterator[int | At]:
    """A record's fields in order. An address is in a block, and a float is its bits."""
    for kind, field in zip(type(record).__annotations__.values(), record):
        if isinstance(field, Operand | At):
            yield assembly.home(field)
        elif hasattr(field, "_fields"):
            yield from _words(field, assembly)
        elif kind is float:
            yield from struct.unpack("<i", struct.pack("<f", field))
        else:
            yield from map(int, field if isinstance(field, tuple) else [field or 0])
