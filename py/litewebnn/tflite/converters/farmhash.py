"""FarmHash's Fingerprint64 (Geoff Pike, Google), of many keys of one length at once. Its sums wrap at 64 bits."""

import numpy as np

from litewebnn.graph import Array

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def fingerprints(keys: Array) -> Array:
    """The uint64 of each row of 4 or more bytes."""
    size = keys.shape[1]
    if size > 64:
        return _of_blocks(keys)
    factor = _K2 + 2 * size
    if size < 8:
        return _mixed((_word(keys, 0, 4) << 3) + size, _word(keys, -4, 4), factor)
    if size <= 16:
        head, tail = _word(keys, 0) + _K2, _word(keys, -8)
        return _mixed(_turned(tail, 37) * factor + head, (_turned(head, 25) + tail) * factor, factor)

    def digest(a: Array, b: Array, c: Array, d: Array, salt: Array | int) -> tuple[Array, Array]:
        total = _turned(a + b, 43) + _turned(c, 30) + d
        return total, _mixed(total, a + _turned(b + salt, 18) + c, factor)

    head = _word(keys, 0) * (_K1 if size <= 32 else _K2)
    total, mixed = digest(head, _word(keys, 8), _word(keys, -8) * factor, _word(keys, -16) * _K2, _K2)
    if size <= 32:
        return mixed
    tails = (total + _word(keys, -32)) * factor, (mixed + _word(keys, -24)) * factor
    return digest(_word(keys, 16) * factor, _word(keys, 24), *tails, head)[1]


def _of_blocks(keys: Array) -> Array:
    """The last block of 64 bytes ends with the key, so it may overlap the one before."""
    size, zeros = keys.shape[1], np.zeros(len(keys), np.uint64)
    x, y = (zeros + 81) * _K2 + _word(keys, 0), (zeros + 81) * _K1 + 113
    z = _folded(y * _K2 + 113) * _K2
    v = w = zeros, zeros
    factor, weight = zeros + _K1, 1
    for start in [*range(0, size - 64, 64), -64]:
        if start < 0:
            factor, weight, ending = (z & 255) * 2 + _K1, 9, w[0] + (size - 1) % 64
            v, w = (v[0] + ending, v[1]), (v[0] + 2 * ending, w[1])
        words = [_word(keys, start + at) for at in range(0, 64, 8)]
        x, y, z = (
            _turned(z + w[0], 33) * factor,
            _turned(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5],
            (_turned(x + y + v[0] + words[1], 37) * factor) ^ (w[1] * weight),
        )
        v, w = _stirred(words[:4], v[1] * factor, z + w[0]), _stirred(words[4:], x + w[1], y + words[2])
    return _mixed(_mixed(v[0], w[0], factor) + _folded(y) * _K0 + z, _mixed(v[1], w[1], factor) + x, factor)


def _word(keys: Array, start: int, size: int = 8) -> Array:
    return np.ascontiguousarray(keys[:, start:][:, :size]).view(f"<u{size}")[:, 0].astype(np.uint64)


def _turned(x: Array, bits: int) -> Array:
    return np.asarray((x >> bits) | (x << (64 - bits)))


def _folded(x: Array) -> Array:
    return np.asarray(x ^ (x >> 47))


def _mixed(a: Array, b: Array, factor: Array | int) -> Array:
    return _folded((_folded((a ^ b) * factor) ^ b) * factor) * factor


def _stirred(words: list[Array], a: Array, b: Array) -> tuple[Array, Array]:
    first = a + words[0]
    total = first + words[1] + words[2]
    return total + words[3], _turned(b + first + words[3], 21) + _turned(total, 44) + first
