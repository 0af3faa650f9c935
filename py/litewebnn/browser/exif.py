"""Takes the EXIF orientation out of the kinds of file where browsers differ in whether they heed it."""

import struct
from collections.abc import Iterator
from contextlib import suppress

TRANSFORMS = {
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, 1), (-1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, -1), (1, 0)),
}
"""For each orientation but the upright one, where a step right and a step down among the stored pixels lead."""

_ORIENTATION_TAG = 0x0112
_WEBP_FLAGS, _WEBP_HAS_EXIF = 20, 0x08


def take_orientation(file: bytes) -> tuple[bytes, int]:
    """A WebP or a PNG that no browser will rotate, and its orientation. Any other file is left to the browser."""
    with suppress(struct.error):  # the browser says what is wrong with a damaged one
        if file[:4] == b"RIFF" and file[8:16] == b"WEBPVP8X":
            for name, start, size in _webp_chunks(file):
                if name == b"EXIF":
                    plain = bytearray(file)
                    plain[start : start + 4] = b"JUNK"
                    plain[_WEBP_FLAGS] &= ~_WEBP_HAS_EXIF
                    return bytes(plain), _orientation(file[start + 8 : start + 8 + size])
        elif file[:4] == b"\x89PNG":
            for name, start, size in _png_chunks(file):
                if name == b"eXIf":
                    plain = bytearray(file)
                    del plain[start : start + 12 + size]
                    return bytes(plain), _orientation(file[start + 8 : start + 8 + size])
    return file, 1


def _webp_chunks(file: bytes) -> Iterator[tuple[bytes, int, int]]:
    start = 12
    while start < len(file):
        name, size = struct.unpack_from("<4sI", file, start)
        yield name, start, size
        start += 8 + size + size % 2


def _png_chunks(file: bytes) -> Iterator[tuple[bytes, int, int]]:
    start = 8
    while start < len(file):
        size, name = struct.unpack_from(">I4s", file, start)
        yield name, start, size
        start += 12 + size


def _orientation(exif: bytes) -> int:
    tiff = exif.removeprefix(b"Exif\0\0")  # some writers keep JPEG's header
    order = "<" if tiff.startswith(b"II") else ">"
    (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
    if directory < len(tiff):  # a greater one would overflow an offset under WebAssembly
        (count,) = struct.unpack_from(f"{order}H", tiff, directory)
        for start in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind, _, short, _ = struct.unpack_from(f"{order}HHIHH", tiff, start)
            if tag == _ORIENTATION_TAG:
                return int(short if kind == 3 else struct.unpack_from(f"{order}I", tiff, start + 8)[0])
    return 1
