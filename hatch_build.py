"""Compiles the SIMD kernels to WebAssembly as the package is built: with relaxed SIMD or not, and threads or not.

It also compiles the resampler of pictures, bundles the JavaScript that Python calls, and puts Hugging Face's JavaScript
for text in the wheel, for a Pyodide that has nothing else of ours.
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
RESAMPLER = "py/litewebnn/browser/resampler.wasm"
RELAXED, ATOMICS = "-mrelaxed-simd", "-matomics"
BUILDS = {
    "plain": [],
    "relaxed": [RELAXED],
    "plain-threads": [ATOMICS],
    "relaxed-threads": [RELAXED, ATOMICS],
}
COMPILE = "cc -target wasm32-freestanding -O3 -msimd128 -mbulk-memory -Wall -Werror"
EXACTLY = "-fno-strict-aliasing -ffp-contract=off -fno-builtin"
AS_WRITTEN = "-mllvm -pre-RA-sched=source -mllvm -disable-lsr"
"""The browser allocates the registers, and does better where the order and the offsets stay those of the source."""
LINK = "wasm-ld --no-entry --strip-all --import-memory --export=__heap_base --max-memory=4294967296"
SHARED = "--shared-memory --export=__stack_pointer"


def zig(*args: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "ziglang", *map(str, args)])


def compile_kernels(target: Path, flags: Sequence[str], source: str = "kernels.c") -> None:
    """Zig's own cache goes by a file's path, so it is of no use to another clone or an sdist. Ours goes by the text."""
    from litewebnn.hosting.downloads import derived

    compiler = [*COMPILE.split(), *EXACTLY.split(), *flags, ROOT / "kernels" / source]
    linker = [*LINK.split(), *(SHARED.split() if ATOMICS in flags else [])]

    def compiled() -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            code, module = Path(scratch, "kernels.o"), Path(scratch, "kernels.wasm")
            zig(*compiler, *AS_WRITTEN.split(), "-c", "-o", code)
            zig(*linker, code, "-o", module)
            return module.read_bytes()

    recipe = repr([zig("version"), compiler[:-1], AS_WRITTEN, linker]).encode()
    target.write_bytes(derived("kernels", recipe + zig(*compiler, "-E", "-P"), compiled))


def build(names: Sequence[str] = (*BUILDS,)) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: compile_kernels(ROOT / FOLDER / f"{name}.wasm", BUILDS[name]), names))
    compile_kernels(ROOT / RESAMPLER, [], "resampler.c")


def demos() -> dict[str, str]:
    """Where each file goes. Scripts go as text, since tools that compile modules refuse a top-level await."""
    names = (path.relative_to(ROOT) for path in (ROOT / "web").rglob("*") if path.is_file())
    return {
        str(ROOT / name): f"litewebnn/{name.as_posix()}{'.txt' * (name.suffix == '.py')}"
        for name in names
        if not any(part.startswith((".", "__")) for part in name.parts)
    }


def javascript(folder: Path) -> dict[str, str]:
    """Write our bundles and `litewebnn_text` in `folder`, as a site has them, and tell where each file goes."""
    from litewebnn.hosting import bundle, text, wheel

    bridge = wheel.assets("webnn_bridge") | text.for_export("tokenizers") | text.for_export("jinja")
    files = text.contents() | bundle.carried(bridge)
    places = {}
    for name, data in files.items():
        (path := folder / Path(name).name).write_bytes(data)
        places[str(path)] = name
    return places


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, str(ROOT / "py"))
        build()
        build_data["artifacts"] += [RESAMPLER, *(f"{FOLDER}/{name}.wasm" for name in BUILDS)]
        build_data["force_include"] |= demos()
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable":  # no page ever gets an editable install
            build_data["force_include"] |= javascript(Path(self._scratch.name))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
