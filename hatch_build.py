"""Compiles the SIMD kernels to WebAssembly as the package is built: with relaxed SIMD or not, and threads or not.

It also bundles the JavaScript that Python calls, and puts Hugging Face's JavaScript for text in the wheel, for a
Pyodide that has nothing else of ours.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
FOLDER = "py/litewebnn/backends/wasm"
RELAXED, ATOMICS = "-mrelaxed-simd", "-matomics"
BUILDS = {
    "plain": [],
    "relaxed": [RELAXED],
    "plain-threads": [ATOMICS],
    "relaxed-threads": [RELAXED, ATOMICS],
}
COMPILE = "cc -target wasm32-freestanding -O3 -msimd128 -mbulk-memory -Wall -Werror -c"
EXACTLY = "-fno-strict-aliasing -ffp-contract=off -fno-builtin"
AS_WRITTEN = "-mllvm -pre-RA-sched=source -mllvm -disable-lsr"
"""The browser allocates the registers, and does better where the order and the offsets stay those of the source."""
LINK = "wasm-ld --no-entry --strip-all --import-memory --export=__heap_base --max-memory=4294967296"
SHARED = "--shared-memory --export=__stack_pointer"


def compile_kernels(target: Path, flags: Sequence[str]) -> None:
    def zig(*args: object) -> None:
        subprocess.run([sys.executable, "-m", "ziglang", *map(str, args)], check=True)

    with tempfile.TemporaryDirectory() as scratch:
        code = Path(scratch, "kernels.o")
        zig(
            *COMPILE.split(),
            *EXACTLY.split(),
            *AS_WRITTEN.split(),
            *flags,
            ROOT / "kernels/kernels.c",
            "-o",
            code,
        )
        zig(*LINK.split(), *(SHARED.split() if ATOMICS in flags else []), code, "-o", target)


def build(names: Sequence[str] = (*BUILDS,)) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: compile_kernels(ROOT / FOLDER / f"{name}.wasm", BUILDS[name]), names))


def demos() -> dict[str, str]:
    """Where each file goes. Scripts go as text, since tools that compile modules refuse a top-level await."""
    names = (path.relative_to(ROOT) for path in (ROOT / "web").rglob("*") if path.is_file())
    return {
        str(ROOT / name): f"litewebnn/{name.as_posix()}{'.txt' * (name.suffix == '.py')}"
        for name in names
        if not any(part.startswith((".", "__")) for part in name.parts)
    }


def javascript(folder: Path) -> dict[str, str]:
    """Write our bundle and `litewebnn_text` in `folder`, as a site has them, and tell where each file goes."""
    sys.path.insert(0, str(ROOT / "py"))
    from litewebnn.hosting import bundle, text, wheel

    files = text.contents() | {bundle.PATH: bundle.build(wheel.assets("webnn_bridge"))}
    places = {}
    for name, data in files.items():
        (path := folder / Path(name).name).write_bytes(data)
        places[str(path)] = name
    return places


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build()
        build_data["artifacts"] += [f"{FOLDER}/{name}.wasm" for name in BUILDS]
        build_data["force_include"] |= demos()
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable":  # no page ever gets an editable install
            build_data["force_include"] |= javascript(Path(self._scratch.name))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
