"""What the benchmark borrows from the tests: LiteRT as an oracle, photos, and a writer of small files."""

import sys
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
_MODULES = "oracle samples scenes programs tiny_files language_models litert_cases.maker litert_cases.layers"

sys.path.append(str(ROOT / "tests"))
oracle, samples, scenes, programs, tiny_files, language_models, maker, layers = (
    import_module(f"support.{name}") for name in _MODULES.split()
)
onnx_oracle = import_module("support.onnx_cases")
schema = tiny_files.schema
