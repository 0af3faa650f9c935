"""Compiles the SIMD kernels to WebAssembly as the package is built: a plain build, and one with relaxed SIMD."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
FOLDER = "py/litewebnn/backends/wasm"
BUILDS = {"plain.wasm": [], "relaxed.wasm": ["-mrelaxed-simd"]}
COMPILE = "cc -target wasm32-freestanding -O3 -msimd128 -Wall -Werror -c"
EXACTLY = "-fno-strict-aliasing -ffp-contract=off -fno-builtin"
LINK = "wasm-ld --no-entry --strip-all --export=__heap_base --max-memory=4294967296"


def build() -> None:
    def zig(*args: object) -> None:
        subprocess.run([sys.executable, "-m", "ziglang", *map(str, args)], check=True)

    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in BUILDS.items():
            zig(
                *COMPILE.split(),
                *EXACTLY.split(),
                *flags,
                ROOT / "kernels/kernels.c",
                "-o",
                f"{scratch}/kernels.o",
            )
            zig(*LINK.split(), f"{scratch}/kernels.o", "-o", ROOT / FOLDER / name)


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build()
        build_data["artifacts"] += [f"{FOLDER}/{name}" for name in BUILDS]
