"""Writes a graph as a plan: steps over an arena. `engines/wasm.js` describes the format."""

import struct
from functools import cache
from typing import Any

import numpy as np

from litewebnn import limits
from litewebnn.backends.plan import Plan
from litewebnn.backends.wasm.assembly import WasmAssembly
from litewebnn.backends.wasm.records import CONTROLS, KERNELS, WORDS, At, Sharing
from litewebnn.backends.wasm.selection import Step, rounded_up
from litewebnn.graph import Graph, Operand
from litewebnn.passes import memory

_NUMBERS = {name: number for number, name in enumerate([*KERNELS, *CONTROLS])}
_COST_OF_A_PART = 150_000
"""The least work in one thread's part of a step: some microseconds, beside which handing it over takes little."""
_LEAST_SHARED = 4_000_000
"""The least cost of a run that threads share. A smaller run is over before a worker is awake."""


def make_plan(graph: Graph) -> Plan:
    assembly = WasmAssembly(graph)
    scratch_bytes = rounded_up(max((step.scratch for step in assembly.steps), default=0), 64)
    scratch = Operand((scratch_bytes,), np.dtype(np.uint8))
    is_large = assembly.loops or sum(step.cost for step in assembly.steps) >= _LEAST_SHARED

    def grid(step: Step) -> int:
        return min(step.cost // _COST_OF_A_PART, 1 << 30) if is_large else 0

    words: list[int] = []
    addresses: list[tuple[int, At]] = []
    touched: list[list[Operand]] = []
    for step in assembly.steps:
        start = len(words)
        found: list[tuple[int, Operand | At]] = []
        words.append(_NUMBERS[step.kernel])
        _write(Sharing(grid(step), scratch, scratch_bytes), words, found)
        _write(step.record, words, found)
        words += [0] * (start + WORDS - len(words))
        homes = [(place, assembly.home(address)) for place, address in found]
        addresses += homes
        touched.append([home.operand for _, home in homes])
    for first, call in assembly.calls.items():  # a callee works on all of a call's values where they lie
        steps = _steps_of(first, call)
        touched[first] = touched[steps[-1]] = [x for step in steps for x in touched[step]]
    weights = [*dict.fromkeys([block for _, (block, _) in addresses if block.is_constant])]
    ports = [*graph.inputs, *assembly.outputs]
    regions = {block: region for region, block in reversed([*enumerate([*ports, *weights], 1)])}
    lives = memory.lives(
        ([x for x in blocks if x not in regions and x is not scratch] for blocks in touched), assembly.loops
    )
    offsets, arena = memory.place(lives, {block: block.nbytes for block in lives})
    offsets[scratch] = arena
    limits.check_engine_bytes(arena + scratch_bytes + sum(x.nbytes for x in ports))

    links: list[int] = []
    for place, (block, offset) in addresses:
        links += place, regions.get(block, 0)
        words[place] = offsets.get(block, 0) + offset
    body = {
        "words": words,
        "links": links,
        "steps": len(assembly.steps),
        "arena": arena,
        "scratch": scratch_bytes,
        "grid": max(map(grid, assembly.steps), default=0),
        "inPlace": assembly.in_place,
        "checks": assembly.checks,
        "calls": {step: _with_words(step, each) for step, each in assembly.calls.items()},
        "loops": bool(assembly.loops),
    }
    return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], weights, body, assembly.work)


def _steps_of(first: int, call: dict[str, Any]) -> range:
    """A call of the host has a step for each of its values."""
    return range(first, first + len(call["inputs"]) + len(call["results"]))


def _with_words(first_step: int, call: dict[str, Any]) -> dict[str, Any]:
    """A call, with the word that has the address of each of its values."""
    return call | {"words": [step * WORDS + 1 + len(Sharing._fields) for step in _steps_of(first_step, call)]}


def _write(record: Any, words: list[int], addresses: list[tuple[int, Operand | At]]) -> None:
    """Append a record's fields to `words`. A float is its bits, and an address is noted with its place, for later."""
    for kind, field in zip(_kinds_of(record.__class__), record):
        if kind is float:
            words += struct.unpack("<i", struct.pack("<f", field))
        elif type(field) is int:
            words.append(field)
        elif field is None:
            words.append(0)
        elif isinstance(field, (Operand, At)):
            addresses.append((len(words), field))
            words.append(0)
        elif not isinstance(field, tuple):
            words.append(int(field))
        elif hasattr(field, "_fields"):
            _write(field, words, addresses)
        else:
            words += map(int, field)


@cache
def _kinds_of(record: type) -> list[Any]:
    return [*record.__annotations__.values()]
