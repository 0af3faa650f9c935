"""Finds or fetches a browser with real WebNN, for the tests and the benchmark. The product never does."""

import io
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import brotli

from litewebnn import Error
from litewebnn.hosting import SetupError, chromium
from litewebnn.hosting.downloads import Pin, cache
from litewebnn.hosting.probe import probe

PINNED = Pin(
    "npm",
    "@sparticuz/chromium",
    "158.0.1",
    "sparticuz-chromium-158.0.1.tgz",
    "sha512-Dke+49EVhHZTFiaNV65V7+U0WCQMvQp1cDSs14zy5lSPu5hQgkv0Z13L9JOCfTKMGImHEhN9R/BlOugLE+G5Vw==",
)
"""A third party's build for x86-64 Linux, where distributions build Chromium with no WebNN backend."""


async def webnn_state(executable: str) -> str:
    """Whether WebNN "works" there, "refuses" a context, or is "missing", or the browser is "broken"."""
    try:
        return str((await probe(executable))["webnn"])
    except Error:
        return "broken"


async def find() -> str:
    for executable in chromium.installed():
        if await webnn_state(executable) == "works":
            return executable
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise SetupError("no installed browser has WebNN: install Chrome, or name one in LITEWEBNN_BROWSER")
    return str(_pinned())


def _pinned() -> Path:
    home = cache() / f"chromium-{PINNED.version}"
    if not home.exists():
        packed = PINNED.unpack(f"bin/{name}.br" for name in ("chromium", "swiftshader.tar", "al2023.tar"))
        folder = Path(tempfile.mkdtemp(dir=cache()))
        (folder / "chromium").write_bytes(brotli.decompress(packed.pop("bin/chromium.br")))
        for data in packed.values():
            with tarfile.open(fileobj=io.BytesIO(brotli.decompress(data))) as archive:
                archive.extractall(folder, filter="data")
        # `lib` has the NSS libraries, for a machine without them.
        script = '#!/bin/sh\nhere=$(dirname "$0")\nLD_LIBRARY_PATH="$here/lib" exec "$here/chromium" "$@"\n'
        (folder / "start").write_text(script)
        for program in "chromium", "start":
            (folder / program).chmod(0o755)
        try:
            folder.rename(home)
        except OSError:  # another process was quicker
            shutil.rmtree(folder)
    return home / "start"
